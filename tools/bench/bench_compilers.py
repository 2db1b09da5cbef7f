"""symtool report on the perf.data of real builds, whose stacks are deep and seldom alike."""
from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Iterator

import harness
from bench_recordings import against_peers, report, samples_in
from measure import Ratio
from services import SOURCES

HZ = 4999
BUILDS = {
    "g++": f"for n in 1 2 3 5 8 13; do g++ -O2 -DWIDTH=$n -c {SOURCES}/words.cpp; done",
    "rustc": f"for n in 1 2 3; do /usr/bin/rustc -C opt-level=$n {SOURCES}/words.rs; done",
}


def run() -> Iterator[Ratio]:
    harness.need_root()
    for compiler, build in BUILDS.items():
        with tempfile.TemporaryDirectory() as folder:
            data, home = Path(folder, "perf.data"), {"HOME": folder}
            harness.run(harness.program("perf"), "record", "-q", "-e", "cpu-clock", "-F", HZ, "-m",
                        2048, "--call-graph", "dwarf", "-o", data, "sh", "-ec", build, cwd=folder,
                        env=home)
            ours = report(data)
            listed = harness.run("perf", "script", "-F", "tid", "-G", "-i", data, env=home).stdout
            assert samples_in(ours) == len(listed.split())
            yield from against_peers(f"{compiler}'s perf.data to named stacks", data, ours,
                                     (3, 6), (12, 25))
