"""A span that is dropped counts in the summary, wherever that happens."""
import json
import os

import pytest

import harness
import machines
from harness import Target
from machines import Recording
from spans_support import EPOCH, MS, Crafted, otlp, stored_spans


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "ctl")
    return tmp_path / "ctl"


def await_samples(output):
    harness.wait_until(lambda: output.exists() and output.stat().st_size, "samples")


def test_the_channel_counts_each_span_that_it_cannot_keep_once(fifo, tmp_path):
    output = tmp_path / "spans.symrec"
    with Target(machines.workload("waits"), "spin") as target, \
            Recording("-p", target.pid, "--control", fifo, "-o", output) as recording:
        fifo.write_text("begin kept\nend kept\n"
                        "begin refused tid=x\nend refused\n"
                        f"begin {'long' * 2000}\nend {'long' * 2000}\n"
                        "begin future time_ns=9000000000000000000\n"
                        "no verb\n")
        await_samples(output)
        recording.stop()
        assert "; 3 spans lost" in recording.messages
    assert [span.name for span in stored_spans(output)] == ["kept"]
    assert "; 3 spans lost" in harness.symtool("report", output, "-f", "table").stderr


def test_an_end_whose_begin_never_came_is_a_lost_span(fifo, tmp_path):
    output = tmp_path / "spans.symrec"
    with Target(machines.workload("waits"), "spin") as target, \
            Recording("-p", target.pid, "--control", fifo, "-o", output) as recording:
        fifo.write_text("end one\nend another\n")
        await_samples(output)
        recording.stop()
        assert "; 2 spans lost" in recording.messages


def test_a_second_container_that_opens_the_fifo_does_not_get_the_first_ones_thread(fifo, tmp_path):
    output = tmp_path / "two.symrec"
    writer = (f"echo READY; read line; exec 3<>{fifo}; "
              r"printf 'begin job tid=1\nend job\nmark-%s\n' $line >&3; read line")
    with machines.cgroup() as group, \
            Target(*group.command(machines.workload("waits"), "spin")), \
            Target(*group.command(*machines.NAMESPACES, "sh", "-c", writer)) as first, \
            Target(*group.command(*machines.NAMESPACES, "sh", "-c", writer)) as second, \
            Recording("--cgroup", group.folder, "--control", fifo, "-o", output) as recording:
        first.send("one")
        harness.wait_until(lambda: "mark-one" in recording.messages, "the first writer's lines")
        await_samples(output)
        second.send("two")
        harness.wait_until(lambda: "mark-two" in recording.messages, "the second writer's lines")
        recording.stop()
        assert [span.tid for span in stored_spans(output)] == [harness.only_child(first.pid)]
        assert "; 1 span lost" in recording.messages


def test_a_tracers_spans_that_cannot_be_read_are_counted(tmp_path):
    recording = Crafted().sample("work", 2000, pid=20, tid=20).write(tmp_path / "one.symrec")
    good = ("good", "ab" * 16, EPOCH + 1500 * MS, EPOCH + 2500 * MS, {})
    untimed = ("untimed", "ab" * 16, 0, 0, {})
    file = tmp_path / "spans.jsonl"
    file.write_text(json.dumps(otlp({}, good, good, good))[:-9] + "\n"
                    + json.dumps(otlp({"process.pid": 20}, good, untimed)) + "\n")
    said = harness.symtool("report", recording, "--spans", file, "-f", "table").stderr
    assert "; 4 spans lost" in said
