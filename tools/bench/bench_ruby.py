"""What a mixed Ruby sample costs beside rbspy's, and what recording costs a Ruby program."""
from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Iterator

import cost
import harness
import rubies
from measure import Ratio, Share
from measure import cost as run_peer

SECONDS = 5
DEPTH = 28


def rbspy_sample(pid: int) -> float:
    """CPU microseconds. rbspy has no native frames."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "folded")
        spent = run_peer(harness.conda("rbspy") / "bin" / "rbspy", "record", "--silent", "-p", pid,
                         "-r", 999, "-d", SECONDS, "-o", "collapsed", "-f", output,
                         "--raw-file", Path(folder, "raw"))
        lines = output.read_text().splitlines()
    samples = sum(int(line.split()[-1]) for line in lines if line.count("descend") == DEPTH + 1)
    assert samples, f"rbspy saw {lines[:1]}"
    return 1e6 * spent.cpu / samples


def run() -> Iterator[Ratio]:
    harness.need_root()
    with rubies.launch("3.4", "threads.rb", "deep", DEPTH) as target:
        assert harness.share(harness.record(target.pid, 100), rubies.is_complete) >= 0.99
        _, steady = cost.measure_steady(target.pid, SECONDS, hz=999)
        yield Ratio("A mixed sample of Ruby 3.4 at 999 Hz, once warm", "rbspy",
                    steady.microseconds_per_sample, rbspy_sample(target.pid), "µs", 5)
    for name, build, *script in (("Ruby 3.4 with YJIT", "3.4 --yjit", "calls.rb"),
                                 ("a thread of Ruby 3.1", "debian", "threads.rb", "deep", "28")):
        with rubies.launch(build, *script) as target:
            _, steady = cost.measure_steady(target.pid, 2 * SECONDS)
        yield Share(f"Recording {name} at 99 Hz, once warm", "the target's CPU",
                    1e3 * steady.seconds, 1e3 * steady.target, "ms", 0.005, 0.003)
