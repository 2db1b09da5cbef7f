"""Makes this folder's tape anew, and expected.txt from the thread's own getStackTrace().

Usage: PYTHONPATH=tests/support /usr/bin/python3 tests/replay/jvm/record.py
"""
import gzip
import itertools
import re
import struct
import subprocess
from pathlib import Path

import harness
import jvms

HERE = Path(__file__).parent
THREAD = "deoptimised"
ENTRY = struct.Struct("<HHIQQ")
MEMORY = 5
MAX_HOLE = 48


def compact(tape):
    """Joins the many small reads into spans, the longest first, since the replay searches them."""
    others, reads, at = b"", [], 0
    while at < len(tape):
        kind, name_length, _, key, length = ENTRY.unpack_from(tape, at)
        end = at + ENTRY.size + name_length + length
        if kind == MEMORY:
            reads.append((key, tape[end - length:end]))
        else:
            others += tape[at:end]
        at = end
    spans = []
    for address, data in sorted(reads):
        if not spans or address > spans[-1][0] + len(spans[-1][1]) + MAX_HOLE:
            spans.append((address, bytearray()))
        start, span = spans[-1]
        span.extend(bytes(max(0, address - start - len(span))))
        span[address - start:address - start + len(data)] = data
    spans.sort(key=lambda span: -len(span[1]))
    return others + b"".join(ENTRY.pack(MEMORY, 0, 0, start, len(span)) + span
                             for start, span in spans)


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
