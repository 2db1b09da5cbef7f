"""Makes this folder's tapes anew, expected.txt from the thread's own StackTrace, and the assembly
and PDB that are the seeds for fuzzing metadata.

Usage: PYTHONPATH=tests/support:tests/replay /usr/bin/python3 tests/replay/dotnet/record.py
"""
import gzip
import shutil
import subprocess
import tempfile
from pathlib import Path

import dotnets
import harness
from compact import compact

HERE = Path(__file__).parent
SEEDS = harness.ROOT / "tests" / "fuzz" / "corpus" / "dotnet-metadata"

# A tape holds no files, so the PDB is inside the assembly.
assembly = dotnets.build("Parked", "-debug:embedded")
shutil.copy(assembly, SEEDS / "assembly")
shutil.copy(dotnets.build("Parked").with_suffix(".pdb"), SEEDS / "pdb")

for version in "8", "10":
    # The runtime's memory holds its paths, which should not be this user's.
    with tempfile.TemporaryDirectory() as folder:
        dotnets.link_tree(dotnets.root("runtime", version), Path(folder))
        dotnets.link_tree(assembly.parent, Path(folder))
        with dotnets.launch(f"{folder}/dotnet", f"{folder}/Parked.dll") as target:
            target.send("parked")
            target.expect("END")
            tid, = (stack["tid"] for stack in harness.stacks("dump", "-p", target.pid)
                    if stack.get("thread") == "parked")
            recorded = subprocess.run([harness.BUILD / "tests/unit/python/replay-record",
                                       harness.BUILD / "plugins/dotnet.so", str(target.pid),
                                       str(tid)], stdout=subprocess.PIPE, check=True).stdout
    (HERE / f"{version}.tape.gz").write_bytes(gzip.compress(compact(recorded), mtime=0))

lines = [line.split()[1] for line in target.lines if line.startswith("FRAME")]
(HERE / "expected.txt").write_text("".join(f"Parked.cs|{line}\n" for line in lines if line != "0"))
