"""Runs the linters, the unit tests under ASan and UBSan, and the live tests, and counts them."""
from __future__ import annotations

import argparse
import re
import subprocess
import sys
import time
from collections import Counter
from xml.etree import ElementTree

from harness import BUILD, ROOT
from lint import CHECKS, complaints

SANITIZED = BUILD / "sanitized"
SANITIZER_OPTIONS = ["-Dtests=true", "-Dwerror=true", "-Db_sanitize=address,undefined",
                     "-Db_lundef=false", "-Doptimization=1", "-Dc_args=-fno-sanitize-recover=all"]
WORKERS = 3  # keeps two cores busy, since tests also wait


def report(name: str, problem: str, started: float) -> Counter[str]:
    if problem:
        print(problem)
    seconds = time.monotonic() - started
    print(f"{'FAIL' if problem else 'ok  '} {name} ({seconds:.0f} s)", flush=True)
    return Counter({"failed" if problem else "passed": 1})


def lint() -> Counter[str]:
    counts: Counter[str] = Counter()
    for check in CHECKS:
        started = time.monotonic()
        counts += report(check.__name__.replace("_", " "), check(), started)
    return counts


def unit_tests() -> Counter[str]:
    started = time.monotonic()
    problem = ""
    if not (SANITIZED / "build.ninja").exists():
        problem = complaints("meson", "setup", SANITIZED, *SANITIZER_OPTIONS)
    problem = problem or complaints("meson", "test", "-C", SANITIZED, "--print-errorlogs",
                                    "--timeout-multiplier=3")
    counts = report("unit tests under ASan and UBSan", problem, started)
    log = SANITIZED / "meson-logs" / "testlog.txt"
    if not problem:
        counts["passed"] = len(re.findall(r"^ok \d+", log.read_text(errors="replace"), re.M))
        counts["failed"] = counts["passed"] == 0
    return counts


def live_tests(full: bool) -> Counter[str]:
    results = BUILD / "live-tests.xml"
    results.unlink(missing_ok=True)
    status = subprocess.call([sys.executable, "-m", "pytest", "-q", "--durations=10",
                              f"--numprocesses={WORKERS}", "--dist=loadfile", "tests/live",
                              f"--junitxml={results}", *(["--full"] if full else [])], cwd=ROOT)
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(results).iter("testcase") if results.exists() else []:
        tags = {child.tag for child in case}
        counts["failed" if tags & {"failure", "error"} else
               "skipped" if "skipped" in tags else "passed"] += 1
    if status and not counts["failed"]:
        counts["failed"] = 1
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev test", description=__doc__)
    parser.add_argument("--full", action="store_true",
                        help="add every runtime version, the soaks and the statistical thresholds")
    parser.add_argument("--lint-only", action="store_true")
    options = parser.parse_args()
    counts = lint()
    if not options.lint_only:
        counts += unit_tests() + live_tests(options.full)
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
