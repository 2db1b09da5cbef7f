"""Runs a program under examples/self_profiler.c."""
from __future__ import annotations

import os
import signal
import tempfile
from collections import Counter
from pathlib import Path

from harness import BUILD, PATIENCE, Argument, Target

PROFILER = BUILD / "examples" / "self_profiler.so"
PACER = BUILD / "tools" / "bench" / "pacer.so"
Folded = Counter[tuple[str, ...]]


def read_folded(text: str) -> Folded:
    """Samples by stack, root first."""
    stacks: Folded = Counter()
    for stack, _, count in (line.rpartition(" ") for line in text.splitlines()):
        stacks[tuple(stack.split(";"))] += int(count)
    return stacks


def paced(*command: Argument, hz: int, samples: int) -> tuple[Folded, float]:
    """Samples a program that prints READY and never ends. Gives its stacks, and the CPU
    microseconds of a capture."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "folded"
        with Target(*command, env={"LD_PRELOAD": f"{PACER} {PROFILER}", "PACE": f"{hz} {samples}",
                                   "SELF_PROFILE": str(output), "SELF_PROFILE_HZ": "2"}) as target:
            os.kill(target.pid, signal.SIGUSR1)
            nanoseconds = int(target.expect("CAPTURE").split()[1])
            assert target.process.wait(PATIENCE) == 0
        return read_folded(output.read_text()), nanoseconds / 1e3
