"""The calls that the Java workloads make, to check sampled stacks against."""
from __future__ import annotations

import re
from typing import Optional

import jvms
from harness import Stack
from jvms import names

KNOWN_STACK = {
    "main": "run", "run": "level1", "level1": "level2", "level2": "level3", "level3": "round",
    "round": "hotOuter dispatch copy compress", "hotOuter": "inlineMid", "inlineMid": "inlineLeaf",
    "dispatch": "A.apply B.apply C.apply D.apply",
}
KNOWN_STACK_LIBRARY = {"level3": "System.nanoTime Thread.yield", "copy": "System.arraycopy",
                       "compress": "Deflater.reset Deflater.setInput Deflater.finish "
                                   "Deflater.deflate"}
SCENES = {
    "main": "jni adapters catcher allocates osr", "jni": "down", "down": "up", "up": "down spin",
    "adapters": "ping", "ping": "pong", "pong": "ping", "catcher": "middle", "middle": "thrower",
    "allocates": "link",
}


def edges(owner: str, own: dict[str, str],
          library: Optional[dict[str, str]] = None) -> set[tuple[str, str]]:
    return ({(f"{owner}.{caller}", f"{owner}.{callee}")
             for caller, callees in own.items() for callee in callees.split()} |
            {(f"{owner}.{caller}", callee)
             for caller, callees in (library or {}).items() for callee in callees.split()})


def calls(stack: Stack) -> list[tuple[Stack, Stack]]:
    """Each (caller, callee), but for those across a gap."""
    frames = [frame for frame in stack["frames"]
              if frame["kind"] == "gap" or frame in jvms.methods(stack)]
    return [(caller, callee) for callee, caller in zip(frames, frames[1:])
            if "gap" not in (caller["kind"], callee["kind"])]


def check_calls(found: list[Stack], owner: str, allowed: set[tuple[str, str]]) -> None:
    """The workload calls only what its source does, from a line that names the callee, and only it
    calls its own methods. The VM may load a class at any call."""
    source = (jvms.SOURCES / f"{owner}.java").read_text().split("\n")
    for stack in found:
        assert all(names(stack)), stack
        for caller, callee in calls(stack):
            pair = caller["function"], callee["function"]
            if not any(name.startswith(owner + ".") for name in pair):
                continue
            if re.search(r"loadClass|findNative|checkPackageAccess", pair[1]):
                continue
            assert pair in allowed, stack
            assert caller["file"] == f"{owner}.java"
            if "line" in caller and "guessed" not in callee.get("flags", ()):
                assert pair[1].split(".")[-1] + "(" in source[caller["line"] - 1], stack
