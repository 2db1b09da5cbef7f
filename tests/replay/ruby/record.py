"""Makes this folder's tapes anew, each with the places in its thread's own backtrace.

Usage: PYTHONPATH=tests/support:tests/replay /usr/bin/python3 tests/replay/ruby/record.py
"""
import gzip
import subprocess
from pathlib import Path

import harness
import rubies
from compact import compact

HERE = Path(__file__).parent
THREAD = "every kind of frame, größer"

for build in "debian --yjit", "3.2", "3.3", "3.4 --yjit", "4.0 --yjit":
    version = build.split()[0]
    build += " --yjit-call-threshold=1" * ("jit" in build)
    with rubies.launch(build, "parked.rb") as target:
        tid, = (stack["tid"] for stack in harness.stacks("dump", "-p", target.pid)
                if stack.get("thread") == THREAD)
        tape = subprocess.run([harness.BUILD / "tests/unit/python/replay-record",
                               harness.BUILD / "plugins/ruby.so", str(target.pid), str(tid)],
                              stdout=subprocess.PIPE, check=True).stdout
    (HERE / f"{version}.tape.gz").write_bytes(gzip.compress(compact(tape), mtime=0))

# Ruby's own methods, which are in C or not by the version, have their callers' places.
(HERE / "expected.txt").write_text("".join(
    f"frame {label}|{path}|{line}\n" for label, path, line in rubies.backtraces(target)[THREAD]
    if not label.startswith(("Kernel#", "Array#", "Hash#"))))
