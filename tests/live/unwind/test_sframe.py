"""With .sframe as its only table, a program has at every instruction the callers that gdb finds in
its .eh_frame. Each version of the format comes from the binutils that wrote it."""
import re

import pytest

import debians
from harness import cached, run
from stepping import build, compare, replay, trace_arm64, trace_native, without_cfi

ARM64_GCC = "aarch64-linux-gnu-gcc"
SFRAME = "-Wa,--gsframe"


def binutils(suite, triplet):
    """A folder for gcc's -B."""
    def unpack(root):
        with debians.Archive(suite) as archive:
            archive.unpack(root, f"binutils-{triplet.replace('_', '-')}")
        loader = next(root.glob("usr/lib/*-linux-gnu/ld-linux*"))
        for tool in "as", "ld":
            (root / tool).write_text(f'#!/bin/sh\nexec {loader} --library-path {loader.parent} '
                                     f'{root}/usr/bin/{triplet}-{tool} "$@"\n')
            (root / tool).chmod(0o755)

    return cached(f"binutils-{suite}-{triplet}", unpack)


def version_of(binary, objcopy):
    run(objcopy, "-O", "binary", "-j", ".sframe", binary, binary.with_suffix(".sframe"))
    return binary.with_suffix(".sframe").read_bytes()[2]


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize("version, suite, command", [
    (1, None, "gcc -O2"), full(1, None, "gcc -O0"), full(1, None, f"{ARM64_GCC} -O2 -Wl,-z,now"),
    full(2, "trixie", "gcc -O2"), full(3, "sid", "gcc -O2"),
    full(3, "sid", f"{ARM64_GCC} -O2 -Wl,-z,now")])
def test_the_same_callers_as_by_eh_frame(tmp_path, version, suite, command):
    is_arm64 = ARM64_GCC in command
    triplet = "aarch64-linux-gnu" if is_arm64 else "x86_64-linux-gnu"
    tools = [f"-B{binutils(suite, triplet)}", "-fno-use-linker-plugin"] if suite else []
    binary = build(tmp_path, *command.split(), SFRAME, *tools)
    assert version_of(binary, f"{triplet}-objcopy") == version
    trace = without_cfi((trace_arm64 if is_arm64 else trace_native)(binary), tmp_path, "/steps")
    unwound = replay(trace)
    wrong, broken = compare(trace, unwound)
    if version == 3 or is_arm64:
        assert (wrong, broken) == ([], [])
    # Earlier versions can't describe a frame that gcc realigns through a scratch register. In its
    # prologue and epilogue, a guess by the frame pointer passes over the caller.
    assert all(re.match(r"realigned@\w+ \w+@\w+\? ", stop) and "bad-frame" not in stop
               for stop in wrong), wrong
    assert all("realigned@" in stop for stop in broken), broken
    for function in "leaf", "compare", "handler", "switches":
        stacks = [stack for stack in unwound if stack.frames[0].function == function]
        assert stacks and not any(stack.frames[1].guessed for stack in stacks), function
