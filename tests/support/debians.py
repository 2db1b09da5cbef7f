"""Debian's packages of any suite and architecture, unpacked but not installed. They are fetched by
an apt with a state of its own, so the machine's is left alone."""
from __future__ import annotations

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import harness
from harness import Argument

SOURCE = ("deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
          "http://deb.debian.org/debian {} main\n")


class Archive:
    """One suite for one architecture. Its index lasts as long as the `with` block."""

    def __init__(self, suite: str, architecture: str = "amd64") -> None:
        self.suite, self.architecture = suite, architecture

    def __enter__(self) -> Archive:
        self._temporary = tempfile.TemporaryDirectory(prefix="libsym-apt-")
        self._state = Path(self._temporary.name)
        for part in "lists/partial", "archives/partial":
            (self._state / part).mkdir(parents=True)
        (self._state / "status").touch()
        (self._state / "sources").write_text(SOURCE.format(self.suite))
        self.apt("apt-get", "update", "--error-on=any")
        return self

    def __exit__(self, *_: object) -> None:
        self._temporary.cleanup()

    def apt(self, tool: str, *arguments: Argument,
            **options: Any) -> subprocess.CompletedProcess[str]:
        state = self._state
        return harness.run(
            harness.program(tool), f"-oAPT::Architecture={self.architecture}",
            f"-oAPT::Architectures={self.architecture}", f"-oDir::State::Lists={state}/lists",
            f"-oDir::State::status={state}/status", f"-oDir::Cache={state}",
            f"-oDir::Etc::sourcelist={state}/sources", f"-oDir::Etc::sourceparts={state}/none",
            "-oDir::Cache::pkgcache=pkgcache.bin", "-oAcquire::Languages=none",
            "-oAPT::Sandbox::User=root", "-oDebug::NoLocking=1", *arguments, timeout=3600,
            **options)

    def unpack(self, root: Path, *packages: str, dependencies: bool = True) -> None:
        """Links stay inside `root`, whether it is used as a folder or as a system's root."""
        archives = self._state / "archives"
        if dependencies:
            self.apt("apt-get", "install", "-dy", "--no-install-recommends", *packages)
        else:
            self.apt("apt-get", "download", *packages, cwd=archives)
        root.mkdir(parents=True, exist_ok=True)
        for package in archives.glob("*.deb"):
            harness.run("dpkg", "-x", package, root)
            package.unlink()
        for link in root.rglob("*"):
            if link.is_symlink() and (target := os.readlink(link)).startswith("/"):
                link.unlink()
                link.symlink_to(os.path.relpath(f"{root}{target}", link.parent))


def link_into_usr(root: Path) -> None:
    """From Debian 13, packages keep everything in /usr, and count on these links."""
    for name in "bin", "sbin", "lib", "lib64":
        if (root / "usr" / name).exists() and not (root / name).exists():
            (root / name).symlink_to(f"usr/{name}")
