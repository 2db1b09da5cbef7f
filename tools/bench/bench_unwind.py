"""Unwinding one hot stack, beside libunwind and libdw."""
from __future__ import annotations

from typing import Iterator

from measure import Ratio, cost, driver


def run() -> Iterator[Ratio]:
    ours, libunwind, libdw = map(float, cost(driver("hot-stack")).output.split())
    work = "Unwinding a hot stack from a copy"
    yield Ratio(work, "libunwind's unw_backtrace", ours, libunwind, "ns a frame", 1, 2)
    yield Ratio(work, "libdw", ours, libdw, "ns a frame", 20)
