#!/usr/bin/env python3
"""Samples a process's main thread with ptrace, and writes a raw dump (docs/raw-dump.md).

    examples/sampler.py PID SAMPLES | symtool report - -o profile.svg
"""
from __future__ import annotations

import ctypes
import json
import os
import platform
import sys
import time
from pathlib import Path

SEIZE, INTERRUPT, GETREGSET, DETACH = 0x4206, 0x4207, 0x4204, 17
STACK_COPY, RED_ZONE = 64 << 10, 128
REGISTERS = {  # in the order of the kernel's user_regs_struct
    "x86_64": "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi - pc cs flags sp".split(),
    "aarch64": [f"x{number}" for number in range(31)] + ["sp", "pc"],
}[platform.machine()]
libc = ctypes.CDLL(None, use_errno=True)


def emit(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def ptrace(request: int, pid: int, address: int = 0, data: int = 0) -> None:
    if libc.ptrace(request, pid, ctypes.c_void_p(address), ctypes.c_void_p(data)):
        sys.exit(f"cannot trace process {pid}: {os.strerror(ctypes.get_errno())}")


def sample(pid: int) -> None:
    ptrace(SEIZE, pid)
    ptrace(INTERRUPT, pid)
    _, status = os.waitpid(pid, 0)
    values = (ctypes.c_uint64 * len(REGISTERS))()
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(values), ctypes.sizeof(values))
    ptrace(GETREGSET, pid, 1, ctypes.addressof(vector))
    registers = dict(zip(REGISTERS, values))
    start = registers["sp"] - RED_ZONE
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        stack = os.pread(memory.fileno(), STACK_COPY, start)
    # If a signal stopped the thread before the interrupt did, it must still get that signal.
    ptrace(DETACH, pid, 0, 0 if status >> 16 else os.WSTOPSIG(status))
    emit(type="sample", pid=pid, time_ns=time.monotonic_ns(),
         registers={name: hex(value) for name, value in registers.items()},
         windows=[{"address": hex(start), "bytes": stack.hex()}])


def main(pid: int, samples: int) -> None:
    emit(format="libsym-raw", version=1, arch=platform.machine())
    emit(type="process", pid=pid, name=Path(f"/proc/{pid}/comm").read_text().rstrip("\n"))
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        extent, permissions, offset, _, _, *path = line.split(maxsplit=5)
        start, end = extent.split("-")
        emit(type="mapping", pid=pid, start=f"0x{start}", end=f"0x{end}", offset=f"0x{offset}",
             path="".join(path), executable="x" in permissions)
    for _ in range(samples):
        sample(pid)
        time.sleep(0.01)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(int(sys.argv[1]), int(sys.argv[2]))
