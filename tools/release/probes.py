"""Records events on Debian's kernels, which have kprobes, and set each uprobe by a perf event."""
from __future__ import annotations

from pathlib import Path
from typing import Any

import events
import guest
from harness import Stack, functions, gaps, parse_stacks

BLOCK = 65536


def stacks_of(answer: dict[str, Any]) -> list[Stack]:
    assert answer["status"] == 0, answer["stderr"][-6000:]
    return parse_stacks(answer["stdout"])


def check_refusal(answer: dict[str, Any], cause: str) -> None:
    assert answer["status"] == 1 and cause in answer["stderr"], answer["stderr"][-6000:]
    assert "libbpf" not in answer["stderr"], answer["stderr"][-6000:]


def check(work: Path, version: str) -> str:
    answers = guest.boot(work, Path(__file__).with_name("probes_guest.py"),
                         [events.SOURCES / "calls.py", events.memory_program()],
                         guest.COUNTED_TIME, version=version)
    for name, count, function in [("kprobe", 300, "sync"), ("syscall", 300, "sync"),
                                  ("uprobe", 200, "ask")]:
        found = stacks_of(answers[name])
        right = [stack for stack in found
                 if not gaps(stack) and functions(stack, "python")[:1] == [function]]
        assert len(right) == len(found) == count, f"{name}: {len(right)} of {len(found)} are right"
    faults = stacks_of(answers["faults"])
    ratio = events.weight(faults, "heavy") / events.weight(faults, "light")
    assert 2.7 < ratio < 3.3, f"page faults are {ratio:.2f} to 1"
    check_refusal(answers["missing"], "this kernel has no such function")
    for name, blocks in ("alloc", 8), ("live", 2):
        if version == "5.10":
            check_refusal(answers[name], "it needs Linux 5.15")
            continue
        for maker in "by_malloc", "by_realloc_of_null", "by_posix_memalign":
            weight = events.weight(stacks_of(answers[name]), maker)
            assert weight == blocks * BLOCK, f"{name}: {weight} bytes in {maker}"
    return f"Linux {answers['release']}: page faults are {ratio:.2f} to 1"


def events_5_10(work: Path) -> str:
    """Debian 11's kernel, under qemu: kprobes, uprobes, system calls and page faults"""
    return check(work, "5.10")


def events_6_1(work: Path) -> str:
    """the same on Debian 12's kernel, and allocations"""
    return check(work, "6.1")
