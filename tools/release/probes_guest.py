"""The first process of probes.py's guest: it records events, and sends the output to the host."""
from __future__ import annotations

import os
import sys

from inside import send, symtool

CALLS = [sys.executable, "-S", "/calls.py"]


def record(event: str, *arguments: str) -> dict[str, object]:
    return symtool("record", "--no-debug-info", "-f", "json", "--event", event, *arguments)


with open("/proc/self/maps") as maps:
    libc = next(line.split()[-1] for line in maps if "/libc.so" in line)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
send({"release": os.uname().release,
      "kprobe": record("kprobe:__x64_sys_fsync", "--", *CALLS),
      "syscall": record("syscall:fsync", "--", *CALLS),
      "uprobe": record(f"uprobe:{libc}:getppid", "--", *CALLS),
      "faults": record("page-faults", "--", "/memory", "faults", "20"),
      "alloc": record("alloc", "--every", "1K", "--", "/memory", "family", "8"),
      "live": record("alloc", "--live", "--every", "1K", "--", "/memory", "leak", "8"),
      "missing": record("kprobe:no_such_function", "--", *CALLS)})
