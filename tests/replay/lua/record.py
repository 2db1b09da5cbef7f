"""Makes this folder's tapes anew. They are the seeds for fuzzing the example plugin.

Usage: PYTHONPATH=tests/support:tests/replay /usr/bin/python3 tests/replay/lua/record.py
"""
import gzip
import subprocess
import tempfile
from pathlib import Path

import harness
from compact import compact

HERE = Path(__file__).parent
WORKLOADS = harness.WORKLOADS / "lua"

with tempfile.TemporaryDirectory() as folder:
    harness.run("cc", "-shared", "-fPIC", "-O2", WORKLOADS / "bridge.c", "-o",
                f"{folder}/bridge.so")
    for scene in "coroutines", "metamethod", "resumed":
        with harness.Target("lua5.4", "scenes.lua", scene, "park", cwd=WORKLOADS,
                            env={"LUA_CPATH": f"{folder}/?.so"}) as target:
            call = Path(f"/proc/{target.pid}/syscall")
            harness.wait_until(lambda: call.read_text().split()[1:2] == ["0x0"],
                               "the target to read its input")
            tape = subprocess.run([harness.BUILD / "tests/unit/python/replay-record",
                                   harness.BUILD / "examples/lua.so", str(target.pid),
                                   str(target.pid)], stdout=subprocess.PIPE, check=True).stdout
        (HERE / f"{scene}.tape.gz").write_bytes(gzip.compress(compact(tape), mtime=0))
