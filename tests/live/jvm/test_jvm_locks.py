"""Who waits for which lock, against the VM's ThreadMXBean."""
import re

import pytest

import harness
from jvms import Jvm

DEADLOCKED = {"pair0", "pair1", "mixed0", "mixed1", "mixed2"}


def check_waits(target, found):
    tids = {stack["thread"]: stack["tid"] for stack in found if "thread" in stack}
    expected = {thread: (lock, f"{holder} ({tids[holder]})") for _, thread, lock, holder in
                (line.split() for line in target.lines if line.startswith("WAIT"))}
    assert len(expected) == 7
    assert {stack["thread"]: (stack["waits_for"].split("@")[0], stack.get("held_by"))
            for stack in found if "waits_for" in stack} == expected
    assert {stack["thread"] for stack in found if stack.get("deadlocked")} == DEADLOCKED


def test_dump_shows_locks_holders_and_deadlocks(jdk):
    with Jvm(jdk, "-Xint", "Locks") as target:
        check_waits(target, harness.stacks("dump", "-p", target.pid))
        text = harness.symtool("dump", "-p", target.pid).stdout
    assert re.search(r'"pair0" \(.*in a deadlock\)\n'
                     r'  waits for Locks\$Account@0x\w+, held by pair1', text)


@pytest.mark.full
@pytest.mark.parametrize("version, flags", [
    (21, "-XX:+UnlockExperimentalVMOptions -XX:LockingMode=2"), (25, "-XX:LockingMode=1"),
    (25, "-XX:+UseZGC"), (25, "-XX:+UseCompactObjectHeaders")])
def test_other_ways_to_lock(version, flags):
    with Jvm(version, "-Xint", *flags.split(), "Locks") as target:
        check_waits(target, harness.stacks("dump", "-p", target.pid))
