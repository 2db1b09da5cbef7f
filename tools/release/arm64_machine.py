"""Debian 12's arm64 kernel under qemu, with a shell on its console. Its systems are folders of this
machine, shared by 9p, so that it reads only what it uses."""
from __future__ import annotations

import contextlib
import re
import shlex
import shutil
import subprocess
import threading
from pathlib import Path
from typing import Iterator, NamedTuple

import arm64
import debians
import harness
from harness import Argument, run

SYSTEMS = {
    "bookworm": ["busybox-static", "python3", "openjdk-17-jre-headless", "nodejs", "ruby3.1",
                 "php8.2-cli", "musl-dev"],
    "trixie": ["python3", "openjdk-21-jre-headless", "openjdk-25-jre-headless", "nodejs", "ruby3.3",
               "php8.4-cli"],
}
MODULES = ["virtio_mmio", "netfs", "fscache", "9pnet", "9pnet_virtio", "9p"]
# Debian 13's programs sign their return addresses where the CPU can. Counting instructions lets
# an interrupt fall on any of them, and keeps a busy host from drowning the guest in interrupts.
MACHINE = ["-M", "virt", "-cpu", "max,sve=off,pauth-impdef=on", "-smp", "1", "-m", "3072",
           "-icount", "shift=1"]
PATIENCE = 1800
INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in {" ".join(MODULES)}; do insmod /$module.ko; done
share() {{ mkdir -p $2 && mount -t 9p -o trans=virtio,msize=512000,$3 $1 $2; }}
share sysroot /sysroot ro,cache=loose
share work /work rw
ln -s sysroot/lib sysroot/usr /
mkdir /proc /sys /tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tracefs tracefs /sys/kernel/tracing
mount -t devtmpfs devtmpfs /dev
mount -t tmpfs tmpfs /tmp
for system in {" ".join(SYSTEMS)}; do
    share $system /$system ro,cache=loose
    for folder in proc sys dev tmp; do mount --bind /$folder /$system/$folder; done
done
stty -echo
echo DONE 0
while read -r line; do sh /work/job </dev/null; echo DONE $?; done
"""


def system(suite: str) -> Path:
    root = arm64.unpacked(suite, *SYSTEMS[suite])
    for folder in "proc", "sys", "dev", "tmp":
        (root / folder).mkdir(exist_ok=True)
    if not (root / "lib").exists():  # which a package that nothing depends on provides
        (root / "lib").symlink_to("usr/lib")
    return root


def fetch_kernel(folder: Path) -> None:
    with debians.Archive("bookworm", "arm64") as archive:
        depends = archive.apt("apt-cache", "depends", "linux-image-arm64").stdout
        archive.unpack(folder / "all", re.findall(r"Depends: (linux-image-\S+)", depends)[0],
                       dependencies=False)
    next(folder.glob("all/boot/vmlinuz*")).rename(folder / "vmlinuz")
    for module in MODULES:
        next(folder.rglob(f"{module}.ko")).rename(folder / f"{module}.ko")
    shutil.rmtree(folder / "all")


class Program(NamedTuple):
    pid: int
    lines: list[str]  # that it has printed


class Machine:
    """`work` is /work inside. /tmp is the same folder in each system."""

    def __init__(self, work: Path) -> None:
        self.work = work
        kernel, root = harness.cached("arm64-kernel", fetch_kernel), work / "initramfs.d"
        shutil.copytree(kernel, root, ignore=shutil.ignore_patterns("vmlinuz"), dirs_exist_ok=True)
        (root / "bin").mkdir(exist_ok=True)
        shutil.copy(system("bookworm") / "bin/busybox", root / "bin")
        (root / "init").write_text(INIT)
        (root / "init").chmod(0o755)
        run("sh", "-c", 'find . | "$0" --quiet -o -H newc >../initramfs', harness.program("cpio"),
            cwd=root)
        shares = {"work": work, "sysroot": arm64.sysroot(),
                  **{suite: system(suite) for suite in SYSTEMS}}
        command: list[Argument] = [
            harness.program("qemu-system-aarch64"), *MACHINE, "-nodefaults", "-display", "none",
            "-no-reboot", "-serial", "stdio", "-kernel", kernel / "vmlinuz",
            "-initrd", work / "initramfs", "-append", "console=ttyAMA0 quiet panic=-1"]
        for tag, folder in shares.items():
            command += ["-fsdev", f"local,id={tag},path={folder},security_model=none",
                        "-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"]
        self.qemu = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE,
                                     stdout=subprocess.PIPE, text=True, errors="replace")
        self._await_job()

    def _await_job(self) -> str:
        assert self.qemu.stdout
        watchdog = threading.Timer(PATIENCE, self.qemu.kill)
        watchdog.start()
        try:
            output = ""
            for line in self.qemu.stdout:
                if done := re.search(r"DONE (\d+)$", line):
                    assert done[1] == "0", f"the guest's job gave {done[1]}:\n{output[-4000:]}"
                    return output
                output += line
            raise AssertionError(f"the guest ended:\n{output[-4000:]}")
        finally:
            watchdog.cancel()

    def shell(self, script: str) -> str:
        """Returns what the script printed. Its first failure fails the call."""
        assert self.qemu.stdin
        (self.work / "job").write_text(f"set -e\n{script}\n")
        print(file=self.qemu.stdin, flush=True)
        return self._await_job()

    def install(self, folder: Path) -> None:
        """Copies a folder into /tmp."""
        shutil.copytree(folder, self.work / "copied" / folder.name, dirs_exist_ok=True)
        self.shell(f"cp -r /work/copied/{folder.name} /tmp")

    @contextlib.contextmanager
    def running(self, suite: str, *command: Argument) -> Iterator[Program]:
        """A program in one of the systems, once it has printed READY. Its input never comes,
        and it looks for libraries in /tmp/programs first."""
        pid, *lines = self.shell(f"""
            [ -p /tmp/input ] || mkfifo /tmp/input
            : >/tmp/output
            export LD_LIBRARY_PATH=/tmp/programs
            chroot /{suite} {shlex.join(map(str, command))} <>/tmp/input >>/tmp/output 2>&1 &
            until grep -q READY /tmp/output; do
                kill -0 $! || {{ cat /tmp/output; exit 1; }}
                sleep 0.2
            done
            sleep 0.2
            echo $!
            cat /tmp/output""").splitlines()
        try:
            yield Program(int(pid), lines)
        finally:
            self.shell(f"kill -9 {pid} || true")

    def stacks(self, *arguments: Argument) -> list[harness.Stack]:
        """What a command of /opt/bin/symtool prints as JSON, with this machine's paths."""
        self.shell(f"/opt/bin/symtool {shlex.join(map(str, arguments))} -f json >/tmp/stacks\n"
                   "cp /tmp/stacks /work")
        text = (self.work / "stacks").read_text()
        return harness.parse_stacks(text.replace('"/tmp/workloads/', f'"{harness.WORKLOADS}/'))

    def __enter__(self) -> Machine:
        return self

    def __exit__(self, *_: object) -> None:
        self.qemu.kill()
        self.qemu.wait()
