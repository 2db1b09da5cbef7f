"""How cost grows with ten times the addresses, processes and perf-map lines."""
from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Callable, Iterator

from harness import SYMTOOL
from measure import Ratio, cost, driver
from subjects import address_lines, subject

ABOUT_LINEAR = 0.8
LOAD_BIAS = 0x7f0000000000


def tenfold(work: str, size: int, seconds: Callable[[int], float]) -> Ratio:
    small, large = (min(seconds(count) for _ in range(3)) for count in (size, 10 * size))
    return Ratio(f"{10 * size:,} {work}", f"10 times {size:,}", large * 1e3, small * 1e4, "ms",
                 ABOUT_LINEAR)


def processes(count: int) -> list[float]:
    """Seconds, modules and units."""
    return list(map(float, cost(driver("processes"), count).output.split()))


def run() -> Iterator[Ratio]:
    libc = subject("libc")
    with tempfile.TemporaryDirectory() as name:
        given, perf_map, maps = (Path(name) / file for file in ("addresses", "perf.map", "maps"))

        def addresses(count: int) -> float:
            given.write_text(address_lines(libc.addresses(count)))
            return cost(SYMTOOL, "resolve", "-e", libc.binary, stdin=given, keep_output=False).cpu

        def log_frames(count: int) -> float:
            """Backtraces of twenty frames, as the sanitizers print them."""
            given.write_text("".join(
                ("" if i % 20 else "ERROR: another crash\n")
                + f"    #{i % 20} {address + LOAD_BIAS:#x} ({libc.binary}+{address:#x})\n"
                for i, address in enumerate(libc.addresses(count))))
            done = cost(SYMTOOL, "resolve", given)
            assert done.output.count(" at ") >= 0.99 * count, done.output[:2000]
            return done.cpu

        def map_lines(count: int) -> float:
            """Every address is used five times, in a scattered order."""
            slots = count // 5
            perf_map.write_text("".join(f"{0x10000 + i * 7919 % slots * 64:x} 40 f{i}\n"
                                        for i in range(count)))
            maps.write_text("10000-7f000000 rwxp 00000000 00:00 0\n")
            given.write_text("0x10000\n")
            done = cost(SYMTOOL, "resolve", "--maps", maps, "--perf-map", perf_map, stdin=given)
            assert f"f{4 * slots}" in done.output.split(), done.output
            return done.cpu

        yield tenfold("addresses", 100_000, addresses)
        yield tenfold("frames in a crash log", 50_000, log_frames)
        yield tenfold("perf-map lines", 500_000, map_lines)
    yield tenfold("processes", 200, lambda count: processes(count)[0])
    one, many = processes(1), processes(200)
    yield Ratio("Modules opened for 200 processes", "one process", many[1], one[1], "", 1)
    yield Ratio("Units of libc indexed for them", "one process", many[2], one[2], "", 1)
