"""Records on Debian's kernels, so that older verifiers have passed the eBPF programs."""
from __future__ import annotations

from pathlib import Path
from typing import Any

import guest
from harness import WORKLOADS, Stack, functions, gaps, parse_stacks, share, total

CALLS = ["fill", "main", "<module>"]


def holding(stacks: list[Stack], function: str) -> list[Stack]:
    found = [stack for stack in stacks if function in functions(stack)]
    assert found, f"no sample holds {function}"
    return found


def is_exact(stack: Stack) -> bool:
    return not gaps(stack) and not any("late" in frame.get("flags", [])
                                       for frame in stack["frames"])


def check_recordings(answers: dict[str, Any]) -> str:
    for name, answer in answers.items():
        assert answer["status"] == 0, f"{name}:\n{answer['stderr'][-6000:]}"
    stacks = {name: parse_stacks(answer["stdout"]) for name, answer in answers.items()}

    # Only a capture plan gives Python frames that are not late, in one stack with the kernel's.
    shares = []
    for name in "cpu", "machine":
        reading = holding(stacks[name], "read_zero")
        shares.append(share(reading, lambda stack: is_exact(stack)
                            and functions(stack, "python") == CALLS))
        assert shares[-1] > 0.9, f"{shares[-1]:.0%} of the stacks are exact: {reading[-1]}"
    for name in "perf", "ptrace":
        assert share(stacks[name], lambda stack: functions(stack, "python") == CALLS) > 0.8, name
    for function, state in ("doze", "sleep"), ("take", "lock"):
        waits = [stack for stack in holding(stacks["wall"], function) if stack["state"] == state]
        assert waits and share(waits, is_exact) > 0.9, f"{function} waits as {state}: {waits[:1]}"
    return (", ".join(f"{name} {total(found)}" for name, found in stacks.items())
            + f" samples; {min(shares):.0%} of those in read_zero have exact Python frames")


def check_obstacles(answers: dict[str, Any], counts_locked_memory: bool) -> None:
    """Each gets its own message, and nothing from libbpf. A command is then sampled with perf."""
    remedies = {"no BTF": "CONFIG_DEBUG_INFO_BTF", "lockdown": "lockdown=integrity",
                "lockdown, unseen": "lockdown=integrity"}
    if counts_locked_memory:
        remedies["hard limit"] = "ulimit -Hl"
    else:
        remedies["cgroup"] = "raise the memory limit"
    for name, answer in answers.items():
        said = answer["stderr"]
        assert remedies.get(name, "sampling with bpf") in said, f"{name}:\n{said}"
        assert "libbpf" not in said, f"{name}:\n{said}"
        assert name == "cgroup" or (answer["status"] == 0 and answer["stdout"]), f"{name}:\n{said}"
    assert "1024" in answers["soft limit"]["stderr"].split("\n"), "the command's limit was changed"


def check(work: Path, version: str) -> str:
    answers = guest.boot(work, Path(__file__).with_name("old_kernel_guest.py"),
                         [WORKLOADS / "record/zeros.py", WORKLOADS / "machine/service.py"],
                         [*guest.COUNTED_TIME, "-smp", "1,maxcpus=4"], version=version)
    assert answers["release"].startswith(f"{version}."), answers["release"]
    # Linux 6.12 doesn't count the CPUs that this qemu could add.
    assert version == "6.12" or answers["offline"].strip() == "1-3", answers["offline"]
    counts = check_recordings(answers["recorded"])
    check_obstacles(answers["hindered"], counts_locked_memory=version == "5.10")
    return f"Linux {answers['release']}: {counts}"


def linux_5_10(work: Path) -> str:
    """Debian 11's kernel, under qemu: every sampler, and the message for each obstacle to eBPF"""
    return check(work, "5.10")


def linux_6_1(work: Path) -> str:
    """the same on Debian 12's kernel"""
    return check(work, "6.1")


def linux_6_12(work: Path) -> str:
    """the same on Debian 13's kernel"""
    return check(work, "6.12")
