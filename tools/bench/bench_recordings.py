"""symtool report: beside samply and perf on stack copies, and on ten times the input."""
from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Iterator

import harness
from harness import SYMTOOL, Argument
from measure import Cost, Ratio, cost

HZ = 9999
THREADS = 3  # of the workload
SAMPLES = 120_000
RUNS = 3


def record(folder: Path, name: str, call_graph: str, samples: int) -> Path:
    harness.run(harness.program("perf"), "record", "-q", "-e", "cpu-clock", "-F", HZ, "-m", 1024,
                "--call-graph", call_graph, "-o", folder / name, folder / "busy",
                1000 * samples // HZ // THREADS, env={"HOME": str(folder)})
    return folder / name


def best(folder: Path, *command: Argument, keep_output: bool = True) -> Cost:
    """A child's peak memory starts at its parent's, so the small `time` stands in between."""
    timed: list[Argument] = [harness.program("time"), "-f", "%M", "-o", folder / "peak", *command]
    least = min((cost(*timed, env={"HOME": str(folder)}, keep_output=keep_output)
                 for _ in range(RUNS)), key=lambda spent: spent.cpu)
    least.peak_mb = int((folder / "peak").read_text()) / 1024
    return least


def report(data: Path) -> Cost:
    return best(data.parent, SYMTOOL, "report", "-f", "folded", data)


def samples_in(spent: Cost) -> int:
    return sum(int(line.rsplit(" ", 1)[1]) for line in spent.output.splitlines())


def against_peers(data: Path, ours: Cost) -> Iterator[Ratio]:
    folder, work = data.parent, "perf.data with stack copies to named stacks"
    script: list[Argument] = [harness.program("perf"), "script", "-i", data]
    assert samples_in(ours) == len(harness.run(*script, "-F", "tid").stdout.split())
    assert ";main;work;descend;" in ours.output
    samply = best(folder, harness.conda("samply") / "bin" / "samply", "import", data, "--save-only",
                  "--unstable-presymbolicate", "-o", folder / "samply.json")
    yield Ratio(work, "samply import", ours.cpu, samply.cpu, "s", 2)
    yield Ratio(work, "samply import", ours.peak_mb, samply.peak_mb, "MB")
    perf = best(folder, *script, "--no-inline", keep_output=False)
    yield Ratio(work, "perf script --no-inline", ours.cpu, perf.cpu, "s", 8)


def growth(kind: str, small: Cost, large: Cost) -> Iterator[Ratio]:
    """About ten times the time is allowed, and no more memory than the new stacks need."""
    times = samples_in(large) / samples_in(small)
    assert times > 8
    work = f"{kind}, {times:.0f} times as much"
    yield Ratio(work, "the small one, scaled", large.cpu, small.cpu * times, "s", 0.85)
    yield Ratio(work, "the small one", large.peak_mb, small.peak_mb, "MB", 0.67)


def repeated(kind: str, path: Path, text: str) -> Iterator[Ratio]:
    costs = []
    copies = 1 + 20_000_000 // len(text)
    for times in copies, 10 * copies:
        with open(path, "w") as file:
            file.writelines([text] * times)
        costs.append(report(path))
    yield from growth(kind, *costs)


def run() -> Iterator[Ratio]:
    harness.need_root()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        harness.run("gcc", "-O2", "-g", "-pthread", harness.WORKLOADS / "recordings" / "busy.c",
                    "-o", folder / "busy")
        small, large = (record(folder, f"{samples}.data", "dwarf", samples)
                        for samples in (SAMPLES // 10, SAMPLES))
        small_cost, large_cost = report(small), report(large)
        yield from against_peers(large, large_cost)
        yield from growth("perf.data", small_cost, large_cost)
        large.unlink()
        yield from repeated("perf script's text", folder / "text",
                            harness.run("perf", "script", "--no-inline", "-i", small).stdout)
        yield from repeated("folded stacks", folder / "text", small_cost.output)
