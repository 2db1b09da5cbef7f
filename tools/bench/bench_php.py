"""What a recording at 99 Hz costs, sampler included, beside the CPU time of a PHP program."""
from __future__ import annotations

from typing import Iterator

import cost
import harness
import phps
from measure import Ratio, Share


def run() -> Iterator[Ratio]:
    with harness.Target(*phps.command(phps.DEBIAN, "tracing", "calls.php", 20)) as target:
        found = harness.record(target.pid, 1000)
        whole = harness.share(found, lambda stack: not harness.gaps(stack))
        assert whole >= 0.99, f"only {whole:.1%} of the stacks are whole"
        _, steady = cost.measure_steady(target.pid, 16)
    yield Share("Recording PHP with its JIT at 99 Hz, once warm", "the target's CPU",
                1e3 * steady.seconds, 1e3 * steady.target, "ms", 0.005, 0.003)
