"""Funclets, stubs, code that is made at run time, and code that is freed."""
import re

import pytest

from dotnet_truth import (FULL, NEWEST_FIRST, VERSIONS, ask_stack, assert_same_stacks, assert_sound,
                          frames_of, line_of, managed, named_share, names, record_hot)
from dotnets import build, edges, only, root
from harness import functions, gaps, record, share, total

BURN = "Edges.Work.Burn"
UNTIERED = {"TieredCompilation": 0}


def burning(stack):
    return names(stack)[:1] == [BURN] and not gaps(stack)


def plugins():
    return build("Plugin", "-target:library"), build("Plugin", "-target:library", "-define:ODD")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_finally_block_is_no_frame_of_its_own(version):
    with edges(version, "finally", **UNTIERED) as target:
        truth = ask_stack(target, "burn")
        found = record(target.pid, 100, keep=burning)
    # The runtime gives the line that entered the block, and libsym the one in it.
    truth[1] = truth[1]._replace(line=line_of("Edges.cs", "finally { Work.Burn"))
    assert {tuple(frames_of(stack)[1:]) for stack in found} == {tuple(truth[1:])}


@pytest.mark.parametrize("mode", ["catch", pytest.param("filter", marks=FULL)])
@pytest.mark.parametrize("version", VERSIONS)
def test_a_handler_runs_on_top_of_the_thrower(version, mode):
    """The runtime's trace may skip the thrower's frames, which are still on the stack."""
    with edges(version, mode, **UNTIERED) as target:
        truth = ask_stack(target, "burn")
        found = record(target.pid, 100, keep=burning)
    for stack in found:
        ours = iter(frames_of(stack)[1:])
        assert all(frame in ours for frame in truth[1:]), (truth, frames_of(stack))
        assert "Edges.Funclets.Fail" in names(stack)


@pytest.mark.parametrize("version", NEWEST_FIRST)
def test_exceptions_in_flight(version, full):
    with edges(version, "throw") as target:
        found = record_hot(target.pid, 4000 if full else 1000, hz=2999)
    assert_sound(found, complete=0.99)
    assert share(found, lambda stack: "Edges.Program.HotLoop" in names(stack)) >= 0.99
    faulted = [names(stack) for stack in found if "Edges.Funclets.Length" in names(stack)]
    assert faulted and all("Edges.Funclets.Throw" in each for each in faulted)


CALLERS = {
    "Leaf": {"Tail", "VirtualTail", "Probed", "Allocated", "Run"},
    "Sides": {"VirtualTail", "Run"},
    "Tail": {"Run"}, "VirtualTail": {"Run"}, "Probed": {"Run"}, "Allocated": {"Run"},
    "Burn": {"Run"}, "Run": {"HotLoop"},
}


def assert_calls_are_the_programs(found):
    for stack in found:
        ours = [name.rsplit(".", 1)[1] for name in names(stack) if name.startswith("Edges.")]
        assert all(caller in CALLERS[callee] for callee, caller in zip(ours, ours[1:])), ours
        assert gaps(stack) or ours[-1] == "HotLoop", functions(stack)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.full_with("8")
def test_prologues_epilogues_tail_calls_and_stubs(version, full):
    """Its methods are so short that samples fall on every instruction."""
    with edges(version, "frames", **UNTIERED) as target:
        found = record_hot(target.pid, 10_000 if full else 3000, hz=9999)
    assert_sound(found, complete=0.999)
    assert_calls_are_the_programs(found)
    leaves = {stack["frames"][0].get("function") for stack in found}
    assert {"virtual resolve stub", "write barrier", "Edges.Frames.Tail"} <= leaves


@FULL
@pytest.mark.parametrize("version", ["8", "9", "10"])
def test_a_hijacked_return_address_is_a_gap_at_worst(version):
    with edges(version, "collect", **UNTIERED) as target:
        found = record_hot(target.pid, 10_000, hz=9999)
    assert_calls_are_the_programs(found)
    assert share(found, gaps) < 0.05


@pytest.mark.parametrize("version", NEWEST_FIRST)
def test_generics_iterators_and_async_lambdas(version):
    with edges(version, "spelling", TC_CallCounting=0) as target:
        (stack, *_) = assert_same_stacks(target, "burn", "Work::Burn", samples=20)
    inner = "Edges.Outer<int>.Inner<TInner>"
    assert [name for name in names(stack) if name.startswith(inner)] == [
        f"{inner}.Deepest<Edges.Pair<TFirst,byte>,TShared>",
        f"{inner}.Items.<lambda>",  # the state machine
        f"{inner}.Items.<lambda>",  # what starts it
        f"{inner}.Items<double>",
    ]


@pytest.mark.parametrize("version", VERSIONS)
def test_an_emitted_assembly(version):
    with edges(version, "builder", **UNTIERED) as target:
        (stack, *_) = assert_same_stacks(target, "burn", "Work::Burn", samples=20)
    assert (names(stack)[2], managed(stack)[2]["module"]) == ("Made.Proxy.Forward", "Built")


@pytest.mark.parametrize("version", NEWEST_FIRST)
def test_an_assembly_loaded_from_bytes(version):
    with edges(version, "bytes", plugins()[0], **UNTIERED) as target:
        (stack, *_) = assert_same_stacks(target, "burn", "Work::Burn", samples=20)
    assert {"function": "Even.Run", "module": "Plugin"}.items() <= managed(stack)[2].items()


@pytest.mark.parametrize("version", NEWEST_FIRST)
def test_a_collectible_assembly_that_stays(version):
    with edges(version, "plugin", plugins()[0], **UNTIERED) as target:
        found = assert_same_stacks(target, "burn", "Work::Burn", samples=200)
    assert named_share(found) == 1
    assert not [stack for stack in found if "late" in managed(stack)[2].get("flags", [])]


@pytest.mark.parametrize("version", ["8", pytest.param("9", marks=FULL),
                                     pytest.param("10", marks=FULL)])
def test_precompiled_code_has_lines_from_an_embedded_pdb(version):
    library = only(root("sdk", version), "sdk/*/Microsoft.TestPlatform.CoreUtilities.dll")
    with edges(version, "callback", library, **UNTIERED) as target:
        (stack, *_) = assert_same_stacks(target, "burn", "Work::Burn", last="SafeInvoke",
                                         samples=20)
    frame = next(frame for frame in managed(stack) if "SafeInvoke" in frame["function"])
    assert frame["file"].endswith("MulticastDelegateUtilities.cs") and frame["line"]


def is_right(callee, name):
    """The method that was freed shows in its name which of two others it calls."""
    even = name == "Even.Run" or bool(re.fullmatch(r"Dynamic\d*[02468]", name))
    return even == (callee == "Edges.Work.Even")


def check_freed_code(found, mode):
    """Returns the stacks in which it has no name."""
    unnamed = []
    for stack in found:
        _, callee, freed, *_ = managed(stack)
        if "function" in freed:
            # Until the first unloading is noticed, a new assembly can only be flagged.
            flagged = mode == "unload" and "late" in freed.get("flags", [])
            assert flagged or is_right(callee["function"], freed["function"]), freed
        else:
            assert freed["reason"] == "code-unloaded"
            unnamed.append(stack)
        assert not gaps(stack)
        assert [name for name in names(stack)[3:] if name.startswith("Edges")] == [
            "Edges.Generated." + ("RunDynamic" if mode == "churn" else "RunAndUnload"),
            "Edges.Program.Choose.<lambda>", "Edges.Program.HotLoop"]
    return unnamed


@pytest.mark.parametrize("sampler", ["bpf", pytest.param("ptrace", marks=FULL)])
@pytest.mark.parametrize("mode", ["churn", "unload"])
@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.full_with("8")
def test_freed_code_costs_its_frames_their_names_and_nothing_more(version, mode, sampler, full):
    with edges(version, mode, *plugins(), **UNTIERED) as target:
        found = record(target.pid, 1500 if full and sampler == "bpf" else 300, sampler=sampler,
                       keep=lambda stack: names(stack)[:1] == [BURN])
    unnamed = check_freed_code(found, mode)
    # A thread that is stopped can't lose its code, and one that ran on for 100 ms has.
    assert total(unnamed) == 0 if sampler == "ptrace" else total(unnamed) > 0


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.full_with("8")
def test_code_that_is_freed_between_two_reads_costs_no_caller(version, pauses):
    with edges(version, "churn", **UNTIERED) as target:
        found = record(target.pid, 500, hz=299, env=pauses,
                       keep=lambda stack: names(stack)[:1] == [BURN])
    assert check_freed_code(found, "churn")
