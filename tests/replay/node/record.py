"""Makes this folder's tapes anew, and each one's expected frames from V8's own stack trace.

Usage: PYTHONPATH=tests/support:tests/replay /usr/bin/python3 tests/replay/node/record.py
"""
import gzip
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import harness
import nodes
from compact import compact

HERE = Path(__file__).parent


def without_library(tape):
    """Of the text of Node's own modules, only the line breaks are needed."""
    return re.sub(rb"(?<![ -~\n])[ -~\n]{8192,}",
                  lambda text: re.sub(rb"[^\n]", b" ", text[0]), tape)


for version in nodes.VERSIONS:
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        script = shutil.copy(nodes.SOURCES / "parked.js", folder)
        with nodes.Parked(nodes.binary(version), "--allow-natives-syntax", script) as target:
            tape = subprocess.run([harness.BUILD / "tests/unit/python/replay-record",
                                   harness.BUILD / "plugins/node.so", str(target.pid),
                                   str(target.pid)], stdout=subprocess.PIPE, check=True).stdout
    tape = without_library(compact(tape))
    (HERE / f"{version}.tape.gz").write_bytes(gzip.compress(tape, mtime=0))
    (HERE / f"{version}.txt").write_text("".join(f"{name or '<anonymous>'}|{file}|{line}\n"
                                                 for file, line, name in target.trace))
