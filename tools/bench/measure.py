"""What a bench_NAME.py uses. Such a file defines

    def run() -> Iterator[Ratio]

and yields a Ratio for each comparison, both of whose figures were measured in this run. It raises
harness.Missing when a peer or a privilege is lacking, and AssertionError when answers disagree.
"""
from __future__ import annotations

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Optional

from harness import BUILD, Argument, need


@dataclass
class Ratio:
    """Two costs, so less is better. `must` is the least that theirs / ours may be, if anything:
    4 for "four times faster", 0.5 for "at most twice their time"."""

    work: str
    peer: str
    ours: float
    theirs: float
    unit: str
    must: Optional[float] = None

    @property
    def value(self) -> float:
        return self.theirs / self.ours

    @property
    def missed(self) -> bool:
        return self.must is not None and self.value < self.must


@dataclass
class Cost:
    cpu: float  # seconds, user and system, with the children that were waited for
    wall: float
    peak_mb: float
    output: str


def cost(*command: Argument, stdin: Optional[Path] = None,
         env: Optional[Mapping[str, str]] = None, keep_output: bool = True) -> Cost:
    """Runs a command that must succeed."""
    with open(stdin or os.devnull, "rb") as source, tempfile.TemporaryFile() as errors, \
            (tempfile.TemporaryFile() if keep_output else open(os.devnull, "w+b")) as output:
        started = time.monotonic()
        child = subprocess.Popen([str(word) for word in command], stdin=source, stdout=output,
                                 stderr=errors, env={**os.environ, **(env or {})})
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        assert not child.returncode, f"{command} gave {child.returncode}: {errors.read()[-2000:]!r}"
        output.seek(0)
        return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024,
                    output.read().decode(errors="replace"))


def driver(name: str) -> Path:
    """A program of this folder's meson.build."""
    path = BUILD / "tools" / "bench" / name
    need(path.exists(), f"needs {path}, which the build makes")
    return path
