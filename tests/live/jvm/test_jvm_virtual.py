"""Virtual threads: the parked ones against getStackTrace(), and the running ones' names."""
import json
import time

import pytest

import harness
import jvms
from jvms import Jvm, names

FULL = pytest.mark.full


@pytest.mark.parametrize("version, flags", [
    (25, ""), *(pytest.param(*case, marks=FULL) for case in [
        (21, ""), (21, "-Xint"), (25, "-XX:+UseZGC"), (25, "-XX:+UseCompactObjectHeaders"),
        (26, ""), (27, "")])])
def test_dump_lists_parked_threads_on_request(version, flags):
    with Jvm(version, "-Xbatch", *flags.split(), "Virtual", "parked") as target:
        assert not [stack for stack in harness.stacks("dump", "-p", target.pid) if "task" in stack]
        found = {stack["task"]: stack for stack in
                 harness.stacks("dump", "-p", target.pid, "--virtual-threads") if "task" in stack}
    expected = jvms.declared(target.lines)
    assert len(expected) == 102 and found.keys() == expected.keys()
    for thread, frames in expected.items():
        assert not harness.gaps(found[thread])
        ours = [(jvms.raw_name(frame), frame["file"], frame.get("line", 0))
                for frame in jvms.methods(found[thread])]
        assert ours == frames, thread
    assert found["locked-out"]["held_by"].startswith("main (")


def owner(stack):
    return next((name for name in names(stack) if name in ("Virtual.left", "Virtual.right")), None)


@pytest.fixture(scope="module", params=[25, pytest.param(21, marks=FULL)])
def busy(request):
    with Jvm(request.param, "-Djdk.virtualThreadScheduler.parallelism=1",
             "Virtual", "busy") as target:
        target.unnamed = int(target.ready.split()[1])
        harness.record(target.pid, 1, keep=owner)
        yield target


@pytest.mark.parametrize("sampler", ["bpf", "perf", "ptrace"])
def test_a_sample_names_the_virtual_thread_that_ran(busy, sampler):
    found = harness.record(busy.pid, 100, sampler=sampler, keep=owner)
    named = [stack for stack in found if "virtual_thread" in stack]
    assert {(owner(stack), stack["virtual_thread"]) for stack in named} == {
        ("Virtual.left", "left"), ("Virtual.right", f"VirtualThread[#{busy.unnamed}]")}
    assert harness.total(named) >= 0.9 * harness.total(found)


def test_a_span_finds_the_samples_of_its_virtual_thread(busy, tmp_path):
    recording, spans = tmp_path / "busy.symrec", tmp_path / "spans.json"

    def record_both():
        harness.symtool("record", "-p", busy.pid, "-d", 1, "-F", 999, "-o", recording)
        return len({stack.get("virtual_thread") for stack in harness.stacks("report", recording)
                    if owner(stack)} - {None}) == 2

    def span(name, thread, number):
        return {"name": name, "startTimeUnixNano": str(began),
                "endTimeUnixNano": str(time.time_ns()),
                "attributes": [{"key": "thread.name", "value": {"stringValue": thread}},
                               {"key": "thread.id", "value": {"intValue": str(number)}}]}

    harness.need_root()
    began = time.time_ns()
    harness.wait_until(record_both, "samples of both threads")
    spans.write_text(json.dumps({"resourceSpans": [{
        "resource": {"attributes": [
            {"key": "process.pid", "value": {"intValue": str(busy.pid)}},
            {"key": "telemetry.sdk.language", "value": {"stringValue": "java"}}]},
        "scopeSpans": [{"spans": [span("left", "left", 1), span("right", "", busy.unnamed)]}]}]}))
    for name in "left", "right":
        found = harness.stacks("report", recording, "--spans", spans, "--span", name)
        assert set(map(owner, found)) - {None} == {f"Virtual.{name}"}
