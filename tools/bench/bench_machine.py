"""What an always-on recording costs the machine, and what wall mode costs a storm of switches."""
from __future__ import annotations

import contextlib
import os
import re
import tempfile
import time
from pathlib import Path
from typing import Iterator

import harness
import machines
from cost import process_cpu
from measure import Ratio, Share

SECONDS = 30
BUSY_CPUS = 2
MEMORY_LIMIT_MB = 150


def four_runtimes() -> Iterator[Ratio]:
    with machines.cgroup() as top, machines.four_runtimes(top), \
            tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "machine.folded"
        began, used = time.monotonic(), top.cpu_seconds()
        with machines.Recording("-v", "--cgroup", top.folder, "-o", output) as recording:
            time.sleep(SECONDS / 2)
            early_own, early_used = process_cpu(recording.pid), top.cpu_seconds() - used
            time.sleep(SECONDS / 2)
            own, used = process_cpu(recording.pid), top.cpu_seconds() - used
            peak = machines.memory_mb(recording.pid, "VmHWM")
            recording.stop()
            said = recording.messages
        text = output.read_text()
    assert all(suffix in text for suffix in ("_[p]", "_[j]", "_[net]", ";compute")), said
    reported = re.search(r"the eBPF program ran for ([\d.]+) ms", said)
    assert reported, said
    ebpf = float(reported[1]) / 1e3
    # What the four got is the machine's time if nothing else ran, and less if something did.
    cpus = min(BUSY_CPUS, len(os.sched_getaffinity(0)))
    machine = min(used + own, (time.monotonic() - began) * cpus)
    late = 1 - early_used / used
    work, peer = "Recording four runtimes at 99 Hz", "the machine's CPU"
    yield Share(f"{work}, first {SECONDS} s", peer, 1e3 * (own + ebpf), 1e3 * machine, "ms")
    yield Share(f"{work}, once warm", peer, 1e3 * (own - early_own + ebpf * late),
                1e3 * machine * late, "ms", 0.01)
    yield Share(f"{work}, peak memory", "the limit", peak, MEMORY_LIMIT_MB, "MB", 1)


def microseconds_per_exchange(*mode: str) -> float:
    """CPU time, which the kernel charges the eBPF program's to. An exchange is two switches."""
    with harness.Target(machines.workload("waits"), "storm", 2) as target, \
            contextlib.ExitStack() as stack:
        recording = None
        if mode:
            recording = stack.enter_context(machines.Recording("-p", target.pid, *mode))
        target.send()
        exchanges, cpu = map(float, target.expect("SPENT").split()[3:])
        assert not recording or recording.stop(), "the storm was not recorded"
    return 1e6 * cpu / exchanges


def storm() -> Iterator[Ratio]:
    runs = [(microseconds_per_exchange("--mode", "wall"), microseconds_per_exchange())
            for _ in range(3)]
    recorded, alone = min(run[0] for run in runs), min(run[1] for run in runs)
    yield Share("Two threads that only switch, in wall mode", "not recorded", recorded, alone, "µs",
                1.5)


def run() -> Iterator[Ratio]:
    yield from four_runtimes()
    yield from storm()
