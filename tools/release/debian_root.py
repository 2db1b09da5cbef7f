"""Minimal Debian 12 systems in folders, made by debootstrap from this machine's own mirror."""
from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

import harness
from harness import ROOT, Argument, run

SUITE = "bookworm"
CHECKOUT = "/root/libsym"
HOURS = 4 * 3600
# How this machine reaches its mirrors, and whom it trusts there.
NETWORK_FILES = ["/etc/hosts", "/etc/resolv.conf", "/etc/apt/sources.list",
                 "/etc/apt/sources.list.d", "/etc/apt/apt.conf.d", "/etc/apt/keyrings",
                 "/etc/apt/trusted.gpg.d", "/usr/local/share/ca-certificates"]
PROXY_VARIABLES = ["http_proxy", "https_proxy", "no_proxy"]

# The mounts and the processes are in namespaces of their own, so they end with the command. A
# chroot would not do: the kernel refuses user namespaces inside one, and tests make them.
NAMESPACES = ["unshare", "--mount", "--pid", "--kill-child", "--propagation=private"]
ENTER = """
mount --bind "$1" "$1"
cd "$1"
mount -t proc proc proc
mount --rbind /sys sys
mount --rbind /dev dev
pivot_root . mnt
umount --lazy /mnt
cd "$2"
shift 2
"$@"
exit
"""


def packages(*lists: str) -> list[str]:
    """The names in these lists of tools/packages."""
    return [word.partition("|")[0] for name in lists
            for line in (ROOT / "tools" / "packages" / f"{name}.txt").read_text().splitlines()
            for word in line.partition("#")[0].split()]


def _bootstrap(folder: Path) -> None:
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Codename: {SUITE}",
                  "Origin: Debian").stdout.split()
    harness.need(mirrors, f"needs a mirror of {SUITE} among apt's sources")
    run(*NAMESPACES, harness.program("debootstrap"), "--variant=minbase", SUITE, folder, mirrors[0],
        timeout=HOURS)
    (folder / "etc/apt/sources.list").unlink()
    (folder / "etc/dpkg/dpkg.cfg.d/scratch").write_text("force-unsafe-io\n")
    (folder / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101 # start no service\n")
    (folder / "usr/sbin/policy-rc.d").chmod(0o755)


class DebianRoot:
    """A system that stays in the cache. Unless it is `fresh`, it is as its last user left it."""

    def __init__(self, name: str, fresh: bool) -> None:
        harness.need_root()
        base = harness.cached("debian-minimal", _bootstrap)
        if fresh:
            (harness.CACHE / f"debian-{name}.done").unlink(missing_ok=True)
        self.folder = harness.cached(f"debian-{name}", lambda new: run("cp", "-a", base, new))
        for source in map(Path, NETWORK_FILES):
            if source.is_dir():
                shutil.copytree(source, self.path(source), dirs_exist_ok=True)
            elif source.exists():
                shutil.copy(source, self.path(source))

    def path(self, inside: Argument) -> Path:
        return self.folder / str(inside).lstrip("/")

    def command(self, *command: Argument, cwd: str = "/") -> list[str]:
        """What runs `command` inside, with nothing of this machine's environment but its proxy."""
        environment = ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "HOME=/root",
                       "LANG=C.UTF-8", "DEBIAN_FRONTEND=noninteractive"]
        environment += [f"{name}={os.environ[name]}" for name in PROXY_VARIABLES
                        if name in os.environ]
        return [str(word) for word in ["env", "-i", *environment, *NAMESPACES, "bash", "-ec", ENTER,
                                       "enter", self.folder, cwd, *command]]

    def run(self, *command: Argument, cwd: str = "/",
            check: bool = True) -> subprocess.CompletedProcess[str]:
        return run(*self.command(*command, cwd=cwd), check=check, timeout=HOURS)

    def show(self, *command: Argument, cwd: str = "/") -> None:
        """For long commands, whose output is worth watching."""
        status = subprocess.call(self.command(*command, cwd=cwd), stdin=subprocess.DEVNULL)
        assert status == 0, f"{command} gave {status}"

    def apt(self, *arguments: Argument) -> None:
        self.run("apt-get", "update", "-qq")
        self.run("apt-get", "-qq", "-y", "--no-install-recommends", *arguments)

    def check_out(self, keep_build: bool = False) -> None:
        """Puts the last commit in CHECKOUT. Files that are the same keep their times."""
        checkout = self.path(CHECKOUT)
        if not keep_build or not (checkout / ".git").exists():
            shutil.rmtree(checkout, ignore_errors=True)
            run("git", "init", "-q", "-b", "main", checkout)
        run("git", "fetch", "-q", "--depth=1", ROOT, "HEAD", cwd=checkout)
        run("git", "reset", "-q", "--hard", "FETCH_HEAD", cwd=checkout)
