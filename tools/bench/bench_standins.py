"""`perf report --sort srcline` on HotSpot's compilers, with symtool and with GNU addr2line."""
from __future__ import annotations

import os
import re
import tempfile
from pathlib import Path
from typing import Iterator

import harness
from harness import SYMTOOL, Argument, need_root, program
from measure import Ratio, cost
from subjects import build_id, subject


def shares(report: str) -> dict[str, float]:
    """By line number alone, since GNU 2.40 may name the wrong file in DWARF 5."""
    found: dict[str, float] = {}
    for share, line in re.findall(r"(?m)^ +([\d.]+)% +\S*:(\d+)", report):
        found[line] = found.get(line, 0) + float(share)
    return found


def run() -> Iterator[Ratio]:
    need_root()
    jvm = subject("libjvm")
    with tempfile.TemporaryDirectory() as name:
        folder, digits = Path(name), build_id(jvm.binary)
        cached = folder / ".build-id" / digits[:2] / digits[2:]
        cached.mkdir(parents=True)
        (cached / "debug").symlink_to(jvm.debug_file)
        (folder / "addr2line").symlink_to(SYMTOOL)
        # Started by its path, perf would put its own folder, and so GNU's program, first on PATH.
        perf: list[Argument] = [Path(program("perf")).name, "--buildid-dir", folder]
        harness.run(*perf, "record", "-qN", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "999",
                    "-o", folder / "perf.data", jvm.binary.parents[2] / "bin/java", "-Xcomp",
                    "-version")
        report = [*perf, "report", "-i", folder / "perf.data", "--stdio", "--dsos", "libjvm.so",
                  "--sort", "srcline"]
        ours = cost(*report, env={"PATH": f"{folder}:{os.environ['PATH']}"})
        theirs = cost(*report)
    found, truth = shares(ours.output), shares(theirs.output)
    common = sum(min(share, truth.get(line, 0)) for line, share in found.items())
    assert len(found) > 100 and common >= 0.95 * sum(truth.values()), (len(found), common)
    yield Ratio("perf report --sort srcline, libjvm", "GNU addr2line", ours.cpu, theirs.cpu, "s", 5)
