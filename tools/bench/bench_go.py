"""What a recording at 99 Hz costs, sampler included, beside the CPU time of a Go program."""
from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Iterator

import cost
import harness
from measure import Ratio


def run() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder) / "switches"
        harness.run(harness.program("go"), "build", "-buildvcs=false", "-o", binary, ".",
                    cwd=harness.WORKLOADS / "go", env={"GOCACHE": str(harness.CACHE / "go")})
        with harness.Target(binary, "cgo") as target:
            found = harness.record(target.pid, 1000)
            whole = harness.share(found, lambda stack: not harness.gaps(stack))
            assert whole >= 0.98, f"only {whole:.1%} of the stacks are whole"
            yield from cost.recording_rows("Go and C calling each other", target.pid, 20)
