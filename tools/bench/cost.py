"""The whole CPU cost of a recording: symtool's own time, and its eBPF program's.

Usage: cost.py PID [SECONDS [HZ [SAMPLER]]]
"""
from __future__ import annotations

import ctypes
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests" / "support"))

import harness  # noqa: E402
from measure import Ratio, Share  # noqa: E402


@dataclass(frozen=True)
class Cost:
    """CPU seconds. The kernel charges the eBPF program's to the target; here they are not."""

    samples: int
    symtool: float
    ebpf: float
    target: float

    @property
    def seconds(self) -> float:
        return self.symtool + self.ebpf

    @property
    def microseconds_per_sample(self) -> float:
        return 1e6 * self.seconds / self.samples

    @property
    def share_of_target(self) -> float:
        return self.seconds / self.target

    def __str__(self) -> str:
        return (f"{self.microseconds_per_sample:.1f} µs a sample, {self.share_of_target:.2%} of "
                f"the target's CPU ({self.samples} samples; symtool {self.symtool * 1e3:.0f} ms, "
                f"eBPF {self.ebpf * 1e3:.1f} ms)")


def process_cpu(pid: int) -> float:
    """The CPU seconds of all of a process's threads, those that have ended too."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def measure_steady(pid: int, seconds: float, *arguments: harness.Argument, hz: int = 99,
                   sampler: str = "bpf") -> tuple[Cost, Cost]:
    """Records a running process to folded stacks. Gives the cost of everything from symtool's start
    to its exit, and that of most of the second half, when it has met the target's files."""
    if sampler != "ptrace":
        harness.need_root()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as messages:
        output = Path(folder) / "cost.folded"
        command = [harness.SYMTOOL, "record", "-v", "-p", pid, "-d", seconds, "-F", hz, "--sampler",
                   sampler, "-o", output, *arguments]
        target, start = process_cpu(pid), time.monotonic()
        with subprocess.Popen([str(word) for word in command], stderr=messages) as symtool:
            time.sleep(seconds * 0.5)
            late_own, late_target = process_cpu(symtool.pid), process_cpu(pid)
            time.sleep(seconds * 0.45)
            late_own, late_target = (process_cpu(symtool.pid) - late_own,
                                     process_cpu(pid) - late_target)
            _, status, usage = os.wait4(symtool.pid, 0)
        # Of the target's time, only that counts in which it was sampled.
        target = (process_cpu(pid) - target) * seconds / (time.monotonic() - start)
        messages.seek(0)
        said = messages.read()
        assert status == 0, said
        samples = sum(int(line.rpartition(b" ")[2]) for line in output.read_bytes().splitlines())
    reported = re.search(r"the eBPF program ran for ([\d.]+) ms", said)
    assert reported or sampler != "bpf", said
    ebpf = float(reported.group(1)) / 1e3 if reported else 0.0
    part = late_target / target
    return (Cost(samples, usage.ru_utime + usage.ru_stime, ebpf, target - ebpf),
            Cost(round(samples * part), late_own, ebpf * part, (target - ebpf) * part))


def recording_row(name: str, part: str, spent: Cost, must: float = 0.005,
                  goal: float = 0.002) -> Ratio:
    return Share(f"Recording {name} at 99 Hz, {part}", "the target's CPU", 1e3 * spent.seconds,
                 1e3 * spent.target, "ms", must, goal)


def rows_of(name: str, seconds: int, whole: Cost, steady: Cost) -> Iterator[Ratio]:
    yield recording_row(name, f"for {seconds} s", whole)
    yield recording_row(name, "once warm", steady, 0.0025, 0.001)


def recording_rows(name: str, pid: int, seconds: int = 30) -> Iterator[Ratio]:
    return rows_of(name, seconds, *measure_steady(pid, seconds))


def main(pid: str, seconds: str = "10", hz: str = "99", sampler: str = "bpf") -> None:
    whole, steady = measure_steady(int(pid), float(seconds), hz=int(hz), sampler=sampler)
    print(f"whole:  {whole}\nsteady: {steady}")


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
