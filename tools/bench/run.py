"""Measures libsym beside its peers: run.py [NAME...] runs bench_NAME.py, or all of them.

measure.py says how to add one. The exit status is 1 if a ratio falls short or can't be measured.
"""
from __future__ import annotations

import importlib
import os
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "tests" / "support"))

from harness import Missing  # noqa: E402
from measure import Ratio  # noqa: E402


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_table(ratios: list[Ratio]) -> None:
    rows = [["Work", "Peer", "libsym", "Peer's", "Ratio", "Must reach", ""]]
    rows += [[ratio.work, ratio.peer, f"{figure(ratio.ours)} {ratio.unit}",
              f"{figure(ratio.theirs)} {ratio.unit}", figure(ratio.value),
              "" if ratio.must is None else figure(ratio.must),
              "MISSED" if ratio.missed else ""] for ratio in ratios]
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  ".join(cell.ljust(width) if index < 2 else cell.rjust(width)
                        for index, (cell, width) in enumerate(zip(row, widths))).rstrip())


def main(names: list[str]) -> int:
    known = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    if unknown := [name for name in names if name not in known]:
        print(f"no benchmark {unknown[0]!r}: choose from {', '.join(known)}", file=sys.stderr)
        return 2
    os.environ["SYMTOOL_NO_CACHE"] = "1"  # a row that is about the cache turns it on
    ratios: list[Ratio] = []
    problems = []
    for name in names or known:
        try:
            for ratio in importlib.import_module(f"bench_{name}").run():
                print(f"{name}: {ratio.work}: {figure(ratio.value)}", file=sys.stderr)
                ratios.append(ratio)
        except (Missing, AssertionError) as problem:
            problems.append(f"{name} was not completed: {problem}")
    print_table(ratios)
    for line in problems:
        print(line)
    return 1 if problems or any(ratio.missed for ratio in ratios) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
