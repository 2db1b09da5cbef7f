"""The whole CPU cost of a recording: symtool's own time, and its eBPF program's.

Usage: cost.py PID [SECONDS [HZ [SAMPLER]]]
"""
from __future__ import annotations

import ctypes
import os
import re
import resource
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests" / "support"))

import harness  # noqa: E402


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

    def __sub__(self, other: Cost) -> Cost:
        return Cost(self.samples - other.samples, self.symtool - other.symtool,
                    self.ebpf - other.ebpf, self.target - other.target)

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


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(pid: int, seconds: float, *arguments: harness.Argument, hz: int = 99,
            sampler: str = "bpf") -> Cost:
    """Records a running process to folded stacks, and counts everything from symtool's start to
    its exit. No other child of the caller may be reaped meanwhile."""
    if sampler != "ptrace":
        harness.need_root()
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "cost.folded"
        own, target, start = children_cpu(), process_cpu(pid), time.monotonic()
        done = harness.symtool("record", "-v", "-p", pid, "-d", seconds, "-F", hz, "--sampler",
                               sampler, "-o", output, *arguments)
        own, target = children_cpu() - own, process_cpu(pid) - target
        target *= seconds / (time.monotonic() - start)  # only what it used while it was sampled
        samples = sum(int(line.rpartition(b" ")[2]) for line in output.read_bytes().splitlines())
    ebpf = 0.0
    if sampler == "bpf":
        reported = re.search(r"the eBPF program ran for ([\d.]+) ms", done.stderr)
        assert reported, done.stderr
        ebpf = float(reported.group(1)) / 1e3
    return Cost(samples, own, ebpf, target - ebpf)


def measure_steady(pid: int, seconds: float, *arguments: harness.Argument, hz: int = 99,
                   sampler: str = "bpf") -> tuple[Cost, Cost]:
    """The cost as measure() gives it, and what is left after taking away that of a recording a
    fifth as long: the cost of going on, without that of starting."""
    brief = measure(pid, seconds / 5, *arguments, hz=hz, sampler=sampler)
    whole = measure(pid, seconds, *arguments, hz=hz, sampler=sampler)
    return whole, whole - brief


def main(pid: str, seconds: str = "10", hz: str = "99", sampler: str = "bpf") -> None:
    whole, steady = measure_steady(int(pid), float(seconds), hz=int(hz), sampler=sampler)
    print(f"whole:  {whole}\nsteady: {steady}")


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
