"""Boots Debian 12's own kernel under qemu and records there, so that an older verifier has passed
the eBPF programs. The guest holds the installed build, Python, and what those two link."""
from __future__ import annotations

import json
import re
import shutil
import zlib
from pathlib import Path
from typing import Any

import harness
from harness import (BUILD, DEBIAN_PYTHON, WORKLOADS, Stack, functions, gaps, parse_stacks, run,
                     share, total)

GUEST = Path(__file__).with_name("old_kernel_guest.py")
INIT = f"""#!/bin/sh -e
/bin/mount -t proc proc /proc
/bin/mount -t sysfs sysfs /sys
/bin/mount -t devtmpfs devtmpfs /dev
exec {DEBIAN_PYTHON} /{GUEST.name}
"""


def fetch_kernel(folder: Path) -> None:
    folder.mkdir()
    depends = run("apt-cache", "depends", "linux-image-amd64").stdout
    run("apt-get", "download", re.findall(r"Depends: (linux-image-\S+)", depends)[0], cwd=folder)
    package, = folder.glob("*.deb")
    run("sh", "-c", 'dpkg --fsys-tarfile "$0" | tar -x --wildcards --occurrence "./boot/vmlinuz*"',
        package, cwd=folder)
    package.unlink()


def make_initramfs(work: Path) -> Path:
    root = work / "root"
    run("meson", "install", "-C", BUILD, "--quiet", "--destdir", work / "installed")
    prefix = next((work / "installed").glob("**/bin/symtool")).parents[1]
    shutil.copytree(prefix, root / "opt", symlinks=True)
    shutil.copytree("/usr/lib/python3.11", root / "usr/lib/python3.11",
                    ignore=shutil.ignore_patterns("test", "config-*", "idlelib"))
    programs = [DEBIAN_PYTHON, "/bin/sh", "/bin/mount"]
    linked = run("ldd", *programs, root / "opt/bin/symtool", *(root / "opt").rglob("*.so")).stdout
    for file in {*programs, *re.findall(r"\s(/(?:usr/)?lib\S+) \(0x", linked)}:
        (root / file[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file[1:])
    for name in "proc", "sys", "dev", "tmp":
        (root / name).mkdir()
    for workload in "record/zeros.py", "machine/service.py":
        shutil.copy(WORKLOADS / workload, root)
    shutil.copy(GUEST, root)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    run("sh", "-c", 'find . | "$0" --quiet -o -H newc >../initramfs', harness.program("cpio"),
        cwd=root)
    return work / "initramfs"


def boot(work: Path) -> dict[str, Any]:
    """Returns what the guest wrote to its second serial port."""
    kernel, = harness.cached("debian-kernel", fetch_kernel).glob("boot/vmlinuz*")
    console, answers = work / "console", work / "answers"
    # The guest's clock counts instructions, so a busy host doesn't drown it in timer interrupts.
    run(harness.program("qemu-system-x86_64"), "-accel", "tcg", "-icount", "shift=2,sleep=off",
        "-cpu", "Nehalem,+rdrand", "-m", 1024, "-nodefaults", "-display", "none", "-no-reboot",
        "-kernel", kernel, "-initrd", make_initramfs(work), "-append",
        "console=ttyS0 quiet panic=-1", "-serial", f"file:{console}", "-serial", f"file:{answers}",
        timeout=3600)
    assert answers.stat().st_size, console.read_text(errors="replace")[-4000:]
    return dict(json.loads(zlib.decompress(answers.read_bytes())))


def holding(stacks: list[Stack], function: str) -> list[Stack]:
    found = [stack for stack in stacks if function in functions(stack)]
    assert found, f"no sample holds {function}"
    return found


def is_exact(stack: Stack) -> bool:
    return not gaps(stack) and not any("late" in frame.get("flags", [])
                                       for frame in stack["frames"])


def kernel(work: Path) -> str:
    """Debian's own kernel, under qemu, accepts the eBPF programs"""
    answers = boot(work)
    release = answers.pop("release")
    assert release.startswith("6.1."), release
    for name, answer in answers.items():
        assert answer["status"] == 0, f"{name} on Linux {release}:\n{answer['stderr'][-6000:]}"
    cpu, machine, wall = (parse_stacks(answers[name]["stdout"])
                          for name in ("cpu", "machine", "wall"))

    # Only a capture plan gives Python frames that are not late.
    for stacks in cpu, machine:
        reading = holding(stacks, "read_zero")
        exact = share(reading, lambda stack: is_exact(stack)
                      and functions(stack, "python") == ["fill", "main", "<module>"])
        assert exact > 0.9, f"{exact:.0%} of {total(reading)} stacks are exact: {reading[-1]}"
    for function, state in ("doze", "sleep"), ("take", "lock"):
        waits = [stack for stack in holding(wall, function) if stack["state"] == state]
        assert waits and share(waits, is_exact) > 0.9, f"{function} waits as {state}: {waits[:1]}"
    return (f"Linux {release}: {total(cpu)} samples of a process, {total(machine)} of the machine "
            f"and {total(wall)} in wall mode")
