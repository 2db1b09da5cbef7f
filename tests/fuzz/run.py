"""Runs libFuzzer on each target, and keeps the inputs that reach new code for the next run."""
from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import seeds

# No limit is in wall time: the driver counts CPU time.
FLAGS = ["-timeout=0", "-report_slow_units=1000000", "-close_fd_mask=3", "-print_final_stats=1",
         "-rss_limit_mb=2048", "-reload=0"]
SHORTEST_LIMIT = 4096
# Splicing two tapes would change what no target can.
UNSPLICED = {"python", "jvm", "dotnet", "ruby", "php", "node", "lua"}


def fuzz(name: str, program: Path, work: Path, seconds: int, coverage: bool) -> bool:
    """Prints a line of figures, and adds it to WORK/totals.txt. False after a find."""
    given, corpus, finds = work / "seeds" / name, work / "corpus" / name, work / "finds"
    log = work / "logs" / f"{name}.txt"
    for folder in corpus, finds, log.parent:
        folder.mkdir(parents=True, exist_ok=True)
    limit = max(SHORTEST_LIMIT, *(path.stat().st_size + 512 for path in given.iterdir()))
    with open(log, "w") as messages:
        child = subprocess.Popen(
            [program, f"--target={name}", f"--root={work / 'root'}", f"--seconds={seconds}",
             *FLAGS, f"-max_len={limit}", f"-artifact_prefix={finds}/{name}-",
             f"-cross_over={name not in UNSPLICED:d}", f"-print_coverage={coverage:d}",
             corpus, given], stdin=subprocess.DEVNULL, stdout=messages, stderr=messages)
        _, status, usage = os.wait4(child.pid, 0)
    text = log.read_text(errors="replace")

    def last(pattern: str) -> str:
        return str(["?", *re.findall(pattern, text)][-1])

    line = (f"{name:16} {usage.ru_utime + usage.ru_stime:5.0f} CPU s "
            f"{last(r'number_of_executed_units: (.*)'):>9} runs {last(r' cov: ([0-9]+)'):>6} edges")
    if status:
        line += f"  FOUND {last(r'Test unit written to (.*)')}"
        log.rename(finds / f"{Path(last(r'Test unit written to (.*)')).name}.txt")
    print(line, flush=True)
    with open(work / "totals.txt", "a") as totals:
        print(line, file=totals)
    return not status


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is every target")
    parser.add_argument("--seconds", type=int, default=300, help="of CPU time for each target")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="targets at a time")
    parser.add_argument("--coverage", action="store_true",
                        help="list in each log the functions that were and were not reached")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, help="the folder for inputs, finds and logs")
    options = parser.parse_args()
    build = options.build.resolve()
    work = (options.work or build / "work").resolve()
    targets = seeds.targets(build)
    if unknown := set(options.names) - set(targets):
        parser.error(f"no target is called {min(unknown)}; there are {', '.join(targets)}")
    seeds.prepare(build, work)
    print(f"inputs, finds and logs are in {work}", flush=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        return not all(list(pool.map(
            lambda name: fuzz(name, targets[name], work, options.seconds, options.coverage),
            options.names or targets)))


if __name__ == "__main__":
    sys.exit(main())
