"""symtool report: beside samply and perf on stack copies, and on ten times the input."""
from __future__ import annotations

import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import Iterator

import harness
from harness import SYMTOOL, Argument
from measure import Cost, Ratio, cost
from subjects import functions_of

HZ = 9999
THREADS = 3  # of the workload
SAMPLES = 120_000
RUNS = 3
LEAST_AGREEMENT = 0.99


def record(folder: Path, name: str, call_graph: str, samples: int) -> Path:
    harness.run(harness.program("perf"), "record", "-q", "-e", "cpu-clock", "-F", HZ, "-m", 1024,
                "--call-graph", call_graph, "-o", folder / name, folder / "busy",
                1000 * samples // HZ // THREADS, env={"HOME": str(folder)})
    return folder / name


def best(folder: Path, *command: Argument, keep_output: bool = True) -> Cost:
    return min((cost(*command, env={"HOME": str(folder)}, keep_output=keep_output)
                for _ in range(RUNS)), key=lambda spent: spent.cpu)


def report(data: Path) -> Cost:
    return best(data.parent, SYMTOOL, "report", "-f", "folded", data)


def samples_in(spent: Cost) -> int:
    return sum(int(line.rsplit(" ", 1)[1]) for line in spent.output.splitlines())


def check_against_perf(program: Path, script: list[Argument], ours: Cost) -> None:
    """Each stack's path through the workload's own functions."""
    own = {function.name for function in functions_of(program)}
    # perf unwinds through the vDSO by the copy that perf record left under HOME.
    printed = harness.run(*script, "-F", "ip,sym", env={"HOME": str(program.parent)}).stdout
    theirs = Counter(tuple(name for name in reversed(block.split()) if name in own)
                     for block in printed.split("\n\n")[:-1])
    assert samples_in(ours) == theirs.total()
    paths: Counter[tuple[str, ...]] = Counter()
    for line in ours.output.splitlines():
        stack, _, count = line.rpartition(" ")
        paths[tuple(name for name in stack.split(";")[1:] if name in own)] += int(count)
    share = (paths & theirs).total() / theirs.total()
    assert ";main;work;descend;" in ours.output and share >= LEAST_AGREEMENT, (
        f"{share:.2%} of the stacks agree with perf's. Most often, only symtool has "
        f"{(paths - theirs).most_common(1)}, and only perf {(theirs - paths).most_common(1)}")


def perf_script(data: Path) -> list[Argument]:
    return [harness.program("perf"), "script", "--no-inline", "-i", data]


def against_peers(work: str, data: Path, ours: Cost, beside_samply: tuple[float, float],
                  beside_perf: tuple[float, float]) -> Iterator[Ratio]:
    """The pairs are what a ratio must reach, and its goal."""
    folder = data.parent
    samply = best(folder, harness.conda("samply") / "bin" / "samply", "import", data, "--save-only",
                  "--unstable-presymbolicate", "-o", folder / "samply.json")
    threads = json.loads((folder / "samply.json").read_text())["threads"]
    imported = sum(thread["samples"]["length"] for thread in threads)
    assert imported >= LEAST_AGREEMENT * samples_in(ours), f"samply has only {imported} samples"
    yield Ratio(work, "samply import", ours.cpu, samply.cpu, "s", *beside_samply)
    yield Ratio("Peak memory of that", "samply import", ours.peak_mb, samply.peak_mb, "MB")
    perf = best(folder, *perf_script(data), keep_output=False)
    yield Ratio(work, "perf script --no-inline", ours.cpu, perf.cpu, "s", *beside_perf)


def growth(kind: str, small: Cost, large: Cost) -> Iterator[Ratio]:
    """About ten times the time is allowed, and no more memory than the new stacks need."""
    times = samples_in(large) / samples_in(small)
    assert times > 8
    work = f"{kind}, {times:.0f} times the input"
    yield Ratio(work, "the small one, scaled", large.cpu, small.cpu * times, "s", 0.85)
    yield Ratio("Peak memory of that", "the small one", large.peak_mb, small.peak_mb, "MB", 0.67)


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
        check_against_perf(folder / "busy", perf_script(large), large_cost)
        yield from against_peers("perf.data with stack copies to named stacks", large, large_cost,
                                 (3, 6), (12, 25))
        yield from growth("Samples in perf.data", small_cost, large_cost)
        large.unlink()
        yield from repeated("perf script's text", folder / "text",
                            harness.run("perf", "script", "--no-inline", "-i", small).stdout)
        yield from repeated("Folded stacks", folder / "text", small_cost.output)
