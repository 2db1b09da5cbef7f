"""Runs inside gdb: saves the registers, stack and backtrace of each stop as JSON."""
import json
from pathlib import Path

import gdb

X86 = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15".split()
ARM64 = [f"x{number}" for number in range(31)] + ["sp"]
PC = 32


def number(expression):
    return int(gdb.parse_and_eval(f"(unsigned long) {expression}"))


def window(start, end):
    return [start, gdb.selected_inferior().read_memory(start, end - start).hex()]


def backtrace():
    frame, pcs = gdb.newest_frame(), []
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            pcs.append(frame.pc())
        frame = frame.older()
    return pcs


class Trace:
    def __init__(self, maps=None, with_backtraces=True, copy=None):
        """`copy` is how many bytes of stack to take, in place of all of the main thread's."""
        self.copy = copy
        self.maps = maps
        self.with_backtraces = with_backtraces
        self.top = number("$sp") + 640
        self.main_sp = None
        self.stops = []

    def note(self):
        frame = gdb.newest_frame()
        names = ARM64 if "aarch64" in frame.architecture().name() else X86
        registers = {i: int(frame.read_register(name)) % 2**64 for i, name in enumerate(names)}
        registers[PC] = frame.pc()
        sp = number("$sp")
        if self.copy:
            windows = [window(sp, sp + self.copy)]
        elif 0 <= self.top - sp < 1 << 20:
            self.main_sp = sp
            windows = [window(sp, self.top)]
        else:
            end = number("&signal_stack") + (1 << 15)
            windows = [window(sp, end), window(self.main_sp, self.top)]
        self.stops.append({"registers": registers, "windows": windows,
                           "pcs": backtrace() if self.with_backtraces else None})

    def step(self, until=None, limit=5000):
        last = until and number(f"&{until}")
        for _ in range(limit):
            self.note()
            if number("$pc") == last:
                break
            gdb.execute("stepi", to_string=True)

    def save(self, path):
        maps = Path(self.maps or f"/proc/{gdb.selected_inferior().pid}/maps").read_text()
        memory = []
        for fields in map(str.split, maps.splitlines()):
            if "x" in fields[1] and fields[5:] in ([], ["[vdso]"]):
                memory.append(window(*(int(end, 16) for end in fields[0].split("-"))))
        Path(path).write_text(json.dumps({"maps": maps, "memory": memory, "stops": self.stops}))


for setting in ["backtrace past-main on", "backtrace past-entry on", "debuginfod enabled off",
                "debug-file-directory /nonexistent", "startup-with-shell off", "confirm off",
                "auto-load off"]:
    gdb.execute(f"set {setting}")
