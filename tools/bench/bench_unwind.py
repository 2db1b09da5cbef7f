"""Unwinding one hot stack, beside libunwind and libdw."""
from __future__ import annotations

from typing import Iterator

from measure import Ratio, Share, cost, driver


def run() -> Iterator[Ratio]:
    ours, libunwind, libdw, here = map(float, cost(driver("hot-stack")).output.split())
    work = "Unwinding a hot stack from a copy"
    yield Ratio(work, "libunwind's unw_backtrace", ours, libunwind, "ns a frame", 1, 2)
    yield Ratio(work, "libdw", ours, libdw, "ns a frame", 20)
    yield Share("A warm sym_unwind_here()", "libunwind's unw_backtrace", here, libunwind,
                "ns a frame", 2)
