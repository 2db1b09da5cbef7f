"""What can be tried only on a machine of one's own: CPUs that come and go, and a low limit on the
rate of samples. Each target's own CPU time is the truth."""
from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import guest
from harness import WORKLOADS, functions, holding, parse_stacks, share, total
from old_kernel import is_exact


def boot(work: Path, scene: str, machine: list[str], kernel_options: str = "") -> dict[str, Any]:
    answers = guest.boot(work, Path(__file__).with_name("cpus_guest.py"),
                         [WORKLOADS / "machine/pinned.py", WORKLOADS / "record/zeros.py"], machine,
                         f"scene={scene} {kernel_options}")
    for way, answer in answers.items():
        assert answer["status"] == 0, f"record {way}:\n{answer['stderr']}"
    return answers


def hotplug(work: Path) -> str:
    """Under qemu, CPUs that are offline at the start, or go and come back, are sampled"""
    answers = boot(work, "hotplug", [*guest.COUNTED_TIME, "-smp", "2,maxcpus=4"], "maxcpus=1")
    parts = []
    for way, answer in answers.items():
        stacks = [stack for stack in parse_stacks(answer["stdout"])
                  if stack.get("state", "running") == "running"]
        assert len(answer["spins"]) == 2
        for spin in answer["spins"]:
            found = holding([stack for stack in stacks if stack["pid"] == spin["pid"]], "spin")
            parts.append(sum(stack["weight_ns"] for stack in found) / 1e9 / spin["spun"])
            assert 0.8 < parts[-1] < 1.1, f"record {way} has {parts[-1]:.0%}:\n{answer['stderr']}"
            right = share(found, lambda stack: ("perf" in way or is_exact(stack))
                          and functions(stack, "python") == ["spin", "main", "<module>"])
            assert right > 0.9, f"record {way}: {right:.0%} of the stacks are right: {found[-1]}"
    return f"{len(answers)} recordings hold {min(parts):.0%} to {max(parts):.0%} of the CPU time"


def throttling(work: Path) -> str:
    """Under qemu, the samples taken and those that the kernel throttled add up to the CPU time"""
    answers = boot(work, "throttling", guest.COUNTED_TIME)
    assert "-F 1000 is above" in answers.pop("too fast")["stderr"]
    parts = []
    for way, answer in answers.items():
        stacks, (spin,) = parse_stacks(answer["stdout"]), answer["spins"]
        counted = re.search(r"about (\d+) samples were lost while the kernel", answer["stderr"])
        throttled = int(counted[1]) if counted else 0
        # A thread's timer starts again whenever the thread is back on its CPU.
        assert way == "preempted" or throttled > 0.3 * total(stacks), answer["stderr"]
        due = total([stack for stack in stacks if stack["pid"] == spin["pid"]]) + throttled
        parts.append(due * stacks[0]["weight_ns"] / 1e9 / spin["used"])
        assert 0.9 < parts[-1] < 1.1, f"record {way} counts {parts[-1]:.0%}:\n{answer['stderr']}"
    return f"taken and throttled samples are {min(parts):.0%} to {max(parts):.0%} of the CPU time"
