"""Measures libsym beside its peers: run.py [NAME...] runs bench_NAME.py, or all of them.

measure.py says how to add one. The exit status is 1 if a ratio falls short or can't be measured.
"""
from __future__ import annotations

import importlib
import os
import platform
import re
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "tests" / "support"))

from harness import Missing  # noqa: E402
from measure import Ratio, figure  # noqa: E402


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else platform.machine()}), "
            f"Linux {platform.release()}")


def verdict(ratio: Ratio) -> str:
    if ratio.missed:
        return "**missed**"
    if ratio.goal is not None and ratio.reaches(ratio.goal):
        return "goal"
    return "" if ratio.must is None else "holds"


def print_table(ratios: list[Ratio]) -> None:
    """Markdown, lined up for a terminal."""
    rows = [["Work", "Beside", "libsym", "The other", "Ratio", "Must reach", "Goal", "Result"]]
    rows += [[ratio.work, ratio.peer,
              *(f"{figure(spent)} {ratio.unit}".strip() for spent in (ratio.ours, ratio.theirs)),
              *("" if value is None else ratio.spell(value)
                for value in (ratio.value, ratio.must, ratio.goal)),
              verdict(ratio)] for ratio in ratios]
    widths = [max(map(len, column)) for column in zip(*rows)]
    is_number = [2 <= index < 7 for index in range(len(widths))]
    rows.insert(1, [(":" if number else "").rjust(width, "-")
                    for width, number in zip(widths, is_number)])
    for row in rows:
        print("|", " | ".join(cell.rjust(width) if number else cell.ljust(width)
                              for cell, width, number in zip(row, widths, is_number)), "|")


def main(names: list[str]) -> int:
    known = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    if unknown := [name for name in names if name not in known]:
        print(f"no benchmark {unknown[0]!r}: choose from {', '.join(known)}", file=sys.stderr)
        return 2
    os.environ["SYMTOOL_NO_CACHE"] = "1"  # a row that is about the cache turns it on
    ratios: list[Ratio] = []
    problems = []
    began, load = time.monotonic(), os.getloadavg()[0]
    for name in names or known:
        try:
            for ratio in importlib.import_module(f"bench_{name}").run():
                print(f"{name}: {ratio.work}: {ratio.spell(ratio.value)}", file=sys.stderr)
                ratios.append(ratio)
        except (Missing, AssertionError) as problem:
            problems.append(f"{name} was not completed: {problem}")
    print_table(ratios)
    print("\nA ratio in × is the other's cost over libsym's, so more is better. One in % is "
          "libsym's over the other's.")
    print(f"{describe_machine()}. The load was {load:.1f} at the start, and the run took "
          f"{(time.monotonic() - began) / 60:.1f} minutes.")
    for line in problems:
        print(line)
    return 1 if problems or any(ratio.missed for ratio in ratios) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
