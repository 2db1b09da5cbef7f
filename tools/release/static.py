"""`tools/dev static [arm64]`: one file that needs nothing of the host but its kernel."""
from __future__ import annotations

import re
import shutil
import subprocess
import sys
from pathlib import Path

import arm64
import arm64_machine
import harness
from harness import (BUILD, DEBIAN_PYTHON, ROOT, WORKLOADS, Argument, Target, functions, holding,
                     parse_stacks, run, share)

TARGET = "tools/symtool/symtool-static"
MOST_BYTES = 15_000_000
# Debian's packages whose code the file holds. docs/install.md lists their licences.
CONTENTS = ["libc6", "libgcc-s1", "libelf1", "libdw1", "libiberty-dev", "libbpf1", "libcapstone4",
            "libxxhash0", "libdeflate0", "libzstd1", "liblzma5", "zlib1g", "libjansson4",
            "libprotobuf-c1", "libtinfo6"]
IN_BARE_ROOT = 'mount -t proc proc "$0/proc"; mount --rbind /sys "$0/sys"; exec chroot "$0" "$@"'


def licences(system: Path) -> str:
    """Ours, each package's, and the long texts to which those refer."""
    texts = {"libsym": (ROOT / "LICENSE").read_text()}
    for package in CONTENTS:
        pattern = re.sub(r"(?<!z)\d+$", "[0-9]*", package)  # a library's version varies
        for file in sorted(system.glob(f"usr/share/doc/{pattern}/copyright"))[:1]:
            texts[package] = file.read_text(errors="replace")
        harness.need(package in texts, f"needs Debian's licence file of {package}")
    for name in "LGPL-2", "LGPL-2.1", "LGPL-3", "GPL-2", "GPL-3":
        texts[name] = Path("/usr/share/common-licenses", name).read_text()
    return "".join(f"==> {name} <==\n\n{text}\n" for name, text in texts.items())


def build(for_arm64: bool = False) -> Path:
    if for_arm64:
        objects, folder = BUILD / "arm64-static", BUILD / "static/arm64"
        arm64.build(objects, "-Doptimization=2", targets=[TARGET])
    else:
        objects, folder = BUILD, BUILD / "static"
        subprocess.run(["ninja", "--quiet", "-C", objects, TARGET], check=True)
    folder.mkdir(parents=True, exist_ok=True)
    run(f"{arm64.TRIPLET}-strip" if for_arm64 else "strip", "-o", folder / "symtool",
        objects / TARGET)
    (folder / "licences.txt").write_text(licences(arm64.sysroot() if for_arm64 else Path("/")))
    return folder / "symtool"


def describe(binary: Path) -> str:
    headers = run("readelf", "-dlW", binary).stdout
    assert "INTERP" not in headers and "NEEDED" not in headers, headers
    assert binary.stat().st_size < MOST_BYTES, f"{binary} has {binary.stat().st_size} bytes"
    return f"{binary} has {binary.stat().st_size / 1e6:.1f} MB"


def address_of_main(work: Path) -> tuple[Path, str]:
    run("gcc", "-O2", "-g", "-o", work / "crash", WORKLOADS / "cores/crash.c")
    address, = re.findall(r"(?m)^(\w+) T main$", run("nm", work / "crash").stdout)
    return work / "crash", f"0x{address}"


def check_outputs(resolved: str, dumped: str, recorded: str, page: str) -> None:
    frame = parse_stacks(resolved)[0]["frames"][-1]
    assert frame["function"] == "main" and frame["line"], frame
    assert functions(parse_stacks(dumped)[0], "python")[-2:] == ["main", "<module>"], dumped
    reading = holding(parse_stacks(recorded), "read_zero")
    assert share(reading, lambda stack: "fill" in functions(stack, "python")) > 0.9
    assert "</html>" in page


def static(work: Path) -> str:
    """the static symtool records, dumps, resolves and writes the page in a bare chroot"""
    binary = build()
    for folder in "proc", "sys":
        (work / folder).mkdir()
    shutil.copy(binary, work)

    def symtool(*arguments: Argument, check: bool = True) -> subprocess.CompletedProcess[str]:
        return run("unshare", "--mount", "sh", "-ec", IN_BARE_ROOT, work, "/symtool", *arguments,
                   check=check, input=address)

    program, address = address_of_main(work)
    with Target(DEBIAN_PYTHON, WORKLOADS / "record/zeros.py") as target:
        symtool("record", "--sampler", "bpf", "-p", target.pid, "-d", 3, "-o", "zeros.symrec")
        check_outputs(symtool("resolve", "-f", "json", "-e", program.name).stdout,
                      symtool("dump", "-f", "json", "-p", target.pid).stdout,
                      symtool("report", "-f", "json", "zeros.symrec").stdout,
                      symtool("report", "-f", "html", "zeros.symrec").stdout)
    for left_out in "serve --dir /store -- /symtool", "resolve --plugin /symtool":
        refused = symtool(*left_out.split(), check=False)
        assert refused.returncode == 1 and "is static" in refused.stderr, refused
    return describe(binary)


def static_tests(_: Path) -> str:
    """it passes the live tests of recording"""
    done = run(DEBIAN_PYTHON, "-m", "pytest", "-q", "tests/live/record", cwd=ROOT, check=False,
               env={"SYM_SYMTOOL": str(build()), "CI": "true"}, timeout=3600)
    assert not done.returncode, done.stdout[-6000:]
    return done.stdout.splitlines()[-1]


def static_arm64(work: Path) -> str:
    """the one for arm64 does the same on an arm64 kernel, under qemu"""
    binary, (program, address) = build(for_arm64=True), address_of_main(work)
    (work / "bare/proc").mkdir(parents=True)
    (work / "bare/sys").mkdir()
    for file in binary, program, WORKLOADS / "record/zeros.py":
        shutil.copy(file, work / "bare")
    with arm64_machine.Machine(work) as machine:
        machine.install(work / "bare")
        with machine.running("bookworm", "/usr/bin/python3", "-S", "/tmp/bare/zeros.py") as target:
            machine.shell(f"""
                mount -t proc proc /tmp/bare/proc
                mount -t sysfs sysfs /tmp/bare/sys
                symtool() {{ chroot /tmp/bare /symtool "$@"; }}
                symtool record --sampler bpf -p {target.pid} -d 1 -o zeros.symrec
                symtool dump -f json -p {target.pid} >/work/dumped
                symtool report -f json zeros.symrec >/work/recorded
                symtool report -f html zeros.symrec >/work/page
                echo {address} | symtool resolve -f json -e {program.name} >/work/resolved""")
    names = "resolved", "dumped", "recorded", "page"
    check_outputs(*((work / name).read_text() for name in names))
    return describe(binary)


if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["arm64"]):
        sys.exit("usage: tools/dev static [arm64]")
    print(describe(build(for_arm64=bool(sys.argv[1:]))))
