"""The README and the pages of docs/, taken apart."""
from __future__ import annotations

import functools
import re
from pathlib import Path

from harness import ROOT, symtool

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")])
FENCE = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")
RUNS_SYMTOOL = re.compile(r"(?:^|\| *|&& *|sudo )symtool ")


def name(page: Path) -> str:
    return str(page.relative_to(ROOT))


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text())


def code_spans(page: Path) -> list[str]:
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def command_lines(page: Path, kinds: tuple[str, ...] = ("sh", "console")) -> list[str]:
    """With continuations joined, and without a transcript's output."""
    lines = []
    for kind, block in FENCE.findall(page.read_text()):
        joined = re.sub(r"(?:\\|(?<=\|))\n\s*", " ", block)
        if kind in kinds:
            prompt = r"\$ " if kind == "console" else ""
            lines += re.findall(rf"(?m)^ *{prompt}(\S.*)", joined)
    return [re.sub(r"\s+# .*", "", line) for line in lines if not line.startswith("#")]


@functools.cache
def options() -> dict[str, set[str]]:
    """Each command's options in both spellings, from its help."""
    found = {}
    for command in re.findall(r"(?m)^  ([\w-]+)  ", symtool("--help").stdout):
        rows = re.findall(r"(?m)^  (?:(-\w),|   ) (--[\w-]+)", symtool(command, "--help").stdout)
        found[command] = {spelling for row in rows for spelling in row if spelling}
        assert "--help" in found[command]
    assert {"record", "resolve"} <= set(found)
    return found
