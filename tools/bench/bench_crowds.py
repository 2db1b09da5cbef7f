"""How a recording's cost grows with threads, and with the order of mappings."""
from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Iterator

import harness
import machines
from harness import DEBIAN_PYTHON, SYMTOOL, Target
from measure import Ratio, Share, cost

MAPPINGS = 200_000
PAGE = 4096


def wall_mode(threads: int) -> float:
    """Seconds of CPU for a recording of two seconds."""
    with Target(DEBIAN_PYTHON, harness.WORKLOADS / "isolation" / "blocked.py", threads) as target:
        machines.await_stillness(target.pid)
        done = cost("prlimit", "--nofile=1024", SYMTOOL, "record", "-p", target.pid, "--mode",
                    "wall", "-d", 2, "-f", "folded")
    assert ";park_[p];" in done.output, done.output[:2000]
    return done.cpu


def mappings(pages: range) -> float:
    with tempfile.TemporaryDirectory() as name:
        maps, addresses = Path(name) / "maps", Path(name) / "addresses"
        maps.write_text("".join(f"{page * PAGE:x}-{(page + 1) * PAGE:x} r-xp 00000000 00:00 0\n"
                                for page in pages))
        addresses.write_text(f"{PAGE:#x}\n")
        return min(cost(SYMTOOL, "resolve", "--maps", maps, stdin=addresses).cpu for _ in range(3))


def run() -> Iterator[Ratio]:
    ascending = range(1, MAPPINGS + 1)
    yield Ratio(f"{MAPPINGS:,} mappings in descending order", "ascending order",
                mappings(ascending[::-1]) * 1e3, mappings(ascending) * 1e3, "ms", 0.7)
    harness.need_root()
    small, large = wall_mode(500), wall_mode(5000)
    work = "Wall mode, 5,000 blocked Python threads"
    yield Ratio(work, "10 times 500", large, 10 * small, "s", 0.8)
    yield Share(work, "the limit", large, 3, "s", 1)
