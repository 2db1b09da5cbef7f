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
        name = "Node making many calls"
        everything, steady = cost.measure_steady(target.pid, 16)
        yield cost.recording_row(name, "for 16 s", everything, 0.008, 0.003)
        yield cost.recording_row(name, "once warm", steady, 0.005, 0.0025)
