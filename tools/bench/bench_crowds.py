"""How a recording's cost grows with threads and mappings, and what a second core adds."""
from __future__ import annotations

import contextlib
import os
import tempfile
from pathlib import Path
from typing import Iterator

import harness
import machines
from harness import DEBIAN_PYTHON, SYMTOOL, Target
from measure import Ratio, Share, cost, driver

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


def second_core() -> Ratio:
    """The targets are stopped, so that both cores are free to unwind."""
    cpus = sorted(os.sched_getaffinity(0))[:2]
    harness.need(len(cpus) == 2, "needs two CPUs")
    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(Target(DEBIAN_PYTHON, harness.WORKLOADS / "python" / "deep.py")
                                    ).pid for _ in range(8)]
        for pid in pids:
            harness.suspend(pid)

        def microseconds(allowed: list[int]) -> float:
            rate, depth = harness.run("taskset", "-c", ",".join(map(str, allowed)),
                                      driver("unwinders"), 1, *pids).stdout.split()
            assert int(depth) > 30, "a stack was cut short"
            return 1e6 / float(rate)

        runs = [(microseconds(cpus), microseconds(cpus[:1])) for _ in range(3)]
    return Ratio("A deep Python sample, with none lost, on two cores", "one core",
                 min(run[0] for run in runs), min(run[1] for run in runs), "µs", 1.7)


def run() -> Iterator[Ratio]:
    ascending = range(1, MAPPINGS + 1)
    yield Ratio(f"{MAPPINGS:,} mappings in descending order", "ascending order",
                mappings(ascending[::-1]) * 1e3, mappings(ascending) * 1e3, "ms", 0.7)
    harness.need_root()
    yield second_core()
    small, large = wall_mode(500), wall_mode(5000)
    work = "Wall mode, 5,000 blocked Python threads"
    yield Ratio(work, "10 times 500", large, 10 * small, "s", 0.8)
    yield Share(work, "the limit", large, 3, "s", 1)
