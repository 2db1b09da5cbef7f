"""The versions of Node that are tested, and what their tests share."""
from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import debians
import harness

SOURCES = harness.WORKLOADS / "node"
VERSIONS = (18, 20, 22, 24, 26)
Frame = dict[str, Any]


def binary(version: int | None = None) -> str:
    """The system's Node, or one from conda-forge."""
    if version is None:
        return harness.program("node")
    return str(harness.conda(f"nodejs={version}") / "bin" / "node")


def debians_own(suite: str) -> list[harness.Argument]:
    """A command for Debian's Node, whose libnode is stripped. It needs its own root for the modules
    that Debian keeps outside it, and finds SOURCES at their usual path there."""
    def unpack(root: Path) -> None:
        with debians.Archive(suite) as archive:
            archive.unpack(root, "nodejs")
        debians.link_into_usr(root)

    harness.need_root()
    script = """root=$1; for folder in /proc /dev "$2"; do
            mkdir -p "$root$folder"; mount --rbind "$folder" "$root$folder"
        done
        shift 2; exec chroot "$root" /usr/bin/node "$@" """
    return ["unshare", "-m", "sh", "-ec", script, "sh",
            harness.cached(f"debian-{suite}-nodejs", unpack), SOURCES]


def script_frames(stack: harness.Stack) -> list[Frame]:
    return [frame for frame in stack["frames"]
            if frame.get("language") == "javascript" and frame["kind"] in ("interpreted", "jit")]


def is_whole(stack: harness.Stack) -> bool:
    """It has no gap, and a name for all that is not native code."""
    return not harness.gaps(stack) and all(
        frame.get("function") for frame in stack["frames"] if frame["kind"] == "jit")


def is_marked(frame: Frame) -> bool:
    return not frame.get("function") or bool(
        {"approximate", "late", "guessed"} & set(frame.get("flags", ())))


def false_calls(stack: harness.Stack) -> list[str]:
    """The unmarked frames of calls.js whose line is not theirs, or makes no such call."""
    source = SOURCES / "calls.js"
    lines = source.read_text().split("\n")
    frames = [frame for frame in script_frames(stack)
              if frame.get("file") in (str(source), "<eval>", None)]
    found = []
    nothing: Frame = {}
    for callee, caller in zip([nothing, *frames], frames):
        if is_marked(caller):
            continue
        name, called = caller["function"], (callee.get("function") or "").rpartition(".")[2]
        if name.startswith("made"):
            text = f"{name}( {'left' if name == 'made1' else 'right'}"
        elif name == "<anonymous>":
            continue
        else:
            text = lines[caller["line"] - 1].replace("make(id)(", "make( made0 made1 ")
        own = "constructor" if name == "Shape" else name.rpartition(".")[2]
        head, defines, body = text.partition(f"{own}(")
        if not defines or head.strip() not in ("", "function") or (
                called not in ("", "anonymous", "<anonymous>")
                and called not in re.findall(r"\w+", body)):
            found.append(f"{name}:{caller['line']} -> {called}")
    return found


class Parked(harness.Target):
    """A run of parked.js, with V8's own trace of where it is blocked, as (file, line, name)."""

    def __init__(self, *command: harness.Argument, **options: Any) -> None:
        super().__init__(*command, **options)
        self.trace = [tuple(site) for site in json.loads(self.ready.removeprefix("READY"))]
        call = Path(f"/proc/{self.pid}/syscall")
        harness.wait_until(lambda: call.read_text().split()[:2] == ["0", "0x0"],
                           "the target to read its input")
