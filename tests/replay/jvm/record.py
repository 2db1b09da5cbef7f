"""Makes this folder's tape anew, and expected.txt from the thread's own getStackTrace().

Usage: PYTHONPATH=tests/support:tests/replay /usr/bin/python3 tests/replay/jvm/record.py
"""
import gzip
import itertools
import re
import subprocess
from pathlib import Path

import harness
import jvms
from compact import compact

HERE = Path(__file__).parent
THREAD = "deoptimised"

with jvms.Jvm(25, "-Xbatch", "-XX:-UsePerfData", "-XX:CompileCommand=dontinline,Parked$Door::pass",
              "Parked") as target:
    tid, = (stack["tid"] for stack in harness.stacks("dump", "-p", target.pid)
            if stack["thread"] == THREAD)
    recorded = subprocess.run([harness.BUILD / "tests/unit/python/replay-record",
                               harness.BUILD / "plugins/jvm.so", str(target.pid), str(tid)],
                              stdout=subprocess.PIPE, check=True).stdout
(HERE / "25.tape.gz").write_bytes(gzip.compress(compact(recorded), mtime=0))

with open(HERE / "expected.txt", "w") as expected:
    for line in itertools.takewhile(lambda line: line.startswith("FRAME"),
                                    target.lines[target.lines.index(f"THREAD {THREAD}") + 1:]):
        _, name, file, number = line.split(" ")
        method = re.sub(r"lambda\$(\w+)\$\d+", r"\1.<lambda>", name.rpartition(".")[2])
        if file != "null":
            print(f".{method}|{file}|{max(int(number), 0)}", file=expected)
