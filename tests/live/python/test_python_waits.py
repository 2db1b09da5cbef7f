"""What tasks, greenlets and threads wait for."""
import json
import signal

import harness
from harness import gaps
from pythons import DEBIAN, builds, dump, names, plain, python_frames, wait_until_parked


def short_names(stack):
    return [name.rpartition(".")[2] for name in names(stack)]


def record_waits(target, samples, *arguments, keep, hz=499):
    return harness.record(target.pid, samples, "--mode", "wall", *arguments, hz=hz, keep=keep)


def is_await(stack):
    return stack["state"] == "await"


def weight(found):
    return sum(stack["weight_ns"] for stack in found)


@builds("debian", "3.14", where=plain)
def test_a_chain_goes_on_or_shows_a_gap(build):
    with build.start("awaiting.py", "foreign") as target:
        wait_until_parked(target)
        found = {stack["task"]: (short_names(stack), gaps(stack))
                 for stack in dump(target) if "task" in stack}
    assert found.pop("by_proxy") == (["by_proxy"], ["foreign-awaitable"])
    assert found.pop("by_relay") == (["by_relay", "relay"], ["foreign-awaitable"])
    assert found.pop("by_python_future") == (["by_python_future", "__await__"], [])
    if build.minor >= 10:
        assert found.pop("by_anext") == (["by_anext", "stream", "deep", "sleep"], [])
    assert found == {"Task-1": (["foreign", "sleep"], [])}


@builds("debian", where=plain)
def test_awaits_weigh_what_they_last(build):
    with build.start("awaiting.py", "shares") as target:
        found = record_waits(target, 2400, "--tasks", keep=is_await)
    by_leaf = {name: weight([stack for stack in found if name in names(stack)])
               for name in ("query", "cache", "shares")}
    # Five handlers wait for as long as the task that gathers them.
    assert 4.5 < (by_leaf["query"] + by_leaf["cache"]) / by_leaf["shares"] < 5.1
    # A busy machine lengthens both sleeps alike.
    assert 0.55 < by_leaf["query"] / (by_leaf["query"] + by_leaf["cache"]) < 0.85
    assert all("tid" not in stack and stack["thread"] == "async tasks" for stack in found)


def test_tasks_are_left_out_unless_asked_for():
    with DEBIAN.start("awaiting.py", "shares") as target:
        assert not any(map(is_await, record_waits(target, 20, keep=bool)))
        refusal = harness.symtool("record", "-p", target.pid, "--tasks", check=False)
    assert refusal.returncode == 2 and "--tasks needs --mode wall" in refusal.stderr


@builds("debian", where=plain)
def test_no_torn_chain(build, full):
    with build.start("awaiting.py", "churn") as target:
        found = record_waits(target, 10000 if full else 2000, "--tasks", keep=is_await, hz=1999)
    whole = [short_names(stack) for stack in found if not gaps(stack)]
    possible = [["churn"]]
    for side in ("left", "right"):
        possible += [[side], [side, f"{side}_inner", f"{side}_leaf", "sleep", "__sleep0"]]
    assert [chain for chain in whole if chain not in possible] == []
    assert len(whole) > 0.5 * len(found) and any(len(chain) == 5 for chain in whole)


@builds("debian", where=lambda build: not build.name.endswith("t") and not build.jit)
def test_the_gil_is_told_from_other_locks(build):
    with build.start("awaiting.py", "gil") as target:
        found = record_waits(target, 50, keep=lambda stack: stack["state"] in ("gil", "lock"))
    # Before it comes to its own lock, that thread needs the GIL too.
    locked = sorted((stack["time_ns"], stack["state"]) for stack in found
                    if stack["thread"] == "locked")
    assert locked[-1][1] == "lock"
    # The two that spin have no other lock, but a wait may be captured without the plan.
    rivals = [stack for stack in found if stack["thread"] != "locked" and not gaps(stack)]
    assert {stack["state"] for stack in rivals} == {"gil"}


def test_a_dump_says_who_waits_for_the_gil():
    with DEBIAN.start("awaiting.py", "gil") as target:
        def states():
            harness.suspend(target.pid)
            found = {stack["thread"]: stack.get("state") for stack in dump(target)}
            target.process.send_signal(signal.SIGCONT)
            return "gil" in found.values() and found["locked"] is None
        harness.wait_until(states, "a thread to wait for the GIL, and another for its own lock")


@builds("debian", "3.13",
        where=lambda build: build.name in ("debian", "3.9", "3.11", "3.13", "3.14"))
def test_suspended_greenlets(build):
    with build.start("awaiting.py", "greenlets", packages=("numpy", "greenlet")) as target:
        wait_until_parked(target)
        found = {stack["task"]: stack for stack in dump(target) if "task" in stack}
    expected = json.loads(target.lines[0].split(" ", 1)[1])
    seen = {name: [[frame[0].rpartition(".")[2], frame[2]] for frame in python_frames(stack)]
            for name, stack in found.items()}
    assert seen["named ☃"] == expected[2] and sorted(seen.values()) == sorted(expected)
    assert not any(map(gaps, found.values()))
