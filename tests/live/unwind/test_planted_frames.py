"""Return addresses that no call made, and code that can't be unwound."""
from pathlib import Path

import pytest

from harness import (WORKLOADS, Target, functions, gaps, holding, need, need_root, program, record,
                     run, share, stacks, symtool, wait_until)
from stepping import build


def user_names(stack):
    return [frame.get("function") or frame["reason"] for frame in stack["frames"]
            if frame["kind"] != "kernel"]


def is_certain(stack):
    return not any("guessed" in frame.get("flags", []) for frame in stack["frames"])


@pytest.mark.parametrize("pointers", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_a_return_probe(tmp_path, sampler, pointers):
    need_root()
    events = Path("/sys/bus/event_source/devices/uprobe/type")
    need(events.exists(), "needs a kernel with uprobes")
    binary = build(tmp_path, "gcc", "-O1", "-fno-inline", pointers, source="probed.c")
    with Target(binary, events.read_text().strip()) as target:
        found = record(target.pid, 20, sampler=sampler, keep=lambda s: user_names(s)[0] == "works")
    for stack in found:
        assert is_certain(stack)
        if sampler == "bpf":
            assert user_names(stack)[:6] == ["works", *["probed"] * 3, "outer", "main"]
            assert not gaps(stack)
        else:
            assert user_names(stack) == ["works", "probed", "uprobe"]


def test_a_32_bit_program_is_named_and_marked(tmp_path, sampler):
    binary = build(tmp_path, "gcc", "-m32", "-nostdlib", "-static", "-fno-pie", source="narrow.c")
    with Target(binary) as target:
        def without_loss():  # a busy machine may overrun perf's ring
            said = symtool("record", "-p", target.pid, "-d", 0.5, "-F", 199, "--sampler", sampler,
                           "-f", "folded", check=False).stderr
            return " 0% lost" in said and said

        found = record(target.pid, 20, sampler=sampler)
        summary = wait_until(without_loss, "a recording that loses nothing")
        dumped = stacks("dump", "-p", target.pid)
    assert {tuple(user_names(stack)) for stack in found + dumped} == {("works", "32-bit-code")}
    assert "32-bit code is named but not unwound" in summary


@pytest.fixture(scope="module")
def fibers(tmp_path_factory):
    binary = tmp_path_factory.mktemp("fibers") / "fibers"
    run(program("g++"), "-O1", "-o", binary, WORKLOADS / "unwind" / "fibers.cc",
        "-l:libboost_context.a")
    return binary


@pytest.mark.parametrize("library, last", [
    ("boost", "make_fcontext"), ("ruby", "fiber_entry"), ("minicoro", "_mco_main"),
    ("libaco", "aco_funcp_protector_asm"), ("unknown", "bad-frame")])
def test_a_fiber_has_a_root(fibers, library, last):
    with Target(fibers, library) as target:
        found = holding(record(target.pid, 20), "works")
    assert {user_names(stack)[-1] for stack in found} == {last}
    assert all(is_certain(stack) and bool(gaps(stack)) == (library == "unknown") for stack in found)


def test_a_stripped_fiber_of_boost_has_a_root(fibers, tmp_path):
    run(program("strip"), "-K", "works", "-o", tmp_path / "stripped", fibers)
    with Target(tmp_path / "stripped", "boost") as target:
        found = holding(record(target.pid, 20), "works")
    assert share(found, lambda s: is_certain(s) and not gaps(s) and functions(s)[-1] is None) == 1
