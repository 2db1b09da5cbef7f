"""What a mixed Python sample and a first dump cost, beside py-spy and austin."""
from __future__ import annotations

import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import Iterator

import cost
import harness
from measure import Ratio, cache_filled_by
from measure import cost as run_peer

SCRIPTS = harness.WORKLOADS / "python"
SECONDS = 10
LOW_RATE_SECONDS = 30
DUMPS = 5
DEEP_STACK = ["<module>", *(f"f{level}" for level in range(1, 29)), "spin"]
LEAST_AGREEMENT = 0.99


def peer(name: str) -> Path:
    return harness.conda(name) / "bin" / name


def count_samples(name: str, stacks: Counter[str], function: str) -> int:
    """`function` is the pattern of a Python frame in this peer's text."""
    right = sum(count for stack, count in stacks.items()
                if re.findall(function, stack) == DEEP_STACK)
    assert right > LEAST_AGREEMENT * stacks.total(), f"{name} saw {stacks.most_common(1)}"
    return stacks.total()


def py_spy_sample(pid: int) -> float:
    """CPU microseconds."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "folded"
        spent = run_peer(peer("py-spy"), "record", "--native", "-p", pid, "-r", 999, "-d", SECONDS,
                         "-f", "raw", "-o", output)
        stacks = Counter({line: int(line.split()[-1]) for line in output.read_text().splitlines()})
    return 1e6 * spent.cpu / count_samples("py-spy", stacks, r"([^; ]+) \(deep\.py")


def austin_sample(pid: int) -> float:
    """CPU microseconds. austin has no native frames."""
    spent = run_peer(peer("austin"), "-p", pid, "-i", 1001, "-x", SECONDS)
    stacks = Counter(re.findall(r"^P\d+;T.*", spent.output, re.MULTILINE))
    return 1e6 * spent.cpu / count_samples("austin", stacks, r"deep\.py:([^:]+):")


def sampling(label: str, python: harness.Argument) -> Iterator[Ratio]:
    with harness.Target(python, SCRIPTS / "deep.py") as target:
        found = harness.record(target.pid, 100)
        assert all(harness.functions(stack, "python")[::-1] == DEEP_STACK
                   and not harness.gaps(stack) for stack in found)
        whole, steady = cost.measure_steady(target.pid, SECONDS, hz=999)
        with cache_filled_by(harness.SYMTOOL, "dump", "-p", target.pid):
            cached, _ = cost.measure_steady(target.pid, SECONDS, hz=999)
        work = f"A mixed sample of Python {label} at 999 Hz"
        for name, theirs, *bounds in (
                ("py-spy record --native", py_spy_sample(target.pid), 50, 100),
                ("austin", austin_sample(target.pid), 6, 12)):
            for part, ours in ((f"for {SECONDS} s", whole),
                               (f"for {SECONDS} s with the cache", cached), ("once warm", steady)):
                yield Ratio(f"{work}, {part}", name, ours.microseconds_per_sample, theirs, "µs",
                            *bounds)

    with harness.Target(python, SCRIPTS / "realistic.py") as target:
        found = harness.record(target.pid, 1000)
        complete = harness.share(found, lambda stack: harness.functions(stack, "python")
                                 and not harness.gaps(stack))
        assert complete >= LEAST_AGREEMENT, f"only {complete:.1%} of the stacks are complete"
        yield from cost.recording_rows(f"Python {label}", target.pid, LOW_RATE_SECONDS)
        with cache_filled_by(harness.SYMTOOL, "dump", "-p", target.pid):
            cached, _ = cost.measure_steady(target.pid, LOW_RATE_SECONDS)
        yield cost.recording_row(f"Python {label}", f"for {LOW_RATE_SECONDS} s with the cache",
                                 cached)


def first_dumps(label: str, python: harness.Argument) -> Iterator[Ratio]:
    """By default symtool reads the DWARF of libc and of the interpreter, for their lines."""
    def least(*command: harness.Argument) -> float:
        runs = [run_peer(*command, "-p", target.pid) for _ in range(DUMPS)]
        assert "qsort_leaf" in runs[0].output
        return 1e3 * min(each.wall for each in runs)

    with harness.Target(python, SCRIPTS / "mixed.py") as target:
        theirs = least(peer("py-spy"), "dump", "--native")
        for work, *options in ["First dump"], ["First dump without DWARF", "--no-debug-info"]:
            yield Ratio(f"{work}, Python {label}", "py-spy dump --native",
                        least(harness.SYMTOOL, "dump", "--no-cache", *options), theirs, "ms", 1, 2)
        with cache_filled_by(harness.SYMTOOL, "dump", "-p", target.pid):
            yield Ratio(f"A later dump with the cache, Python {label}", "py-spy dump --native",
                        least(harness.SYMTOOL, "dump"), theirs, "ms", 1, 2)


def run() -> Iterator[Ratio]:
    harness.need_root()
    for label, python in (("3.11", Path(harness.DEBIAN_PYTHON)),
                          ("3.13", harness.conda("python=3.13") / "bin" / "python")):
        yield from first_dumps(label, python)
        yield from sampling(label, python)
