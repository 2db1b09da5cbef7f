"""--mode wall keeps every wait of 10 ms or more, however many short ones surround it."""
import os
import re
import signal
import time

import pytest

import harness
import jvms
import machines
from harness import Target, functions, gaps, holding
from machines import Recording, await_stillness, seconds, workload

MS = 10**6
SCRIPT = (harness.DEBIAN_PYTHON, machines.SOURCES / "long_waits.py")


def sleeps_in(found, function):
    return [stack for stack in holding(found, function) if stack["state"] == "sleep"]


def is_whole_and_exact(stack):
    return (stack["count"] == 1 and not stack.get("estimated") and not gaps(stack)
            and "schedule" in functions(stack, "kernel")[0])


def play(target):
    """Each long sleep by its thread's own account: the thread, and times before and after."""
    target.send()
    return [tuple(map(int, word.split(","))) for word in target.expect("WAITED").split()[1:]]


def test_each_sleep_among_threads_that_fight_for_the_gil_is_kept_once():
    with Target(*SCRIPT, "gil") as target, \
            Recording("--mode", "wall", "-p", target.pid) as recording:
        truths = play(target)
        found = recording.wait()
    sleeps = sleeps_in(found, "long_sleep")
    assert len(truths) == len(sleeps) == 96
    assert all(is_whole_and_exact(stack) for stack in sleeps)
    for tid, before, after in truths:
        stack, = [stack for stack in sleeps
                  if stack["tid"] == tid and before <= stack["time_ns"] < after]
        assert functions(stack, "python")[:2] == ["long_sleep", "fight_for_the_gil"]
        assert 39 * MS <= stack["weight_ns"] <= after - stack["time_ns"]
    assert sorted(stack["weight_ns"] for stack in sleeps)[48] == pytest.approx(40 * MS, abs=MS)


def test_a_slow_request_holds_its_long_wait_and_an_estimate_of_its_short_ones(tmp_path):
    channel, file = tmp_path / "ctl", tmp_path / "requests.symrec"
    with Target(*SCRIPT, "requests", channel) as target, \
            Recording("--mode", "wall", "--control", channel, "-o", file, "-p",
                      target.pid) as recording:
        truths = play(target)
        recording.wait()
    for number, (_, before, after) in enumerate(truths):
        found = harness.stacks("report", file, "--span", f"slow{number}")
        stack, = sleeps_in(found, "long_sleep")
        assert is_whole_and_exact(stack)
        assert before <= stack["time_ns"] and 59 * MS <= stack["weight_ns"] <= after - before
    fast = harness.stacks("report", file, "--span", "fast")
    assert not holding(fast, "long_sleep")
    assert seconds(sleeps_in(fast, "short_sleep")) == pytest.approx(44 * 20 * 0.00106, rel=0.15)


def test_thinned_waits_are_marked_and_short():
    with Target(workload("waits"), "storm", 0.5) as target, \
            Recording("--mode", "wall", "-p", target.pid) as recording:
        target.send()
        found = recording.wait()
    thinned = [stack for stack in found if stack["count"] > 1]
    assert thinned and thinned == [stack for stack in found if stack.get("estimated")]
    assert all(stack["weight_ns"] / stack["count"] < 10 * MS for stack in thinned)


def test_a_java_sleep_after_a_burst_has_its_java_frames():
    with jvms.Jvm(17, machines.SOURCES / "Bursts.java") as target, \
            Recording("--mode", "wall", "-p", target.pid) as recording:
        target.send()
        target.expect("DONE")
        sleeps = sleeps_in(recording.stop(), "Bursts.longSleep")
    assert len(sleeps) == 10
    assert all(is_whole_and_exact(stack) and "Bursts.main" in functions(stack) for stack in sleeps)


def test_long_waits_in_the_run_queue_are_kept_too():
    with Target(workload("crowd"), "preempted", 5) as target, \
            Recording("--mode", "wall", "-p", target.pid) as recording:
        target.send()
        target.expect("DONE")
        found = recording.stop()
    waits = [stack for stack in holding(found, "give_way")
             if stack["weight_ns"] / stack["count"] >= 30 * MS]
    assert len(waits) >= 5
    assert all(stack["state"] == "runqueue" and is_whole_and_exact(stack) for stack in waits)


def test_a_wait_that_follows_a_burst_and_outlasts_the_recording_has_its_stack():
    with Target(workload("crowd"), "blocked", 0) as target, \
            Recording("--mode", "wall", "-p", target.pid) as recording:
        target.send()
        target.expect("BLOCKING")
        await_stillness(target.pid)
        blocked_ns = time.monotonic_ns()
        time.sleep(0.02)
        sleeps = sleeps_in(recording.stop(), "long_sleep")
    assert sleeps and not any(gaps(stack) for stack in sleeps)
    assert sleeps[0]["time_ns"] <= blocked_ns and seconds(sleeps) >= 0.02


def test_a_wait_from_before_the_recording_has_its_stack_though_it_ends_at_once():
    with Target(workload("crowd"), "blocked", 0) as target:
        await_stillness(target.pid)
        with Recording("--mode", "wall", "-p", target.pid) as recording:
            time.sleep(0.02)
            target.send()
            target.expect("BLOCKING")
            first = min(recording.stop(), key=lambda stack: stack["time_ns"])
    assert "await_line" in functions(first) and first["state"] == "file" and not gaps(first)
    assert first["weight_ns"] >= 20 * MS


def test_a_flood_of_long_waits_costs_their_stacks_but_not_their_time():
    """symtool is stopped meanwhile, so its ring fills whatever the machine's speed."""
    threads, rounds = 1000, 10
    with Target(workload("crowd"), "crowd", rounds, threads) as target, \
            Recording("--mode", "wall", "-p", target.pid) as recording:
        os.kill(recording.pid, signal.SIGSTOP)
        target.send()
        slept = int(target.expect("SLEPT").split()[1])
        os.kill(recording.pid, signal.SIGCONT)
        found = recording.stop()
        said = recording.messages
    sleeps = [stack for stack in found if stack["state"] == "sleep"]
    assert len(sleeps) == slept > threads and all(stack["count"] == 1 for stack in sleeps)
    assert all("long_sleep" in functions(stack) or gaps(stack) for stack in sleeps)
    assert re.search(r"\d+ incomplete, most often not-captured", said), said
