"""What a recording at 99 Hz costs, sampler included, beside the CPU time of a Node program."""
from __future__ import annotations

from typing import Iterator

import cost
import harness
import nodes
from measure import Ratio


def run() -> Iterator[Ratio]:
    with harness.Target(nodes.binary(), nodes.SOURCES / "calls.js") as target:
        whole = harness.share(harness.record(target.pid, 1000), nodes.is_whole)
        assert whole >= 0.99, f"only {whole:.1%} of the stacks are whole"
        yield from cost.recording_rows("Node making many calls", target.pid, 16)
