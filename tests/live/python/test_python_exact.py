"""Stacks that change every microsecond, and code that is freed, on every build."""
import collections
import functools
import json

import pytest

from harness import gaps, share, total
from pythons import (DEBIAN, SCRIPTS, as_known_to, both_samplers, builds, is_whole, names, plain,
                     python_frames, record)


def tally(found, describe):
    counts = collections.Counter()
    for stack in found:
        counts[describe(stack)] += stack.get("count", 1)
    return counts


def many(build, full):
    return 10000 if full and build is DEBIAN else 2000


@builds("debian")
@both_samplers
def test_no_impossible_stack(build, sampler, full):
    possible = {("<module>", "main", *(f"{chain}{n}" for n in range(1, depth + 1)))
                for chain in "ab" for depth in range(9)}
    with build.start("torn.py", 40) as target:
        found = record(target, many(build, full), sampler)
    seen = tally(found, lambda stack: tuple(names(stack)) if not gaps(stack) else None)
    assert set(seen) - {None} <= possible and len(seen) > 8
    assert seen[None] <= 0.005 * total(found)
    assert all(len(names(stack)) <= 1 or tuple(names(stack)) in possible for stack in found)


@functools.cache
def traced_calls(build):
    with build.start("realistic.py", witness="calls", ready="CALLS") as target:
        return {tuple(call) for call in json.loads(target.ready.split(" ", 1)[1])}


def calls_in(build, stack):
    frames = as_known_to(build.minor, python_frames(stack))
    return {(*caller, *callee[:2]) for callee, caller in zip(frames, frames[1:])}


@pytest.mark.full
@builds("debian", "3.14")
@both_samplers
def test_every_call_is_one_that_a_trace_saw(build, sampler, full):
    least = 0.995 if build.minor == 12 else 0.999
    with build.start("realistic.py") as target:
        found = record(target, many(build, full), sampler)
        # Gaps are rare events, of which a small sample may hold too many by chance.
        while share(found, is_whole) < least and total(found) < 30000:
            found += record(target, 3000, sampler)
    assert not set().union(*(calls_in(build, stack) for stack in found)) - traced_calls(build)
    assert all(names(stack)[:1] == ["<module>"] for stack in found if not gaps(stack))
    assert share(found, is_whole) >= least, tally(found, lambda stack: tuple(gaps(stack)))


@pytest.mark.full
@builds("debian", where=plain)
def test_calls_from_c(build):
    """Where C calls Python all the time, samples land while frames are being linked."""
    with build.start("busy.py", "callbacks") as target:
        found = record(target, 4000, "bpf")
    seen = {tuple((name.rpartition(".")[2], line) for name, _, line in python_frames(stack)[:-1])
            for stack in found if not gaps(stack)}
    lines = (SCRIPTS / "busy.py").read_text().split("\n")
    calls = {(stack[0][0], lines[stack[1][1] - 1].split("(")[0].strip()) for stack in seen
             if len(stack) > 1}
    assert calls == {("key", "sorted"), ("items", "sum"), ("twice", "list")}
    assert max(map(len, seen)) == 2 and share(found, is_whole) > 0.97


@builds("debian", "3.14", where=plain)
@both_samplers
@pytest.mark.parametrize("script", ["churn.py", "twins.py"])
@pytest.mark.full_with("ptrace")
def test_reused_code_objects(build, sampler, script):
    def is_inside(stack):
        return len(names(stack)) == 3 and names(stack)[2] not in ("run", "load")

    with build.start(script) as target:
        found = record(target, 1000, sampler, keep=is_inside)
    named = [stack for stack in found if names(stack)[2]]
    for stack in named:
        k = int(names(stack)[1][-1])
        name, file, line = python_frames(stack)[0]
        if script == "churn.py":
            assert (name, file) == (f"gen_{k}", "<generated>")
        else:
            assert (name, file) == ("work", f"twin_{k}.py") and line in (1, 2, 3 + k, None)
    assert total(named) >= 0.99 * total(found)
