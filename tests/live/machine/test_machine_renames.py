"""--mode wall, on a thread that another renames while it is blocked."""
import contextlib
import time

import pytest

import harness
import machines
from harness import functions, gaps
from machines import Namespace, Recording, await_stillness, workload

BLOCKS_IN = {"c": "on_sleep", "python": "take"}


@contextlib.contextmanager
def blocked(language, threads, already=False):
    """Yields the recording, and a function that renames the thread from "old" to "new"."""
    def block():
        target.send()
        target.expect("BLOCKED")
        await_stillness(harness.only_child(target.pid))

    def rename():
        target.send()
        target.expect("RENAMED")
        return time.monotonic_ns()

    command = ([workload("waits")] if language == "c"
               else [harness.DEBIAN_PYTHON, machines.SOURCES / "service.py"])
    with Namespace() as inside, inside.start(*command, "renamed") as target:
        if already:
            block()
        with Recording("--mode", "wall", "--target", f"renamed${threads}",
                       prefix=inside.prefix) as recording:
            if not already:
                block()
            yield recording, rename


def await_piece(recording, name, after_ns=0):
    def pieces():
        return [stack for stack in recording.stacks() if stack["thread"] == name
                and stack["state"] != "runqueue"
                and stack["weight_ns"] > 5e8 and stack["time_ns"] >= after_ns]

    return harness.wait_until(pieces, f"a piece of {name}'s wait")[0]


@pytest.mark.parametrize("language, already", [("c", True), ("c", False), ("python", False)])
def test_its_wait_goes_on_under_the_new_name(language, already):
    with blocked(language, "", already) as (recording, rename):
        first = await_piece(recording, "old")
        rename()
        await_piece(recording, "new")
        found = recording.stop()
    pieces = [stack for stack in found
              if stack["tid"] == first["tid"] and stack["time_ns"] >= first["time_ns"]]
    names = [piece["thread"] for piece in pieces]
    assert names == ["old"] * names.count("old") + ["new"] * names.count("new")
    assert all(BLOCKS_IN[language] in functions(piece) for piece in pieces)
    ends = [piece["time_ns"] + piece["weight_ns"] for piece in pieces]
    assert [piece["time_ns"] for piece in pieces[1:]] == ends[:-1]


@pytest.mark.parametrize("language, already", [("c", True), ("c", False), ("python", False)])
def test_the_new_name_makes_it_a_target(language, already):
    # The main thread's first piece shows that symtool has seen the other one, and passed it over.
    main = "waits" if language == "c" else "MainThread"
    with blocked(language, f":^(new|{main})$", already) as (recording, rename):
        await_piece(recording, main, time.monotonic_ns() - 10**9)
        rename()
        piece = await_piece(recording, "new")
        found = recording.stop()
    assert BLOCKS_IN[language] in functions(piece) and not gaps(piece)
    assert not [stack for stack in found if stack["thread"] == "old"]


def test_the_new_name_ends_its_time_as_a_target():
    with blocked("c", ":^(old|waits)$") as (recording, rename):
        tid = await_piece(recording, "old")["tid"]
        renamed_ns = rename()
        await_piece(recording, "waits", renamed_ns)
        found = recording.stop()
    assert all(stack["thread"] != "new" and stack["time_ns"] + stack["weight_ns"] <= renamed_ns
               for stack in found if stack["tid"] == tid)
