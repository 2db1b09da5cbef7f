"""The Rubies that are tested, and their workloads."""
from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Iterator

import debians
import harness

SOURCES = harness.WORKLOADS / "ruby"
# Each build, and each with its JIT. conda-forge's 3.2 and Debian 13's 3.3 have none.
BUILDS = ["debian", "debian --yjit", "3.2", "3.3", "3.3 --yjit", "3.4", "3.4 --yjit", "4.0",
          "4.0 --yjit", "debian-13"]


def _from_debian_13(folder: Path) -> None:
    """A stripped 3.3, which exports less than 3.1, and a script that runs it where it lies."""
    root = folder / "root"
    with debians.Archive("trixie") as archive:
        archive.unpack(root, "ruby3.3")
        archive.unpack(root, "ruby3.3-dev", dependencies=False)
    loader = next(root.glob("usr/lib/*-linux-gnu/ld-linux*"))
    harness.run(harness.program("patchelf"), "--set-interpreter", loader, "--force-rpath",
                "--set-rpath", loader.parent, root / "usr/bin/ruby3.3")
    libraries = [root / "usr/lib/ruby/vendor_ruby", root / "usr/lib/ruby/3.3.0",
                 loader.parent / "ruby/3.3.0"]
    (folder / "ruby").write_text(f"#!/bin/sh\nRUBYLIB='{':'.join(map(str, libraries))}' "
                                 f"exec '{root}/usr/bin/ruby3.3' \"$@\"\n")
    (folder / "ruby").chmod(0o755)


def program(build: str) -> Path:
    version = build.split()[0]
    if version == "debian-13":
        return harness.cached("ruby-debian-13", _from_debian_13) / "ruby"
    if version != "debian":
        return harness.conda(f"ruby={version}") / "bin" / "ruby"
    harness.need(Path("/usr/bin/ruby").exists(), "needs ruby")
    return Path("/usr/bin/ruby")


def launch(build: str, script: str, *arguments: harness.Argument, **options: Any) -> harness.Target:
    """The script's path is relative, so that it is the same on every machine."""
    options.setdefault("cwd", SOURCES)
    return harness.Target(program(build), *build.split()[1:], script, *arguments, **options)


def backtraces(parked: harness.Target) -> dict[str, list[list[Any]]]:
    """By thread: the label, path and line of each frame, as Ruby gives them."""
    return dict(json.loads(parked.ready.removeprefix("READY ")))


def ruby_frames(stack: harness.Stack) -> list[dict[str, Any]]:
    return [frame for frame in stack["frames"] if frame.get("language") == "ruby"]


def is_complete(stack: harness.Stack) -> bool:
    names = harness.functions(stack, "ruby")
    return bool(names) and all(names) and not harness.gaps(stack)


def impossible_calls(stack: harness.Stack) -> Iterator[str]:
    """By the comments of calls.rb. Each block there calls one method."""
    lines = (SOURCES / "calls.rb").read_text().split("\n")
    blocks = {"block in Left#guarded": ("Array#each_index", "Left#other"),
              "block in Left#escape": ("Kernel#catch", "Left#deeper"),
              "block in Right.top": ("Right.yielding", "Right.leaf")}
    frames = [frame for frame in stack["frames"]
              if frame["kind"] == "gap" or frame["language"] == "ruby"]
    for callee, caller in zip(frames, frames[1:]):
        inner, outer = callee.get("function"), caller.get("function")
        if not inner or not outer:
            continue
        if inner in blocks:
            possible = outer == blocks[inner][0]
        elif outer in blocks:
            possible = inner == blocks[outer][1]
        elif outer == "<main>":
            possible = inner == "Object#spin"
        elif caller.get("file") == "calls.rb":
            possible = inner in lines[caller["line"] - 1].partition(" # ")[2].split()
        else:  # throw makes no exception here, and nothing else calls on
            possible = False
        if not possible:
            yield f"{outer}:{caller.get('line')} calls {inner}"
