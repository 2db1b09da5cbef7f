"""Real clients of addr2line and llvm-symbolizer, through links of those names."""
import os
import re
import shutil

import pytest

from harness import cached, need_root, program, run
from standins_support import ORIGINALS, build, line_of


class Tools:
    """A folder of scripts that note their use and then run the links."""

    def __init__(self, folder, links):
        self.folder = folder
        folder.mkdir()
        for name in ORIGINALS:
            (folder / name).write_text(f'#!/bin/sh\n: > "$0.ran"\nexec {links / name} "$@"\n')
            (folder / name).chmod(0o755)
        self.on_path = {"PATH": f"{folder}:{os.environ['PATH']}"}

    def ran(self, name):
        return (self.folder / f"{name}.ran").exists()


@pytest.fixture
def tools(tmp_path, links):
    return Tools(tmp_path / "tools", links)


def preload(library):
    return run("gcc", f"-print-file-name={library}").stdout.strip()


def test_perf_report(tools, store, tmp_path):
    need_root()
    data = tmp_path / "perf.data"
    run(program("perf"), "record", "-qN", "--no-bpf-event", "-e", "cpu-clock:u", "-o", data, store)
    command = ["perf", "report", "-i", data, "--stdio", "--dsos", "store", "--sort", "srcline"]
    ours = run(*command, env=tools.on_path).stdout
    assert tools.ran("addr2line")
    assert ours.partition("(Tip")[0] == run(*command).stdout.partition("(Tip")[0]
    assert re.search(r"%\s+(\S+)", ours)[1] == f"store.cpp:{line_of('HOT')}"


@pytest.mark.parametrize("name", ["llvm-symbolizer", "addr2line"])
def test_address_sanitizer(links, tmp_path, name):
    binary = build(tmp_path / "store", "-fsanitize=address", "-gdwarf-4", compiler="clang++")

    def frames(symbolizer):
        report = run(binary, "misbehave", check=False, env={
            "ASAN_SYMBOLIZER_PATH": str(symbolizer), "ASAN_OPTIONS": "allow_addr2line=1"}).stderr
        return re.findall(r"#\d+ 0x\w+ in (.*store\.cpp.*)", report)

    ours = frames(links / name)
    assert ours == frames(program(ORIGINALS[name]))
    assert re.match(rf"main .*store.cpp:{line_of('READS')}\b", ours[0])
    assert any(re.match(rf"shop::Till::stock\(long\) .*:{line_of('ALLOCATES')}\b", frame)
               for frame in ours)


def build_pprof(folder):
    """`go tool pprof` reads DWARF by itself. This is pprof's own program, from the copy in Go."""
    shutil.copytree(f"{run(program('go'), 'env', 'GOROOT').stdout.strip()}/src/cmd/vendor",
                    folder / "src")
    (folder / "main.go").write_text("""package main
        import "github.com/google/pprof/driver"
        func main() { if err := driver.PProf(&driver.Options{}); err != nil { panic(err) } }""")
    run("go", "build", "-o", "pprof", "main.go", cwd=folder,
        env={"GO111MODULE": "off", "GOPATH": str(folder), "GOFLAGS": ""})


@pytest.mark.full
@pytest.mark.parametrize("name", ["llvm-symbolizer", "addr2line"])
def test_pprof(tools, store, tmp_path, name):
    profile = tmp_path / "cpu.prof"
    run(store, env={"LD_PRELOAD": preload("libprofiler.so.0"), "CPUPROFILE": str(profile)})
    pprof = cached("pprof", build_pprof) / "pprof"
    if name == "addr2line":  # which pprof runs only if it finds no llvm-symbolizer
        (tools.folder / "llvm-symbolizer").unlink()
    table = run(pprof, "-top", "-lines", store, profile, env={"PATH": str(tools.folder)}).stdout
    assert tools.ran(name)
    assert re.search(rf"shop::Till::add \S*store.cpp:{line_of('HOT')} \(inline\)", table), table


def test_jeprof(tools, store, tmp_path):
    run(store, cwd=tmp_path, env={"LD_PRELOAD": preload("libjemalloc.so.2"),
                                  "MALLOC_CONF": "prof:true,prof_final:true"})
    command = [program("jeprof"), "--text", "--lines", store, *tmp_path.glob("jeprof.*.heap")]
    ours = run(*command, f"--tools={tools.folder}/,/usr/bin/").stdout
    assert tools.ran("addr2line")
    own, theirs = (sorted(re.findall(r".*store\.cpp.*", text))
                   for text in (ours, run(*command).stdout))
    assert own == theirs
    assert re.search(rf"shop::Till::stock \S*store.cpp:{line_of('ALLOCATES')}", ours)
