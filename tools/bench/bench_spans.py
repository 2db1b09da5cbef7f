"""How `report --spans` grows where each request gives its thread a new name."""
from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from typing import Iterator

from bench_growth import tenfold
from harness import ROOT, SYMTOOL
from measure import Ratio, cost

sys.path.append(str(ROOT / "tests" / "live"))

from spans.spans_support import write_renamed_requests  # type: ignore  # noqa: E402


def run() -> Iterator[Ratio]:
    def report(count: int) -> float:
        with tempfile.TemporaryDirectory() as name:
            recording, spans = write_renamed_requests(Path(name), count)
            done = cost(SYMTOOL, "report", recording, "--spans", spans, "--span", "even", "-f",
                        "folded")
        assert done.output == f"app;even {count // 2}\n", done.output
        return done.cpu

    yield tenfold("thread names with spans", 4000, report)
