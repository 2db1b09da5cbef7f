"""What a recording at 99 Hz costs, sampler included, beside the CPU time of a PHP program."""
from __future__ import annotations

from typing import Iterator

import cost
import harness
import phps
from measure import Ratio


def run() -> Iterator[Ratio]:
    with harness.Target(*phps.command(phps.DEBIAN, "tracing", "calls.php", 20)) as target:
        found = harness.record(target.pid, 1000)
        whole = harness.share(found, lambda stack: not harness.gaps(stack))
        assert whole >= 0.99, f"only {whole:.1%} of the stacks are whole"
        yield from cost.recording_rows("PHP with its JIT", target.pid, 16)
