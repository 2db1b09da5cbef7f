"""The working tree builds without a warning on other systems, and what it builds there works."""
from __future__ import annotations

import json
import re
import shutil
from pathlib import Path

import debians
from debian_root import ENTER, NAMESPACES, packages
from harness import (DEBIAN_PYTHON, ROOT, WORKLOADS, Argument, cached, functions, gaps, holding,
                     parse_stacks, program, run, share, total)
from static import TARGET

OPTIONS = ["-Dwerror=true", "-Dbpf=enabled", "-Ddebuginfod=enabled", "-Ddebug=false"]
ESSENTIAL = ["dash", "coreutils", "sed", "grep", "mawk", "mount", "python3", "libcmocka-dev",
             "libunwind-dev"]
ZEROS = WORKLOADS / "record/zeros.py"
HOUR = 3600


def check_samplers(symtool: list[Argument], *workload: Argument) -> str:
    counts = []
    for sampler in "bpf", "perf", "ptrace":
        found = holding(parse_stacks(run(*symtool, "record", "--sampler", sampler, "-f", "json",
                                         "--", *workload, 1).stdout), "fill")
        assert total(found) > 20 and share(found, lambda stack: not gaps(stack) and functions(
            stack, "python") == ["fill", "main", "<module>"]) > 0.9, (sampler, found[-1:])
        counts.append(f"{sampler} {total(found)}")
    return ", ".join(counts) + " samples"


def unpack_debian_13(root: Path) -> None:
    with debians.Archive("trixie") as archive:
        archive.unpack(root, *packages("library", "build"), *ESSENTIAL)
    debians.link_into_usr(root)
    (root / "usr/bin/cc").symlink_to("gcc")
    for folder in "proc", "sys", "dev", "mnt", "tmp", "var/tmp", "src":
        (root / folder).mkdir(parents=True, exist_ok=True)


def debian_13(_: Path) -> str:
    """Debian 13's compilers and libraries give no warning, and the unit tests and samplers work"""
    root = cached("debian-13", unpack_debian_13)
    run("sh", "-ec", 'git ls-files -zco --exclude-standard | tar -c --null -T - '
        '--ignore-failed-read | tar -x -C "$0"', root / "src", cwd=ROOT)
    inside: list[Argument] = ["env", "-i", "PATH=/usr/sbin:/usr/bin", "LANG=C.UTF-8", *NAMESPACES,
                              "bash", "-ec", ENTER, "enter", root, "/src"]
    if not (root / "src/build/build.ninja").exists():
        run(*inside, "meson", "setup", "build", "-Dtests=true", *OPTIONS)
    # The fuzzers' seeds would need the compilers of the whole test suite.
    listing = run(*inside, "meson", "introspect", "--tests", "build").stdout
    tests = [test["name"] for test in json.loads(listing) if test["name"] != "fuzz-corpus"]
    for command in "ninja --quiet -k0 -C build", f"meson test -C build -t10 {' '.join(tests)}":
        done = run(*inside, *command.split(), check=False, timeout=HOUR)
        assert not done.returncode, done.stdout[-12000:]
    versions = run(*inside, "sh", "-c", "gcc -dumpversion; pkg-config --modversion capstone libdw")
    return "gcc {}, capstone {}, libdw {}: ".format(*versions.stdout.split()) + check_samplers(
        [*inside, "build/tools/symtool/symtool"], "python3", ZEROS.relative_to(ROOT))


def link_libraries(folder: Path) -> None:
    """The headers and archives of the build's libraries and of Linux, without glibc's."""
    names = [name for name in packages("library", "build")
             if name.endswith("-dev") and name != "libc6-dev"]
    for file in run("dpkg", "-L", "linux-libc-dev", *names).stdout.splitlines():
        found = re.fullmatch(r"/usr/(include|lib)/(?:\w+-linux-gnu/)?(.*\.[ha])", file)
        if found and not (link := folder / found[1] / found[2]).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)


def musl(work: Path) -> str:
    """musl's headers give no warning, and symtool samples with musl as its C library"""
    folder = cached("musl-libraries", link_libraries)
    compiler = [program("musl-gcc"), "-idirafter", f"{folder}/include", f"-L{folder}/lib"]
    run(*compiler, "-O2", "-fno-builtin", "-c", Path(__file__).with_name("glibc_names.c"),
        "-o", work / "names.o")
    multiarch = run("gcc", "-print-multiarch").stdout.strip()  # libcurl's flags name glibc's folder
    run("meson", "setup", work / "build", ROOT, *OPTIONS, f"-Dc_link_args={work}/names.o",
        env={"CC": " ".join(["ccache"] * bool(shutil.which("ccache")) + compiler),
             "PKG_CONFIG_SYSTEM_INCLUDE_PATH": f"/usr/include:/usr/include/{multiarch}"})
    done = run("ninja", "--quiet", "-k0", "-C", work / "build", TARGET, check=False, timeout=HOUR)
    assert not done.returncode, done.stdout[-12000:]
    return check_samplers([work / "build" / TARGET], DEBIAN_PYTHON, ZEROS)
