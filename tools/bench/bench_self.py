"""A capture plan in plain C: in a signal handler beside eBPF, and in a stop beside a walk."""
from __future__ import annotations

from pathlib import Path
from typing import Iterator

import cost
import harness
import preloads
from bench_python import DEEP_STACK, LEAST_AGREEMENT, SCRIPTS
from measure import Ratio, Share, driver

HZ, SECONDS = 999, 3


def run() -> Iterator[Ratio]:
    harness.need_root()
    for label, python in (("3.11", Path(harness.DEBIAN_PYTHON)),
                          ("3.13", harness.conda("python=3.13") / "bin" / "python")):
        stacks, ours = preloads.paced(python, SCRIPTS / "deep.py", hz=HZ, samples=HZ * SECONDS)
        right = sum(count for stack, count in stacks.items()
                    if [name for name in stack if name in DEEP_STACK] == DEEP_STACK)
        assert right > LEAST_AGREEMENT * HZ * SECONDS, stacks.most_common(2)
        with harness.Target(python, SCRIPTS / "deep.py") as target:
            whole, _ = cost.measure_steady(target.pid, SECONDS, hz=HZ)
        yield Share(f"Capturing 30 frames of Python {label} in a signal handler",
                    "the eBPF program", ours, 1e6 * whole.ebpf / whole.samples, "µs", 1)
        with harness.Target(python, SCRIPTS / "realistic.py") as target:
            times = harness.run(driver("stop-time"), target.pid).stdout
        planned, walked = map(float, times.split())
        yield Share(f"Capturing stopped Python {label} by its plan", "by a walk", planned, walked,
                    "µs", 1)
