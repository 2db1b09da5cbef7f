"""Runs every target on its seeds, on seeded changes of them, and on what fuzzing has found.

Usage: replay.py BUILD [NAME...]. It prints TAP, for `meson test`.
"""
from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

import seeds

MUTATIONS = 30  # for each target


def main(build: Path, names: list[str]) -> None:
    targets = seeds.targets(build)
    names = names or list(targets)
    print(f"1..{len(names)}")
    with tempfile.TemporaryDirectory() as folder:
        seeds.prepare(build, Path(folder))
        for number, name in enumerate(names, 1):
            files = sorted(Path(folder, "seeds", name).glob("*"))
            done = subprocess.run([targets[name], f"--target={name}", f"--root={folder}/root",
                                   f"--mutations={MUTATIONS // max(len(files), 1)}", *files],
                                  stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                                  errors="replace")
            passed = files and not done.returncode
            print(f"{'ok' if passed else 'not ok'} {number} - {name}", flush=True)
            if not passed:
                print(done.stderr[-8000:] if files else f"{name} has no seeds", file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
