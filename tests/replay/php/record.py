"""Makes this folder's tapes anew, and each one's expected frames from PHP's own backtrace.

Usage: PYTHONPATH=tests/support:tests/replay /usr/bin/python3 tests/replay/php/record.py
"""
import gzip
import shutil
import subprocess
import tempfile
from pathlib import Path

import harness
import phps
from compact import ENTRY, compact

HERE = Path(__file__).parent
MODULE_BYTES = 6


def without_bulk(tape: bytes) -> bytes:
    """Of PHP's own file, keeps only the version's text and the beginnings of functions."""
    kept, at = b"", 0
    while at < len(tape):
        kind, name_length, module, key, length = ENTRY.unpack_from(tape, at)
        entry = tape[at:at + ENTRY.size + name_length + length]
        at += len(entry)
        if kind == MODULE_BYTES and length > 64:
            data, bare = entry[ENTRY.size:], bytearray(length)
            header = data.find(b"X-Powered-By: PHP/")
            start = max(header, 0)
            if header < 0 and length <= 16 << 10:
                continue
            bare[start:start + 32] = data[start:start + 32]
            entry = entry[:ENTRY.size] + bare
        kept += entry
    return kept


for version in phps.VERSIONS:
    tier = "plain" if version == "7.4" else "function"
    scene = "3" if version < "8.1" else "fiber"
    # The process's memory holds its scripts' paths, which should not be this user's.
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(phps.SOURCES, folder, dirs_exist_ok=True)
        with phps.park(version, tier, scene, Path(folder)) as target:
            recorded = subprocess.run([harness.BUILD / "tests/unit/python/replay-record",
                                       harness.BUILD / "plugins/php.so", str(target.pid),
                                       str(target.pid)], stdout=subprocess.PIPE, check=True).stdout
    tape = compact(without_bulk(recorded))
    (HERE / f"{version}.tape.gz").write_bytes(gzip.compress(tape, mtime=0))
    (HERE / f"{version}.txt").write_text("".join(
        f"frame {name}|{file or ''}|{line or 0}\n" for name, file, line in phps.backtrace(target)))
