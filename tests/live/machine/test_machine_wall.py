"""--mode wall: how long threads wait, where and why."""
import collections
import math
import time
from pathlib import Path

import pytest

import harness
import jvms
import machines
from harness import Target, functions, gaps, holding
from machines import Recording, await_stillness, seconds, workload

CAUSES = ["lock", "sleep", "poll", "file", "network", "other"]


def in_state(found, *states):
    return [stack for stack in found if stack["state"] in states]


def of_thread(found, name):
    return [stack for stack in found if stack["thread"] == name]


def run_scene(*scene, hz=999):
    """The stacks of the main thread, all stacks, and the scene's own account of its time."""
    with Target(workload("waits"), *scene) as target, \
            Recording("--mode", "wall", "-F", hz, "-p", target.pid) as recording:
        target.send()
        spent = [float(word) for word in target.expect("SPENT").split()[1:]]
        found = recording.wait()
    return [stack for stack in found if stack["tid"] == target.pid], found, spent


def test_computing_sleeping_and_a_lock_each_get_their_time():
    earlier = machines.stolen()
    main, _, spent = run_scene("phases", 5)
    unseen = machines.stolen() - earlier
    for function, state, truth in zip(("compute", "nap", "contend"), ("running", "sleep", "lock"),
                                      spent):
        found = holding(main, function)
        print(f"{function}: {seconds(found):.3f} s recorded, {truth:.3f} s by its own clock")
        # On a busy machine, a part of each passes in the run queue.
        assert 0.9 * truth - unseen <= seconds(in_state(found, state, "runqueue")) <= 1.1 * truth
        assert seconds(in_state(found, state)) > (0 if state == "running" else truth / 2)
        for stack in in_state(found, state):
            names = functions(stack, "c")
            assert not gaps(stack) and names[names.index(function):][:3] == [
                function, "phases", "main"]

    waits = sorted((stack["time_ns"], stack["time_ns"] + stack["weight_ns"] // stack["count"])
                   for stack in main if stack["state"] != "running")
    assert all(end <= start for (_, end), (start, _) in zip(waits, waits[1:]))


def switches(pid):
    return {status.parent.name: status.read_text().partition("voluntary_ctxt_switches")[2]
            for status in Path(f"/proc/{pid}/task").glob("*/status")}


@pytest.mark.parametrize("already", [True, False], ids=["before the start", "after it"])
def test_threads_that_block_for_good_arrive_in_pieces_with_their_cause(already):
    def block():
        target.send()
        target.expect("BLOCKED")
        await_stillness(target.pid)
        return switches(target.pid)

    def has_two_pieces():
        pieces = collections.Counter((stack["thread"], stack["state"]) for stack in
                                     recording.stacks() if stack["weight_ns"] > 5e8)
        return all(pieces[cause, cause] >= 2 for cause in CAUSES)

    # Unwinding this build needs a register that /proc does not show.
    with Target(workload("waits", "-O0"), "causes") as target:
        before = already and block()
        with Recording("--mode", "wall", "-p", target.pid) as recording:
            before = before or block()
            began = time.monotonic()
            harness.wait_until(has_two_pieces, "two pieces of each wait")
            ended = time.monotonic()
            found = recording.stop()
        assert switches(target.pid) == before
    for cause in CAUSES:
        pieces = in_state(of_thread(found, cause), cause)
        pieces = [piece for piece in pieces if piece["frames"] == pieces[-1]["frames"]]
        assert all(f"on_{cause}" in functions(piece) and not gaps(piece) for piece in pieces)
        assert pieces[0]["frames"][0]["kind"] == "kernel"
        ends = [piece["time_ns"] + piece["weight_ns"] for piece in pieces]
        assert [piece["time_ns"] for piece in pieces[1:]] == ends[:-1]
        assert pieces[0]["time_ns"] <= began * 1e9 and ends[-1] >= ended * 1e9


def test_a_storm_is_sampled_and_reweighted_and_hides_no_long_wait():
    earlier = machines.stolen()
    main, found, (stormed, slept, exchanges, _) = run_scene("storm", 3)
    unseen = machines.stolen() - earlier
    began = min(stack["time_ns"] for stack in holding(main, "storm"))
    ended = min(stack["time_ns"] for stack in holding(main, "nap"))
    storm = [stack for stack in main if began <= stack["time_ns"] < ended]
    deviation = math.hypot(*(stack["weight_ns"] / 1e9 for stack in storm if stack["count"] > 1))
    print(f"storm: {seconds(storm):.3f} s ± {deviation:.3f}, {stormed:.3f} s by its own clock")
    margin = 0.2 * stormed + 4 * deviation
    assert stormed - margin - unseen <= seconds(storm) <= stormed + margin
    assert seconds(holding(main, "nap")) == pytest.approx(slept, rel=0.05)
    waits = [stack for stack in found if stack["state"] != "running"]
    assert len(waits) < min(exchanges, 3000 * stormed) < harness.total(waits)


def test_python_waits_have_python_frames_and_names():
    with Target(harness.DEBIAN_PYTHON, machines.SOURCES / "service.py", "waits") as target, \
            Recording("--mode", "wall", "-p", target.pid) as recording:
        harness.wait_until(lambda: len(holding(recording.stacks(), "doze")) > 10, "ten sleeps")
        found = recording.stop()
    taker = in_state(of_thread(found, "a name that only Python knows"), "lock")
    for stacks, function in ((taker, "take"), (in_state(found, "sleep"), "doze")):
        assert stacks and all(functions(stack, "python")[0] == function and not gaps(stack)
                              and functions(stack, "kernel") for stack in stacks)


def test_a_java_sleep_is_no_lock():
    with jvms.Jvm(17, machines.SOURCES / "Dozer.java", 50) as target, \
            Recording("--mode", "wall", "-p", target.pid) as recording:
        def dozing():
            return [stack for stack in holding(recording.stacks(), "Dozer.doze")
                    if stack["weight_ns"] > 4e7 and stack["state"] != "runqueue"]

        harness.wait_until(lambda: len(dozing()) >= 5, "five sleeps")
        assert {stack["state"] for stack in dozing()} == {"sleep"}


def test_nor_is_one_that_began_before_the_recording():
    with jvms.Jvm(17, machines.SOURCES / "Dozer.java", 10**8) as target:
        harness.wait_until(lambda: holding(harness.stacks("dump", "-p", target.pid), "JVM_Sleep"),
                           "the sleep")
        with Recording("--mode", "wall", "-p", target.pid) as recording:
            def dozing():
                return [stack for stack in holding(recording.stacks(), "JVM_Sleep")
                        if stack["weight_ns"] > 2e8 and stack["state"] != "runqueue"]

            assert {stack["state"] for stack in harness.wait_until(dozing, "a wait")} == {"sleep"}


def test_cpu_mode_has_no_states():
    with Target(workload("waits"), "spin") as target:
        assert not any("state" in stack for stack in harness.record(target.pid, 20))
