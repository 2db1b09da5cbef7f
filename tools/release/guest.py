"""Boots one of Debian's kernels under qemu. The guest holds the installed build, Python, and what
those two link."""
from __future__ import annotations

import json
import re
import shutil
import zlib
from pathlib import Path
from typing import Any

import debians
import harness
from harness import BUILD, DEBIAN_PYTHON, run

KERNELS = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie"}  # and the suite of each
INSIDE = Path(__file__).with_name("inside.py")
# The guest's clock counts instructions, so a busy host doesn't drown it in timer interrupts.
COUNTED_TIME = ["-icount", "shift=2,sleep=off"]
INIT = f"""#!/bin/sh -e
/bin/mount -t proc proc /proc
/bin/mount -t sysfs sysfs /sys
/bin/mount -t devtmpfs devtmpfs /dev
exec {DEBIAN_PYTHON} /main.py
"""


def kernel_image(version: str) -> Path:
    def fetch(folder: Path) -> None:
        with debians.Archive(KERNELS[version]) as archive:
            depends = archive.apt("apt-cache", "depends", "linux-image-amd64").stdout
            folder.mkdir()
            archive.apt("apt-get", "download", re.findall(r"Depends: (linux-\S+)", depends)[0],
                        cwd=folder)
        package, = folder.glob("*.deb")
        run("sh", "-c", 'dpkg --fsys-tarfile "$0" | tar -x --wildcards --occurrence "$1"', package,
            "./boot/vmlinuz*", cwd=folder)
        package.unlink()

    image, = harness.cached(f"linux-{version}-amd64", fetch).glob("boot/vmlinuz*")
    return image


def make_initramfs(work: Path, script: Path, files: list[Path]) -> Path:
    root = work / "root"
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", work / "installed")
    prefix = next((work / "installed").glob("**/bin/symtool")).parents[1]
    shutil.copytree(prefix, root / "opt", symlinks=True,
                    ignore=shutil.ignore_patterns("*.a", "share", "include"))
    shutil.copytree("/usr/lib/python3.11", root / "usr/lib/python3.11",
                    ignore=shutil.ignore_patterns("test", "config-*", "idlelib", "lib2to3",
                                                  "pydoc_data", "ensurepip", "distutils"))
    programs = [DEBIAN_PYTHON, "/bin/sh", "/bin/mount"]
    libraries = [*(root / "opt").rglob("*.so"), *root.glob("usr/lib/python3.11/*/_ctypes.*.so")]
    linked = run("ldd", *programs, root / "opt/bin/symtool", *libraries).stdout
    for file in {*programs, *re.findall(r"\s(/(?:usr/)?lib\S+) \(0x", linked)}:
        (root / file[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file[1:])
    for name in "proc", "sys", "dev", "tmp":
        (root / name).mkdir()
    for path in INSIDE, *files:
        shutil.copy(path, root)
    shutil.copy(script, root / "main.py")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    run("sh", "-c", 'find . | "$0" --quiet -o -H newc >../initramfs', harness.program("cpio"),
        cwd=root)
    return work / "initramfs"


def boot(work: Path, script: Path, files: list[Path], machine: list[str],
         kernel_options: str = "", version: str = "6.1") -> dict[str, Any]:
    """Runs `script` as the first process, with `files` in /, and returns its answers. `machine`
    holds more options for qemu."""
    kernel = kernel_image(version)
    console, answers = work / "console", work / "answers"
    run(harness.program("qemu-system-x86_64"), "-accel", "tcg", *machine, "-cpu", "Nehalem,+rdrand",
        "-m", 1024, "-nodefaults", "-display", "none", "-no-reboot", "-kernel", kernel,
        "-initrd", make_initramfs(work, script, files),
        "-append", f"console=ttyS0 quiet panic=-1 {kernel_options}",
        "-serial", f"file:{console}", "-serial", f"file:{answers}", timeout=3600)
    assert answers.stat().st_size, console.read_text(errors="replace")[-4000:]
    return dict(json.loads(zlib.decompress(answers.read_bytes())))
