"""The checks that are too slow for CI. They need root. Those that make a system of Debian 12
or a tarball check the last commit, and the others take the working tree and its build."""
from __future__ import annotations

import argparse
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Callable

import arm64_stacks
import containers
import cpus
import debs
import distributions
import old_kernel
import probes
import readme
import sources
import static
import unit

Check = Callable[[Path], str]  # gets an empty folder, and returns what is worth saying
ALL: list[Check] = [sources.dist, sources.no_tools, sources.subproject, debs.debs, debs.user,
                    old_kernel.linux_5_10, old_kernel.linux_6_1, old_kernel.linux_6_12,
                    probes.events_5_10, probes.events_6_1,
                    arm64_stacks.arm64, cpus.hotplug, cpus.throttling, unit.unit,
                    static.static, static.static_tests, static.static_arm64,
                    containers.runc, containers.deploy, distributions.debian_13, distributions.musl,
                    readme.demo, readme.test_tools, readme.test]
CHECKS = {check.__name__.replace("_", "-"): check for check in ALL}


def passes(name: str) -> bool:
    print(f"==> {name}: {CHECKS[name].__doc__}", flush=True)
    started, passed, remark = time.monotonic(), True, ""
    with tempfile.TemporaryDirectory(prefix="libsym-release-") as work:
        try:
            remark = CHECKS[name](Path(work))
        except Exception:
            traceback.print_exc()
            passed = False
    print(f"{'ok  ' if passed else 'FAIL'} {name} ({time.monotonic() - started:.0f} s) {remark}",
          flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tools/dev release-check", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(f"  {name:14}{check.__doc__}" for name, check in CHECKS.items()))
    parser.add_argument("names", metavar="NAME", nargs="*", help="these checks; all by default")
    names = parser.parse_args().names or list(CHECKS)
    for name in names:
        if name not in CHECKS:
            parser.error(f"there is no check '{name}'; there are {', '.join(CHECKS)}")
    failed = [name for name in names if not passes(name)]
    print(f"{len(names) - len(failed)} passed, {len(failed)} failed", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
