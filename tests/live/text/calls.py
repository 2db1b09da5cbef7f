"""Four calls in a C++ program, and their text in any shape."""
from __future__ import annotations

from pathlib import Path

from crashes import LOAD_ADDRESS
from harness import WORKLOADS, program, run
from subjects import build_id, functions_of

SOURCE = WORKLOADS / "text" / "calls.cpp"
NAMES = ["db::Table<int>::read", "db::find", "serve", "main"]
LINES = [number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
         if line.endswith(" call")]


class Calls:
    def __init__(self, path: Path, *flags: str) -> None:
        run(program("g++"), "-g", "-rdynamic", *flags, SOURCE, "-o", path)
        self.path = path
        functions = functions_of(path)
        serve, *returns = (int(word, 16) for word in run(path).stdout.split())
        bias = serve - next(f.start for f in functions if f.name == "serve")
        base = 0 if bias else 0x400000
        start = LOAD_ADDRESS if bias else base
        whole: dict[str, object] = dict(p=path, n=path.name, b=start, base=base, f=SOURCE,
                                        g=SOURCE.name, id=build_id(path))
        self.frames = []
        for i, (address, name, line) in enumerate(zip(returns, NAMES, LINES)):
            o = address - bias
            function = max(f for f in functions if f.start < o)
            self.frames.append(dict(
                whole, a=o - base + start, a1=o - base + start - 1, o=o, o1=o - 1, m=o - base,
                s=function.name, d=run("c++filt", function.name).stdout.strip(), q=name,
                so=o - function.start, so1=o - function.start - 1,
                z=function.size, l=line, l0=line - 1, l2=line + 1,
                i=i, j=i + 1, k=3 - i, x=f"{i + 9:x}", sp=0x7ffd58345770 + 64 * i,
                ka=0xffffffff81000000 + o - base, ksp=0xffffff887fc52920 + 64 * i))
        self.whole = whole | {f"{key}_{i}": value for i, frame in enumerate(self.frames)
                              for key, value in frame.items()}

    def in_shape(self, shape: str, outermost_first: bool = False) -> str:
        heading, frame, between, end = [*(shape if "§" in shape else "§" + shape).split("§"),
                                        "", ""][:4]
        frames = [frame.format(**fields) for fields in self.frames]
        return (heading.format(**self.whole)
                + (between or "\n").join(frames[::-1] if outermost_first else frames)
                + end.format(**self.whole) + "\n")
