"""What a bench_NAME.py uses. Such a file defines

    def run() -> Iterator[Ratio]

and yields a Ratio for each comparison, both of whose figures were measured in this run. It raises
harness.Missing when a peer or a privilege is lacking, and AssertionError when answers disagree.
"""
from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Mapping, Optional
from unittest import mock

from harness import BUILD, Argument, need, run


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass
class Ratio:
    """Two costs, so less is better. `must` is the least that theirs / ours may be, if anything, and
    `goal` what it is meant to become: 4 for "four times faster", 0.5 for "at most twice theirs"."""

    work: str
    peer: str
    ours: float
    theirs: float
    unit: str
    must: Optional[float] = None
    goal: Optional[float] = None

    @property
    def value(self) -> float:
        return self.theirs / self.ours

    def reaches(self, bound: float) -> bool:
        return self.value >= bound

    def spell(self, value: float) -> str:
        return f"{figure(value)}×"

    @property
    def missed(self) -> bool:
        return self.must is not None and not self.reaches(self.must)


class Share(Ratio):
    """Ours as a part of theirs. `must` and `goal` are the most that it may be: 0.008 for 0.8%."""

    @property
    def value(self) -> float:
        return self.ours / self.theirs

    def reaches(self, bound: float) -> bool:
        return self.value <= bound

    def spell(self, value: float) -> str:
        return f"{figure(100 * value)}%"


@dataclass
class Cost:
    cpu: float  # seconds, user and system, with the children that were waited for
    wall: float
    peak_mb: float
    output: str


def cost(*command: Argument, stdin: Optional[Path] = None,
         env: Optional[Mapping[str, str]] = None, keep_output: bool = True) -> Cost:
    """Runs a command that must succeed."""
    with open(stdin or os.devnull, "rb") as source, tempfile.NamedTemporaryFile() as report, \
            (tempfile.TemporaryFile() if keep_output else open(os.devnull, "w+b")) as output:
        done = subprocess.run([str(word) for word in (driver("timed"), report.name, *command)],
                              stdin=source, stdout=output, stderr=subprocess.PIPE,
                              env={**os.environ, **(env or {})})
        assert not done.returncode, f"{command} gave {done.returncode}: {done.stderr[-2000:]!r}"
        cpu, wall, peak_kb = map(float, report.read().split())
        output.seek(0)
        return Cost(cpu, wall, peak_kb / 1024, output.read().decode(errors="replace"))


@contextlib.contextmanager
def cache_filled_by(*command: Argument) -> Iterator[None]:
    """Within the block symtool has a cache of its own, which holds what this command left there."""
    with tempfile.TemporaryDirectory() as folder, \
            mock.patch.dict(os.environ, XDG_CACHE_HOME=folder, SYMTOOL_NO_CACHE=""):
        # The child that writes the cache outlives the command, and holds this pipe open.
        reading, writing = os.pipe()
        with open(reading, "rb") as pipe:
            with open(writing, "wb"):
                run(*command, pass_fds=[writing])
            pipe.read()
        assert list(Path(folder).glob("symtool/*.index")), f"{command} cached nothing"
        yield


def driver(name: str) -> Path:
    """A program of this folder's meson.build."""
    path = BUILD / "tools" / "bench" / name
    need(path.exists(), f"needs {path}, which the build makes")
    return path
