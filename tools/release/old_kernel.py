"""Records on Debian 12's own kernel, so that an older verifier has passed the eBPF programs."""
from __future__ import annotations

from pathlib import Path

import guest
from harness import WORKLOADS, Stack, functions, gaps, parse_stacks, share, total


def holding(stacks: list[Stack], function: str) -> list[Stack]:
    found = [stack for stack in stacks if function in functions(stack)]
    assert found, f"no sample holds {function}"
    return found


def is_exact(stack: Stack) -> bool:
    return not gaps(stack) and not any("late" in frame.get("flags", [])
                                       for frame in stack["frames"])


def kernel(work: Path) -> str:
    """Debian's own kernel, under qemu, accepts the eBPF programs"""
    answers = guest.boot(work, Path(__file__).with_name("old_kernel_guest.py"),
                         [WORKLOADS / "record/zeros.py", WORKLOADS / "machine/service.py"],
                         guest.COUNTED_TIME)
    release = answers.pop("release")
    assert release.startswith("6.1."), release
    for name, answer in answers.items():
        assert answer["status"] == 0, f"{name} on Linux {release}:\n{answer['stderr'][-6000:]}"
    cpu, machine, wall = (parse_stacks(answers[name]["stdout"])
                          for name in ("cpu", "machine", "wall"))

    # Only a capture plan gives Python frames that are not late.
    for stacks in cpu, machine:
        reading = holding(stacks, "read_zero")
        exact = share(reading, lambda stack: is_exact(stack)
                      and functions(stack, "python") == ["fill", "main", "<module>"])
        assert exact > 0.9, f"{exact:.0%} of {total(reading)} stacks are exact: {reading[-1]}"
    for function, state in ("doze", "sleep"), ("take", "lock"):
        waits = [stack for stack in holding(wall, function) if stack["state"] == state]
        assert waits and share(waits, is_exact) > 0.9, f"{function} waits as {state}: {waits[:1]}"
    return (f"Linux {release}: {total(cpu)} samples of a process, {total(machine)} of the machine "
            f"and {total(wall)} in wall mode")
