"""Each form of text, about one program whose stack is known."""
from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from harness import WORKLOADS, Argument, Stack, Target, conda, program, run, stacks
from subjects import build_id, functions_of

SOURCE = WORKLOADS / "text" / "crash.c"
LOAD_ADDRESS = 0x561A65460000


def line_of(what: str) -> int:
    lines = SOURCE.read_text().splitlines()
    return next(i for i, line in enumerate(lines, 1) if f"line of {what} " in line)


CALLERS = [("caller", line_of("caller")), ("main", line_of("main"))]
THRICE = [*CALLERS, CALLERS[1]]
FAULT = [("inner", line_of("inner")), ("fail", line_of("the inlined call"))]


def places(stack: Stack) -> list[tuple[str, int]]:
    """The program's own frames that have lines."""
    return [(frame["function"], frame["line"]) for frame in stack["frames"]
            if frame.get("file", "").endswith(SOURCE.name)]


def build(path: Path, *flags: Argument, compiler: str = "gcc") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    run(program(compiler), "-O1", "-g", "-Wl,--build-id", *flags, SOURCE, "-o", path)
    return path


def gdb(binary: Path, *commands: str) -> str:
    options = [word for command in commands for word in ("-ex", command)]
    return run(program("gdb"), "-q", "-nx", "-batch", *options, binary).stdout


class Text(NamedTuple):
    text: str
    options: tuple[Argument, ...] = ()

    def stacks(self, *more: Argument) -> list[Stack]:
        return stacks("resolve", *self.options, *more, input=self.text)


def crash_jvm(version: int, folder: Path, *flags: str) -> Text:
    tools = conda(f"openjdk={version}") / "bin"
    run(tools / "javac", "-d", folder, WORKLOADS / "text" / "Crash.java")
    run(program("prlimit"), "--core=0", tools / "java", "-XX:ErrorFile=hs_err", "-Xmx64m", *flags,
        "Crash", cwd=folder, check=False)
    return Text((folder / "hs_err").read_text(errors="replace"))


class Program:
    """The ELF addresses of its crash, by gdb, for the forms whose tools can't run here."""

    def __init__(self, path: Path, *flags: str) -> None:
        self.path = build(path, *flags)
        self.build_id = build_id(path)
        self.functions = functions_of(path)
        shown = gdb(path, "run", "p/x $pc", "up 2", "p/x $pc", "up", "p/x $pc", "p/x &main")
        *addresses, main = (int(word, 16) for word in re.findall(r"\$\d = (\w+)", shown))
        self.bias = main - self.start("main")
        self.fault, *self.returns = (address - self.bias for address in addresses)
        assert self.returns[0] == self.start("innocent")

    def start(self, name: str) -> int:
        return next(function.start for function in self.functions if function.name == name)

    def position(self, address: int, back: int = 0) -> tuple[str, int, int]:
        """The name, offset and size, as the kernel counts them."""
        start, _, name = max(f for f in self.functions if f.start <= address - back)
        size = next(f.size for f in self.functions if f.name == name)
        following = min((f.start for f in self.functions if f.start > start), default=start + size)
        return name, address - start, following - start

    def kernel(self, address: int, back: int = 1) -> str:
        return "%s+%#x/%#x" % self.position(address, back)

    def oops(self) -> Text:
        rip = f"RIP: 0010:{self.kernel(self.fault, 0)}"
        registers = "RSP: 0018:ffffb0f5c0013e08 EFLAGS: 00010246"
        return Text("\n".join([
            "BUG: kernel NULL pointer dereference, address: 0000000000000000",
            f"WARNING: CPU: 0 PID: 1 at crash.c:1 {self.kernel(self.fault, 0)}",
            rip, "Code: 48 8d 5c 24 10 <c7> 00 01", registers, "Call Trace:", " <TASK>",
            " ? ext4_sync_file.cold+0x10/0x90 [ext4]",
            *(f" {self.kernel(a)}" for a in self.returns),
            " entry_SYSCALL_64_after_hwframe+0x76/0x7e", "RIP: 0033:0x7f4e15fed9cd", registers,
            " </TASK>", "Modules linked in: ext4", "---[ end trace 0000000000000000 ]---", rip,
            registers, ""]), ("--vmlinux", self.path))

    def tombstone(self, module: str = "", identity: str = "") -> Text:
        addresses = [self.fault, *(address - 1 for address in self.returns)]
        return Text("pid: 17, tid: 19, name: worker  >>> app <<<\n\nbacktrace:\n" + "".join(
            f"      #{i:02} pc {address:016x}  {module or self.path} "
            f"(BuildId: {identity or self.build_id})\n" for i, address in enumerate(addresses)))

    def segfault(self, with_offset: bool = True) -> Text:
        segments = run("readelf", "-lW", self.path).stdout
        row = re.search(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", segments)
        assert row
        offset, address, size = (int(word, 16) for word in row.groups())
        start, end = address & -4096, (address + size + 4095) & -4096
        bias = LOAD_ADDRESS if self.bias else 0
        lead = f"{self.fault - address + offset:x}," if with_offset else ""
        return Text(f"app[4242]: segfault at 0 ip {bias + self.fault:016x} sp 00007ffd58345770 "
                    f"error 6 in {self.path.name}[{lead}{bias + start:x}+{end - start:x}] "
                    "likely on CPU 1 (core 1, socket 0)\n", ("--debug-dir", self.path.parent))

    def in_shape(self, shape: str) -> str:
        """The calls in THRICE, as shapes.py describes."""
        heading, frame, between, end = [*(shape if "§" in shape else "§" + shape).split("§"),
                                        "", ""][:4]
        base = 0 if self.bias else 0x400000
        start = LOAD_ADDRESS if self.bias else base
        whole = dict(p=self.path, n=self.path.name, b=start, base=base, id=self.build_id, f=SOURCE)
        calls = [*zip(self.returns, CALLERS), (self.returns[1], CALLERS[1])]
        frames = [frame.format(a=address - base + start, o=address, m=address - base, s=name,
                               so=address - self.start(name), l=line, i=i, j=i + 1, k=2 - i,
                               **whole)
                  for i, (address, (name, line)) in enumerate(calls)]
        return heading.format(**whole) + (between or "\n").join(frames) + end.format() + "\n"

    def glibc(self) -> Text:
        return Text(run(self.path, "backtrace").stdout)

    def eu_stack(self, *options: str) -> tuple[str, str]:
        """Its output, and the mappings."""
        with Target(self.path, "wait") as target:
            return (run(program("eu-stack"), *options, "-p", target.pid).stdout,
                    Path(f"/proc/{target.pid}/maps").read_text())
