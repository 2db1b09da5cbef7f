#!/usr/bin/env python3
"""Samples a command and its descendants, and then prints their mixed stacks, folded. It needs the
package in bindings/python.

    examples/tree_profiler.py COMMAND... > stacks.folded
"""
from __future__ import annotations

import contextlib
import os
import re
import signal
import sys
from collections import Counter

import libsym


def start(command: list[str]) -> tuple[int, int]:
    """Returns the child's PID, and a descriptor. The child execs once a byte is written to that."""
    waiting, gate = os.pipe()
    if pid := os.fork():
        os.close(waiting)
        return pid, gate
    try:
        os.close(gate)
        for number in signal.SIGPIPE, signal.SIGXFSZ:  # which Python ignores
            signal.signal(number, signal.SIG_DFL)
        if os.read(waiting, 1):
            os.execvp(command[0], command)
    except OSError:
        print(f"{sys.argv[0]}: can't run {command[0]}", file=sys.stderr, flush=True)
    finally:
        os._exit(127)


def label(frame: libsym.Frame) -> str:
    if frame.function is None:
        return f"[{'gap: ' * (frame.kind == 'gap')}{frame.reason}]"
    doubts = "".join(f" [{flag}]" for flag in ("late", "guessed") if flag in frame.flags)
    return re.sub(r"[;\x00-\x1f\x7f-\x9f]", "?", frame.function) + doubts  # a target's text


def main(command: list[str]) -> int:
    pid, gate = start(command)
    try:
        sampler = libsym.Sampler(pid, from_exec=True)
    except (libsym.Error, OSError) as error:
        sys.exit(f"{sys.argv[0]}: {error}")
    stacks: list[libsym.Stack] = []
    with sampler, contextlib.suppress(KeyboardInterrupt):
        os.write(gate, b"\0")
        stacks.extend(sampler)  # naming can take long the first time, so it waits until the end
    stacks.extend(sampler)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    folded: Counter[str] = Counter()
    for stack in stacks:
        folded[";".join(map(label, reversed(stack.frames)))] += stack.count
    sys.stdout.buffer.writelines(f"{line} {count}\n".encode() for line, count in folded.items())
    if sampler.stats.lost:
        print(f"{sys.argv[0]}: {sampler.stats.lost} samples were lost", file=sys.stderr)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    if len(sys.argv) < 2:
        print(f"usage: {sys.argv[0]} COMMAND...", file=sys.stderr)
        sys.exit(2)
    sys.exit(main(sys.argv[1:]))
