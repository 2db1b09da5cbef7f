"""record --control and --only-span, against processes that keep their own account."""
import json
import os
import time

import pytest

import harness
import machines
from harness import DEBIAN_PYTHON, Target, holding, stacks
from machines import Recording, seconds
from spans_support import SHOP, UNENDED, Span, failure, names_in, stored_spans

WORK = {"rank_results", "add_prices", "housekeeping"}
SPINNER = (DEBIAN_PYTHON, "-c", "print('READY', flush=True)\nwhile True: pass")


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "control")
    return tmp_path / "control"


def run_shop(fifo, *options, rounds=3, prefix=()):
    """The recording, the shop's account of its spans, and symtool's messages."""
    output = fifo.with_name("shop.symrec")
    with Target(*prefix, DEBIAN_PYTHON, SHOP, rounds, fifo) as shop, Recording(
            "-p", shop.pid, "-F", 999, "--control", fifo, "-o", output, *options) as recording:
        shop.send()
        account = json.loads(shop.expect("SPANS").partition(" ")[2])
        recording.wait()
        return output, account, recording.messages


def test_concurrent_and_nested_spans_are_stored_and_choose_their_own_samples(fifo):
    earlier = machines.stolen()
    output, account, messages = run_shop(fifo, "--mode", "wall")
    unseen = machines.stolen() - earlier
    assert "warning" not in messages and fifo.is_fifo()
    assert set(stored_spans(output)) == {
        Span(one["name"], one["begin"], one["end"], one["tid"], one["trace"]) for one in account}
    assert names_in(stacks("report", output)) >= WORK
    assert names_in(stacks("report", output, "--span", "GET /search")) & WORK == {"rank_results"}
    assert names_in(stacks("report", output, "--span", "* /*")) & WORK == WORK - {"housekeeping"}

    slowest = max((one for one in account if one["name"] == "POST /cart"),
                  key=lambda one: one["end"] - one["begin"])
    found = stacks("report", output, "--trace", slowest["trace"].upper())
    assert {stack["tid"] for stack in found} == {slowest["tid"]}
    assert all(slowest["begin"] <= stack["time_ns"] < slowest["end"] for stack in found)
    length = (slowest["end"] - slowest["begin"]) / 1e9
    assert 0.75 * length - unseen <= seconds(found) <= 1.25 * length
    assert holding(found, "add_prices") and any(stack["state"] == "sleep" for stack in found)


def test_a_thread_in_a_pid_namespace_is_found_by_its_own_number(fifo):
    output, account, _ = run_shop(fifo, prefix=machines.NAMESPACES)
    assert {one["tid"] for one in account} == {2, 3}
    assert not {span.tid for span in stored_spans(output)} & {0, 2, 3}
    assert names_in(stacks("report", output, "--span", "POST /cart")) & WORK == {"add_prices"}


@pytest.mark.parametrize("holder", [True, False], ids=["one holds the FIFO", "neither does"])
def test_a_number_that_two_containers_share_is_never_guessed(fifo, tmp_path, holder):
    output = tmp_path / "two.symrec"
    redirect = f"3<>{fifo}" if holder else ""
    with machines.cgroup() as group, \
            Target(*group.command(*machines.NAMESPACES, *SPINNER)), \
            Target(*group.command(*machines.NAMESPACES, "sh", "-c",
                                  f"exec {redirect}; echo READY; read line")) as meant, \
            Recording("--cgroup", group.folder, "--control", fifo, "-o", output) as recording:
        fifo.write_text("begin job tid=1\nend job\n")
        harness.wait_until(lambda: output.exists() and output.stat().st_size, "samples")
        recording.stop()
        assert [span.tid for span in stored_spans(output)] == holder * [
            harness.only_child(meant.pid)]
        assert ("several PID namespaces" in recording.messages) != holder


def await_samples(recording, since):
    harness.wait_until(lambda: sum(stack["time_ns"] > since for stack in recording.stacks()) > 5,
                       "samples")


def say(fifo, line):
    now = time.monotonic_ns()
    fifo.write_text(f"{line} time_ns={now}\n")
    return now


def await_reader(fifo, recording):
    """Lines are taken in order, and a bad one is reported."""
    mark = f"mark-{time.monotonic_ns()}"
    fifo.write_text(mark + "\n")
    harness.wait_until(lambda: mark in recording.messages, "the reader")
    return time.monotonic_ns()


@pytest.mark.parametrize("sampler", ["bpf", "perf", "ptrace"])
@pytest.mark.parametrize("options, start, stop", [
    (["--paused"], "resume", "pause"),
    (["--only-span", "nav*"], "begin navigation", "end navigation")],
    ids=["pause", "only-span"])
def test_only_the_wanted_times_are_sampled(fifo, sampler, options, start, stop):
    with Target(*SPINNER) as target:
        recording = Recording("-p", target.pid, "-F", 499, "--sampler", sampler, "--control", fifo,
                              *options)
        try:
            periods = []
            say(fifo, "begin other")
            for _ in range(2):
                await_reader(fifo, recording)
                time.sleep(0.1)
                begin = say(fifo, start)
                await_samples(recording, begin)
                say(fifo, stop)
                periods.append((begin, await_reader(fifo, recording)))
            time.sleep(0.1)
            found = recording.stop()
        finally:
            recording.__exit__()
    assert all(any(begin <= stack["time_ns"] < end for begin, end in periods) for stack in found)


def test_a_wait_counts_only_while_the_wanted_span_is_open(fifo):
    with Target("sh", "-c", "echo READY; read line") as target, Recording(
            "-p", target.pid, "--mode", "wall", "--control", fifo, "--only-span", "a") as recording:
        say(fifo, "begin a")
        harness.wait_until(recording.stacks, "a piece of the wait")
        times = []
        for line in ("end a", "begin a", "end a"):
            time.sleep(0.05)
            times.append(say(fifo, line))
        await_reader(fifo, recording)
        found = recording.stop()
    assert not [stack for stack in found if stack["time_ns"] >= times[2]
                or times[0] <= stack["time_ns"] < times[1]]
    assert times[0] in {stack["time_ns"] + stack["weight_ns"] for stack in found}


def record_script(tmp_path, script):
    """Lets a shell write to a FIFO that symtool makes, and then compute."""
    output, fifo = tmp_path / "script.symrec", tmp_path / "made"
    done = harness.symtool("record", "-F", 999, "--control", fifo, "-o", output, "--", "sh", "-c",
                           f"F={fifo}; {script}\ni=0; while [ $i -lt 30000 ]; do i=$((i+1)); done")
    assert not fifo.exists()
    return stored_spans(output), done.stderr


def test_writers_come_and_go_and_a_span_may_stay_open(tmp_path):
    before = time.monotonic_ns()
    spans, messages = record_script(tmp_path, r"""
        echo 'begin outer' > $F; echo 'begin outer' > $F; sleep 0.1
        printf '\357\273\277# note\r\n\r\n  BEGIN\tGET /a?b=c  trace=t1 \r\n' > $F
        echo 'end outer' > $F; printf 'end GET /a?b=c' > $F""")
    assert sorted((span.name, span.trace, span.flags) for span in spans) == [
        ("GET /a?b=c", "t1", 0), ("outer", "", 0), ("outer", "", UNENDED)]
    assert all(before < span.begin <= span.end < time.monotonic_ns() for span in spans)
    assert "1 span had no end" in messages and "warning" not in messages


def test_bad_lines_are_named_and_bounded_and_cost_no_good_one(tmp_path):
    spans, messages = record_script(tmp_path, r"""
        printf 'begin\nend x\nbegin a tid=me\nbegin a colour=red\npause now\n\033[2Jhop\001\n' > $F
        printf 'begin a time_ns=%s\nb\0e\0\n' $(date +%s%N) > $F
        { head -c 100000 /dev/zero | tr '\0' x; echo; yes nonsense | head -n 5000; } > $F
        printf 'begin good\nend good\n' > $F""")
    assert [span.name for span in spans] == ["good"]
    for cause in ("needs a name", "'end x': no such span", "tid= takes", "the options are",
                  "take no name", r"'hop\x01'", "CLOCK_MONOTONIC", "UTF-8", "too long",
                  "4999 more lines"):
        assert cause in messages
    assert messages.count("warning") == 11 and "\033" not in messages


def test_an_end_that_could_mean_several_spans_is_reported(tmp_path):
    spans, messages = record_script(tmp_path, r"""
        printf 'begin a trace=1\nbegin a trace=2\nbegin a trace=3\nend a trace=1\nend a\n' > $F""")
    assert {span.trace: span.flags for span in spans} == {"1": 0, "2": UNENDED, "3": 0}
    assert messages.count("several such spans") == 1


def test_spans_that_never_end_make_room_for_later_ones(tmp_path):
    spans, messages = record_script(
        tmp_path, r"yes 'begin leak' | head -n 20000 > $F; printf 'begin a\nend a\n' > $F")
    assert len(spans) == 20001 and [span.name for span in spans if not span.flags] == ["a"]
    assert "too many spans are open" in messages


def test_a_writer_that_never_stops_does_not_keep_the_recording_going(fifo, tmp_path):
    with Target("sh", "-c", f"echo READY; exec yes 'begin a\nend a' 1<>{fifo}") as writer:
        harness.symtool("record", "-p", writer.pid, "-d", 0.3, "--mode", "wall", "--control", fifo,
                        "-o", "/dev/null", "-f", "folded")


def test_wrong_channels_and_usage(fifo, tmp_path):
    plain = tmp_path / "notes.txt"
    plain.write_text("kept")
    record = ["record", "-f", "folded"]
    assert "is not a FIFO" in failure(*record, "--control", plain, "--", "true")
    assert plain.read_text() == "kept"
    assert "can't make" in failure(*record, "--control", tmp_path / "no" / "f", "--", "true")
    assert "needs --control" in failure(*record, "--only-span", "a", "--", "true", status=2)
    assert "--only-span names" in failure(*record, "--control", fifo, "--only-span", "a", "-d", 0.2,
                                          "--", *SPINNER)
    with Target(*SPINNER) as target, Recording("-p", target.pid, "--control", fifo):
        assert "another symtool" in failure(*record, "--control", fifo, "--", "true")
