"""What `--event alloc` costs its target: a Java allocation loop beside itself unsampled, and C and
Python beside heaptrack and memray."""
from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Iterator, Optional

import events
import harness
from harness import SYMTOOL, Argument
from measure import Ratio, Share, cost

JAVA_RUNS = 2


def java_loop(most_heap: str, must: Optional[float]) -> Share:
    """The allocating thread's CPU time, which includes the probes' traps and the captures. G1 sizes
    its buffers by the heap's limit: 2 MB for 8 GB, and 512 KB for 1 GB."""
    sampled, plain = [], []
    with events.java(17, "-XX:+UseG1GC", "-Xms1g", f"-Xmx{most_heap}", "-XX:+AlwaysPreTouch",
                     "Allocating", "objects", 150_000) as target:
        for _ in range(JAVA_RUNS):
            target.send()
            plain.append(float(target.expect("DONE").split()[2]))
            found = events.during_work(target, "alloc")
            _, allocated, seconds = target.lines[-1].split()
            ours = events.weight(found, "Allocating.act")
            assert abs(ours / int(allocated) - 1) < 0.1, f"{ours} bytes, not {allocated}"
            sampled.append(float(seconds))
    return Share(f"`alloc` on a Java allocation loop, `-Xmx{most_heap}`", "the loop alone",
                 min(sampled), min(plain), "s", must=must, goal=1.03)


def beside(work: str, peer: str, command: list[Argument], theirs: list[Argument],
           folder: Path) -> Ratio:
    """Each cost is of the program and its profiler together."""
    ours = cost(SYMTOOL, "record", "--event", "alloc", "-o", folder / "alloc.symrec", "--",
                *command).cpu
    return Ratio(f"`alloc` on {work}", peer, ours, cost(*theirs).cpu, "s")


def run() -> Iterator[Ratio]:
    harness.need_root()
    yield java_loop("8g", must=1.03)
    yield java_loop("1g", must=None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        loop: list[Argument] = [events.memory_program(), "sizes", 2000]
        yield beside("2.4 million calls of malloc in C", "heaptrack", loop,
                     [harness.program("heaptrack"), "-o", folder / "heaptrack", *loop], folder)
        python = harness.conda("python=3.12", "memray") / "bin" / "python"
        script: list[Argument] = [events.SOURCES / "memory.py", "large", 20_000]
        memray: list[Argument] = ["-m", "memray", "run", "-q", "--native", "-o", folder / "memray"]
        yield beside("800,000 buffers in Python", "memray, with native frames", [python, *script],
                     [python, *memray, *script], folder)
