"""Makes this folder's tapes anew, and expected.txt from the interpreters' own tracebacks. One
more, of asyncio tasks, is a seed for fuzzing.

Usage: PYTHONPATH=tests/support:tests/live/python /usr/bin/python3 tests/replay/python/record.py
"""
import gzip
import subprocess
from pathlib import Path

import harness
import pythons

HERE = Path(__file__).parent

for name, build in pythons.BUILDS.items():
    if not pythons.plain(build):
        continue
    with pythons.start("sh", "-c", 'exec "$0" -S - < "$1"', build.executable(),
                       HERE / "parked.py") as target, open(HERE / f"{name}.tape", "wb") as tape:
        pythons.wait_until_parked(target)
        subprocess.run([harness.BUILD / "tests/unit/python/replay-record",
                        harness.BUILD / "plugins/python.so", str(target.pid), str(target.pid)],
                       stdout=tape, check=True)
    if build is pythons.DEBIAN:
        (HERE / "expected.txt").write_text("\n".join(target.lines[:-1]) + "\n")

with pythons.start("sh", "-c", 'exec "$0" -S - < "$1"', harness.DEBIAN_PYTHON,
                   harness.WORKLOADS / "python" / "tasks.py") as target:
    tasks = subprocess.run([harness.BUILD / "tests/unit/python/replay-record",
                            harness.BUILD / "plugins/python.so", str(target.pid), str(target.pid)],
                           stdout=subprocess.PIPE, check=True).stdout
(harness.ROOT / "tests/fuzz/corpus/python/tasks.gz").write_bytes(gzip.compress(tasks, mtime=0))
