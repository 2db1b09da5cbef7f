"""How fast `symtool resolve` passes a log that has no frames."""
from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Iterator

from harness import SYMTOOL, Argument
from logs import ordinary_log
from measure import Ratio, cost

MEGABYTES = 100
LEAST_MB_PER_SECOND = 200
LAST_LINE = "/absent(+0x1234) [0x7f0000001234]\n"  # without any frame, the command fails


def run() -> Iterator[Ratio]:
    text = ordinary_log(4 << 20) * (MEGABYTES // 4)
    cases: dict[str, list[Argument]] = {"": [], ", with -e": ["-e", SYMTOOL]}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        log.write_text(text + LAST_LINE)
        for name, options in cases.items():
            command: list[Argument] = [SYMTOOL, "resolve", "--no-cache", *options, log]
            assert cost(*command).output.startswith(text + LAST_LINE), "a line was changed"
            seconds = min(cost(*command, keep_output=False).cpu for _ in range(3))
            yield Ratio(f"{MEGABYTES} MB of log without frames{name}",
                        f"{LEAST_MB_PER_SECOND} MB/s", seconds * 1e3,
                        len(text) / LEAST_MB_PER_SECOND / 1e3, "ms", 1)
