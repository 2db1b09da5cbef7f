"""Address look-ups with lines and inlined calls. SYM_BENCH_SUBJECTS=libc,... picks the binaries."""
from __future__ import annotations

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Iterator

from harness import SYMTOOL, Argument, program, wait_until
from measure import Cost, Ratio, Share, cost, driver
from subjects import Subject, address_lines, llvm_frames, subject

ADDRESSES = 100_000
LEAST_AGREEMENT = 0.99  # libbacktrace and llvm-symbolizer differ from each other by about half that
CACHED_MS = 10
ENVIRONMENT = {"DEBUGINFOD_URLS": "", "SYMTOOL_NO_CACHE": "1"}


class Comparison:
    def __init__(self, target: Subject, folder: Path) -> None:
        self.target, self.debug_file, self.folder = target, target.debug_file, folder
        self.repeats = 2 if target.name == "libjvm" else 7
        self.addresses = addresses = target.addresses(ADDRESSES)
        self.one, self.all = folder / "one", folder / "all"
        self.one.write_text(address_lines(addresses[:1]))
        self.all.write_text(address_lines(addresses))

    def lookup(self, library: str, mode: str) -> list[Argument]:
        return [driver(f"lookup-{library}"), mode, self.target.binary, self.target.debug_dir,
                self.debug_file]

    def llvm(self) -> list[Argument]:
        return [program("llvm-symbolizer-19"), "-e", self.debug_file]

    def best(self, command: list[Argument], addresses: Path, keep_output: bool = True) -> Cost:
        return min((cost(*command, stdin=addresses, env=ENVIRONMENT, keep_output=keep_output)
                    for _ in range(self.repeats)), key=lambda run: run.cpu)

    def figures(self, library: str, mode: str) -> list[float]:
        return list(map(float, cost(*self.lookup(library, mode), stdin=self.all).output.split()))

    def lines(self, library: str) -> dict[str, list[str]]:
        """Each address's line numbers, one for every level of inlining."""
        found: dict[str, list[str]] = {}
        for row in cost(*self.lookup(library, "print"), stdin=self.all).output.splitlines():
            address, _, _, line = row.split("\t")
            found.setdefault(address, []).append(line)
        return found

    def tool(self) -> list[Argument]:
        return [SYMTOOL, "resolve", "-e", self.target.binary, "--debug-dir", self.target.debug_dir]

    def require_agreement(self, peer: str, agreed: list[bool]) -> None:
        share = sum(agreed) / len(agreed)
        assert share >= LEAST_AGREEMENT, f"{self.target.name}: {share:.2%} agree with {peer}"

    def check_agreement(self) -> None:
        ours, theirs = self.lines("libsym"), self.lines("libbacktrace")
        self.require_agreement("libbacktrace", [theirs.get(address) == lines
                                                for address, lines in ours.items()])
        printed = cost(*self.tool(), "-f", "json", stdin=self.all, env=ENVIRONMENT).output
        truth = llvm_frames(self.debug_file, self.addresses)
        assert printed.count("\n") == len(truth)
        self.require_agreement("llvm-symbolizer", [
            [frame.get("line", 0) for frame in json.loads(stack)["frames"]]
            == [frame.line for frame in frames]
            for stack, frames in zip(printed.splitlines(), truth)])

    def first_answer(self) -> Ratio:
        commands: dict[str, list[Argument]]
        commands = {"libsym": self.lookup("libsym", "print"),
                    "libbacktrace": self.lookup("libbacktrace", "print"),
                    "addr2line": [program("addr2line"), "-fiC", "-e", self.debug_file],
                    "llvm-symbolizer": self.llvm()}
        runs = {name: self.best(command, self.one) for name, command in commands.items()}
        lines = {name: re.findall(r"(?:\t|\.\w+:)(\d+)(?::\d+| \(disc.*)?$", run.output, re.M)
                 for name, run in runs.items()}
        assert all(found and found == lines["libsym"] for found in lines.values()), lines
        ours = runs.pop("libsym").cpu
        fastest, peer = min((run.cpu, name) for name, run in runs.items())
        return Ratio(f"First answer, {self.target.name}", peer, ours * 1e3, fastest * 1e3, "ms",
                     3, 5)

    def cached(self, tool: list[Argument]) -> Ratio:
        """Whole runs of symtool, from exec to exit, by the clock on the wall."""
        environment = {**ENVIRONMENT, "SYMTOOL_NO_CACHE": "", "XDG_CACHE_HOME": str(self.folder)}
        cold = cost(*tool, stdin=self.one, env=environment)
        wait_until(lambda: list(self.folder.glob("symtool/*.index")), "the index to be written")
        warm = min((cost(*tool, stdin=self.one, env=environment) for _ in range(9)),
                   key=lambda run: run.wall)
        assert warm.output == cold.output
        return Share(f"First answer from the cache, {self.target.name}", "the limit",
                     warm.wall * 1e3, CACHED_MS, "ms", 1)

    def ratios(self) -> Iterator[Ratio]:
        name = self.target.name
        yield Ratio(f"Warm look-up, {name}", "libbacktrace", self.figures("libsym", "warm")[0],
                    self.figures("libbacktrace", "warm")[0], "ns", 9, 20)
        yield self.first_answer()

        ours, theirs = (self.best(self.lookup(library, "cold"), self.all)
                        for library in ("libsym", "libbacktrace"))
        yield Ratio(f"{ADDRESSES:,} from cold, {name}", "libbacktrace", ours.cpu * 1e3,
                    theirs.cpu * 1e3, "ms", 3, 5)
        yield Ratio(f"Peak memory of that, {name}", "libbacktrace", ours.peak_mb, theirs.peak_mb,
                    "MB", 2, 4)

        ours, theirs = (self.best(command, self.all, False)
                        for command in (self.tool(), self.llvm()))
        yield Ratio(f"The same by symtool resolve, {name}", "llvm-symbolizer", ours.cpu * 1e3,
                    theirs.cpu * 1e3, "ms", 2 if name == "libjvm" else 3, 5)

        yield self.cached(self.tool())

        one, two, apart = self.figures("libsym", "threads")
        yield Ratio(f"Warm from two threads, {name}", "one thread", two, one, "ns", 1.8, 2)
        yield Ratio(f"The same from two processes, {name}", "one thread", apart, one, "ns")


def run() -> Iterator[Ratio]:
    for name in os.environ.get("SYM_BENCH_SUBJECTS", "libc,python3.11,libjvm").split(","):
        with tempfile.TemporaryDirectory() as folder:
            comparison = Comparison(subject(name), Path(folder))
            comparison.check_agreement()
            yield from comparison.ratios()
