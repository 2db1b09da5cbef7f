"""The collector moves and frees what a sample refers to, before the sample is read."""
import os
import re
import signal

import pytest

import harness
import nodes
from harness import Target, share
from nodes import SOURCES, script_frames


def run_rounds(target, count):
    target.send(str(count))
    target.expect("DONE")


def record_held_back(target, tmp_path):
    """symtool is stopped while the target runs, so every function is long dead when it is read."""
    harness.need_root()
    output = tmp_path / "stacks.json"
    command = [harness.SYMTOOL, "record", "-p", str(target.pid), "-F", "999", "--sampler", "bpf",
               "-f", "json"]
    with output.open("w") as file, harness.Background(command, stdout=file) as recorder:
        def has_named_a_function():
            assert recorder.poll() is None
            run_rounds(target, 1)
            return b"twins.js" in output.read_bytes()

        harness.wait_until(has_named_a_function, "the plan to be in place")
        first = 100000 + target.lines.count("DONE")
        harness.suspend(recorder.pid)
        run_rounds(target, 24)
        os.kill(recorder.pid, signal.SIGCONT)
        os.kill(recorder.pid, signal.SIGINT)
        assert recorder.wait() == 0
    found = [stack for stack in harness.parse_stacks(output.read_text())
             if stack["tid"] == target.pid]
    return found, first


@pytest.mark.parametrize("version, length", [
    (None, "short"), (None, "long"),
    *(pytest.param(version, "short", marks=pytest.mark.full) for version in nodes.VERSIONS)])
def test_a_dead_function_keeps_its_name_and_lends_it_to_none(tmp_path, version, length):
    with Target(nodes.binary(version), "--expose-gc", "--compact-on-every-full-gc",
                SOURCES / "twins.js", length) as target:
        found, first = record_held_back(target, tmp_path)
    held_back = set()
    for stack in found:
        frames = script_frames(stack)
        for callee, frame in zip([{}, *frames], frames):
            file = frame.get("file", "")
            if not file or "/" in file or ":" in file or frame["function"] == "<anonymous>":
                continue
            assert re.fullmatch(r"(north|south)\d{6}", frame["function"]), frame
            number = int(frame["function"][5:])
            assert file == f"{frame['function']}.js"
            assert frame.get("line", 0) - number % 8 in (1, 2) or (
                not frame.get("line") and nodes.is_marked(frame)), frame
            assert not callee or nodes.is_marked(callee) or callee["function"] == file[:5], stack
            if number >= first and (frame.get("line") or length == "long"):
                held_back.add(number)
    assert len(held_back) >= 12
    assert share(found[len(found) // 2:], nodes.is_whole) > 0.9
