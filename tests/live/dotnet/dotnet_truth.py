"""What the runtime itself says of its code and stacks, and comparisons with that."""
import re
import struct
from collections import Counter, namedtuple

import pytest

from dotnets import SOURCES
from harness import gaps, record, share, total, wait_until

FULL = pytest.mark.full
VERSIONS = ["8", pytest.param("9", marks=FULL), "10"]
OLD_VERSIONS = ["6", pytest.param("7", marks=FULL)]
EVERY_VERSION = OLD_VERSIONS + VERSIONS
# For what the core library or the file formats decide, rather than the version.
NEWEST_FIRST = [pytest.param("8", marks=FULL), pytest.param("9", marks=FULL), "10"]

Code = namedtuple("Code", "address size raw tier")
Frame = namedtuple("Frame", "method line")


def jitdump_settings(folder):
    """Without the last, .NET 10's dump breaks at its second record."""
    return {"PerfMapEnabled": 1, "PerfMapJitDumpPath": folder, "PerfMapStubGranularity": 2}


def read_jitdump(folder):
    """The methods in the runtime's dump, precompiled ones too, without stubs."""
    (path,) = folder.glob("jit-*.dump")
    data, methods = path.read_bytes(), []
    position = struct.unpack_from("<I", data, 8)[0]
    while position + 56 <= len(data):
        kind, length, address, size = struct.unpack_from("<II24xQQ", data, position)
        if not length or position + length > len(data):
            break
        name = data[position + 56:data.index(0, position + 56)].decode(errors="replace")
        position += length
        if kind == 0 and (match := re.search(r" \[[^][]+\] (.+::.*)\[(\w+)\]$", name)):
            raw = match[1]
            if raw.startswith("dynamicClass::"):
                raw = raw[:raw.index("(")]  # their parameters are printed with addresses
            methods.append(Code(address, size, raw, match[2]))
    return methods


def managed(stack):
    """The frames of methods, without the stubs between them."""
    return [frame for frame in stack["frames"] if frame["kind"] == "jit"]


def names(stack):
    return [frame.get("function") for frame in managed(stack)]


def on_hot_worker(stack):
    return stack.get("thread") == "hot-worker"


def record_hot(pid, samples, **options):
    return record(pid, samples, keep=on_hot_worker, **options)


def named_share(found):
    counts = Counter()
    for stack in found:
        for frame in stack["frames"]:
            if frame["kind"] == "jit" or frame.get("language") == "dotnet":
                counts["function" in frame] += stack.get("count", 1)
    return counts[True] / counts.total()


def assert_sound(found, complete=0.995):
    """The targets for naming and unwinding. A single miss passes, where samples are few."""
    broken = [stack for stack in found if gaps(stack)]
    assert total(broken) <= max(1, (1 - complete) * total(found)), broken[0]["frames"][-3:]
    assert named_share(found) >= 0.999, [frame for stack in found for frame in managed(stack)
                                         if "function" not in frame][:3]


def ask_stack(target, tag):
    """The runtime's stack at a tag, once a thread gets there."""
    start = len(target.lines)
    target.send(tag)
    target.expect("END")
    rows = [line.split(" ", 2) for line in target.lines[start:] if line.startswith("FRAME ")]
    return [Frame(without_arguments(method), int(line)) for _, line, method in rows]


def without_arguments(raw):
    """The runtime's stack has neither generic arguments nor parameters."""
    owner, method = raw.split("::", 1)
    return owner.split("[")[0] + "::" + method.split("(")[0]


def frames_of(stack):
    """With only the lines that are said to be certain."""
    return [Frame(without_arguments(frame.get("raw", "?::?")),
                  0 if "approximate" in frame.get("flags", ()) else frame.get("line", 0))
            for frame in managed(stack)]


def between(frames, first, last):
    """From the outermost frame whose name holds `first`, which may be at any line, to `last`."""
    starts = [i for i, frame in enumerate(frames) if first in frame.method]
    if not starts:
        return None
    callers = frames[starts[-1] + 1:]
    ends = [i + 1 for i, frame in enumerate(callers) if last and last in frame.method]
    return (frames[starts[-1]].method, *callers[:ends[0] if ends else None])


def agrees(ours, truth, every_line):
    """Where optimized code has no line, the runtime makes one up, often the method's first."""
    return len(ours) == len(truth) and ours[0] == truth[0] and all(
        frame == true or (not every_line and frame == true._replace(line=0))
        for frame, true in zip(ours[1:], truth[1:]))


def assert_same_stacks(target, tag, first, last=None, samples=100, keep=lambda stack: True,
                       pid=None, every_line=True, one_liners=(), **options):
    """Every sample that has the frame `first` has the runtime's callers and lines above it.

    Recompiling changes what is inlined, so samples count only between two equal answers.
    `one_liners` has the lines of methods, by the source, for where the runtime knows none."""
    def ask():
        lines = dict(one_liners)
        return between([frame._replace(line=frame.line or lines.get(frame.method, 0))
                        for frame in ask_stack(target, tag)], first, last)

    def attempt():
        truth = ask()
        assert truth, first
        found = record(pid or target.pid, samples, **options, keep=lambda stack: (
            keep(stack) and not gaps(stack) and between(frames_of(stack), first, last)))
        if ask() != truth:
            return None
        seen = {between(frames_of(stack), first, last) for stack in found}
        different = [ours for ours in seen if not agrees(ours, truth, every_line)]
        attempts.append(different)
        assert not different or len(attempts) < 6, (truth, different)
        return None if different else found

    attempts = []
    return wait_until(attempt, "the compiler to settle")


def line_of(source, text):
    lines = (SOURCES / source).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def leaf_share(found, function):
    return share(found, lambda stack: stack["frames"][0].get("function") == function)
