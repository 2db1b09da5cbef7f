"""Recordings that other people's tools made on other machines."""
import collections
import csv
import re
import shutil

import pytest

import harness
from recordings_support import perf_samples, public, report


def test_every_file_gives_its_sample_count():
    with open(public("expected.tsv")) as table:
        expected = {row["file"]: int(row["samples"])
                    for row in csv.DictReader(table, delimiter="\t")}
    assert len(expected) >= 28
    found = {}
    for name in expected:
        done = harness.symtool("report", "-f", "json", public(name))
        assert not re.search("cut short|damaged|skipped", done.stderr), name
        found[name] = harness.total(harness.parse_stacks(done.stdout))
    assert found == expected


def test_no_file_of_this_machine_names_another_machines_code():
    for path in public("perf").iterdir():
        assert {name for stack in report(path) for name in harness.functions(stack)} == {None}, path


@pytest.mark.parametrize("name", ["armv7.perf_3.14-3.8", "callgraph-3.8", "i686-3.4", "remmap-3.2",
                                  "lost_samples-4.4", "piped.target-3.4"])
def test_threads_times_and_modules_equal_perfs(name, tmp_path):
    data = tmp_path / "perf.data"
    shutil.copy(public(f"perf/perf.data.{name}"), data)
    theirs = {(tid, time): (thread, frames) for thread, _, tid, time, frames in perf_samples(data)}
    compared = 0
    for stack in report(data):
        thread, frames = theirs[stack.get("tid", 0), stack["time_ns"]]
        is_idle_in_a_process = "pid" in stack and "tid" not in stack  # a torn sample
        assert stack.get("thread") == thread or thread.startswith(":") or is_idle_in_a_process
        leaf = stack["frames"][0]
        if leaf["kind"] == "native" and frames[0][1].startswith("/"):
            assert leaf["module"] == frames[0][1]
            compared += 1
    assert compared


def same_name(frame, theirs):
    """simpleperf prints parameters and suffixes, and leaves some names mangled."""
    if "function" not in frame:
        return theirs == "unknown" or bool(re.search(r"\[\+\w+\]$", theirs))
    bare = re.sub(r"[<(].*", "", frame["function"].replace("(anonymous namespace)::", ""))
    theirs = theirs.replace("[linker]", "").replace("(anonymous namespace)::", "")
    return theirs in (frame["function"], frame.get("raw")) or \
        bool(re.search(rf"(^| ){re.escape(bare)}[<(]", theirs))


def agrees(frames, theirs, skipped=0):
    """simpleperf hides the runtime's frames around Java's, and one of two for a method that was
    compiled while it ran. Every other frame must be there, in order."""
    left = list(theirs)
    frames = frames[:-1] if frames[-1]["kind"] == "gap" else frames
    for index, frame in enumerate(frames[skipped:], skipped):
        if left and same_name(frame, left[0]):
            left.pop(0)
        elif not (frame.get("module", "").endswith("/libart.so") or frame["kind"] == "stub" or
                  frame["language"] == "java" and
                  frame["function"] in [other.get("function") for other in frames[:index]]):
            return False
    return not left


def test_simpleperfs_script_has_the_same_names():
    text = public("simpleperf/perf_display_bitmaps.perf-script").read_text()
    theirs = [re.findall(r"^\t *[0-9a-f]+ (.*) \(.*\)$", sample, re.M)
              for sample in text.strip().split("\n\n")]
    ours = report(public("simpleperf/perf_display_bitmaps.data"))
    assert len(ours) == len(theirs) and sum(map(len, theirs)) > 10000
    assert [names for stack, names in zip(ours, theirs) if not agrees(stack["frames"], names)] == []


def test_simpleperfs_folded_stacks_have_the_same_names():
    """Its folded output lacks each sample's innermost frame."""
    text = public("simpleperf/perf_with_jit_symbol.foldedstack_with_kernel").read_text()
    theirs = [line.rsplit(" ", 1)[0].replace("_[k]", "").split(";") for line in text.splitlines()]
    matched = set()
    for stack in report(public("simpleperf/perf_with_jit_symbol.data")):
        found = {index for index, (thread, *names) in enumerate(theirs)
                 if thread == stack["thread"] and agrees(stack["frames"], names[::-1], skipped=1)}
        assert found, harness.functions(stack)
        matched |= found
    assert len(matched) == len(theirs)


def test_simpleperfs_newer_table_of_files_and_its_events():
    ours = report(public("simpleperf/perf_with_trace_offcpu_v2.data"))
    assert {stack["event"] for stack in ours} == {"cpu-clock", "sched:sched_switch"}
    roots = collections.Counter(harness.functions(stack)[-1] for stack in ours)
    assert {name for name, _ in roots.most_common(2)} == {"__libc_init", "__start_thread"}


def test_a_view_keeps_one_event_and_says_so():
    path = public("perf-script/perf-cycles-instructions-01.txt")
    counts = collections.Counter(re.findall(r": +(\w+): *$", path.read_text(), re.M))
    for options, event in ([], "cycles"), (["--event", "instructions"], "instructions"):
        done = harness.symtool("report", "-f", "folded", path, *options)
        assert sum(int(line.split()[-1]) for line in done.stdout.splitlines()) == counts[event]
        assert ("showing the event cycles" in done.stderr) == (not options)
