"""What a mixed Python sample and a first dump cost, beside py-spy and austin."""
from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Iterator

import cost
import harness
from measure import Ratio
from measure import cost as run_peer

SCRIPTS = harness.WORKLOADS / "python"
SECONDS = 10
LOW_RATE_SECONDS = 20
DUMPS = 5
DEPTH = 30  # Python frames in deep.py


def peer(name: str) -> Path:
    return harness.conda(name) / "bin" / name


def py_spy_sample(pid: int) -> float:
    """CPU microseconds."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "folded"
        spent = run_peer(peer("py-spy"), "record", "--native", "-p", pid, "-r", 999, "-d", SECONDS,
                         "-f", "raw", "-o", output)
        lines = output.read_text().splitlines()
    assert all("spin (" in line for line in lines), "py-spy saw another stack"
    return 1e6 * spent.cpu / sum(int(line.rpartition(" ")[2]) for line in lines)


def austin_sample(pid: int) -> float:
    """CPU microseconds. austin has no native frames."""
    spent = run_peer(peer("austin"), "-p", pid, "-i", 1001, "-x", SECONDS)
    samples = len(re.findall(r"^P\d+;T.*:spin:", spent.output, re.MULTILINE))
    assert samples, "austin saw another stack"
    return 1e6 * spent.cpu / samples


def sampling(label: str, python: harness.Argument) -> Iterator[Ratio]:
    with harness.Target(python, SCRIPTS / "deep.py") as target:
        found = harness.record(target.pid, 100)
        assert all(len(harness.functions(stack, "python")) == DEPTH and not harness.gaps(stack)
                   for stack in found)
        whole, steady = cost.measure_steady(target.pid, SECONDS, hz=999)
        work = f"mixed Python sample at 999 Hz, {label}"
        for name, theirs, must in (("py-spy --native", py_spy_sample(target.pid), 20),
                                   ("austin", austin_sample(target.pid), 2)):
            yield Ratio(work, name, whole.microseconds_per_sample, theirs, "µs", must)
            yield Ratio(f"{work}, once warm", name, steady.microseconds_per_sample, theirs, "µs")

    with harness.Target(python, SCRIPTS / "realistic.py") as target:
        whole, steady = cost.measure_steady(target.pid, LOW_RATE_SECONDS, hz=99)
    work = f"recording Python at 99 Hz, {label}"
    yield Ratio(work, "the target's CPU", whole.seconds, whole.target, "s", 1 / 0.008)
    yield Ratio(f"{work}, once warm", "the target's CPU", steady.seconds, steady.target, "s")


def first_dumps(label: str, python: harness.Argument) -> Iterator[Ratio]:
    """By default symtool reads the DWARF of libc and of the interpreter, for their lines."""
    def least(*command: harness.Argument) -> float:
        runs = [run_peer(*command, "-p", target.pid) for _ in range(DUMPS)]
        assert "qsort_leaf" in runs[0].output
        return 1e3 * min(each.wall for each in runs)

    with harness.Target(python, SCRIPTS / "mixed.py") as target:
        theirs = least(peer("py-spy"), "dump", "--native")
        for work, *options in ["first dump"], ["first dump without DWARF", "--no-debug-info"]:
            yield Ratio(f"{work}, {label}", "py-spy dump --native",
                        least(harness.SYMTOOL, "dump", "--no-cache", *options), theirs, "ms", 1)


def run() -> Iterator[Ratio]:
    harness.need_root()
    for label, python in (("Debian's 3.11", Path(harness.DEBIAN_PYTHON)),
                          ("3.13", harness.conda("python=3.13") / "bin" / "python")):
        yield from first_dumps(label, python)
        yield from sampling(label, python)
