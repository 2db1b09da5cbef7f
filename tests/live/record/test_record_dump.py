"""`symtool dump` shows every thread, and disturbs as few as it can."""
import os
import signal

import harness
from harness import Target, functions, holding
from record_support import (PYTHON, WORKLOADS, Recorder, await_cpu, await_waiters, is_whole, status,
                            threads)


def dump(pid):
    return harness.stacks("dump", "-p", pid)


def test_blocked_threads_are_not_interrupted(scenes):
    with Target(scenes, "crowd", 20) as target:
        await_waiters(target.pid, 20)
        await_cpu(target.pid, 0.01)
        tids = threads(target.pid)
        waiters = [tid for tid in tids if status(target.pid, "Name", tid) == "waiter"]
        before = [status(target.pid, "voluntary_ctxt_switches", tid) for tid in waiters]
        stacks = dump(target.pid)
        assert before == [status(target.pid, "voluntary_ctxt_switches", tid) for tid in waiters]
        await_cpu(target.pid, 0.02)
    assert sorted(stack["tid"] for stack in stacks) == sorted(tids)
    assert all(map(is_whole, stacks))
    assert [stack["tid"] for stack in holding(stacks, "waiter")] == waiters
    assert [stack["thread"] for stack in holding(stacks, "spinner")] == ["spinner"]


def test_a_blocked_thread_has_its_kernel_stack(scenes):
    harness.need_root()
    with Target(scenes, "crowd", 1) as target:
        await_waiters(target.pid, 1)
        stack, = holding(dump(target.pid), "waiter")
        with open(f"/proc/{target.pid}/task/{stack['tid']}/stack") as lines:
            expected = [line.split()[1].split("+")[0].split(".")[0] for line in lines]
    assert [name.split(".")[0] for name in functions(stack)[:len(expected)]] == expected
    assert len(functions(stack, "kernel")) == len(expected)


def test_python_threads_have_their_names_and_frames():
    with Target(PYTHON, WORKLOADS / "unlocked.py") as target:
        harness.wait_until(lambda: holding(dump(target.pid), "without_lock"), "the thread to start")
        stack, = holding(dump(target.pid), "without_lock")
        harness.wait_until(lambda: "GIL" in harness.symtool("dump", "-p", target.pid).stdout,
                           "a thread to hold the GIL")
    assert stack["thread"] == "hasher with a long name"


def test_the_text_shows_cpu_use(scenes):
    with Target(scenes, "crowd", 1) as target:
        await_waiters(target.pid, 1)

        def shows_spinning():
            lines = harness.symtool("dump", "-p", target.pid).stdout.splitlines()
            use = {name: line for line in lines for name in ("waiter", "spinner")
                   if name in line and "%" in line}
            assert "(0%" in use["waiter"]
            return "spinner" in use and "(0%" not in use["spinner"]
        harness.wait_until(shows_spinning, "the spinner to use the CPU")


def test_a_stopped_process_stays_stopped(scenes):
    with Target(scenes, "spin") as target:
        await_cpu(target.pid, 0.01)
        os.kill(target.pid, signal.SIGSTOP)
        harness.wait_until(lambda: status(target.pid, "State") == "T", "the target to stop")
        stack, = dump(target.pid)
        harness.wait_until(lambda: status(target.pid, "State") == "T", "the target to stay so")
    assert is_whole(stack) and "spin" in functions(stack)


def test_an_exited_main_thread_and_a_threads_id(scenes):
    with Target(scenes, "headless") as target:
        harness.wait_until(lambda: status(target.pid, "State") == "Z", "the main thread to exit")
        await_cpu(target.pid, 0.01)
        tid, = set(threads(target.pid)) - {target.pid}
        for chosen in target.pid, tid:
            stack, = dump(chosen)
            assert (stack["pid"], stack["tid"]) == (target.pid, tid)
            assert is_whole(stack) and "spinner" in functions(stack)


def test_under_another_tracer_blocked_threads_are_still_shown(scenes, tmp_path):
    with Target(scenes, "crowd", 2) as target:
        await_waiters(target.pid, 2)
        with Recorder(tmp_path, "ptrace", "-p", target.pid, hz=20):
            done = harness.symtool("dump", "-f", "json", "-p", target.pid)
    stacks = harness.parse_stacks(done.stdout)
    assert len(holding(stacks, "waiter")) == 2
    assert holding(stacks, "spinner") or "already traced" in done.stderr
