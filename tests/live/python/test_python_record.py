"""Recordings of running interpreters, against what their programs can do."""
import collections
import re
import subprocess
from pathlib import Path

import pytest

import harness
from harness import functions, gaps, share, total
from pythons import (DEBIAN, SCRIPTS, both_samplers, builds, dump, is_whole, names, plain,
                     python_frames, record, spread, start, visible)

# OpenBLAS's innermost kernels have no CFI, and realign the stack.
NUMPY_WHOLE = 0.95


def test_python_then_libc_then_kernel():
    def is_in_read(stack):
        return "read_iter_zero" in functions(stack, "kernel") or "readv" in str(
            functions(stack, "kernel"))

    with DEBIAN.start("busy.py", "zero") as target:
        found = record(target, 200, "bpf", keep=is_in_read)
    for stack in found:
        kinds = ["libc" if "libc.so" in frame.get("module", "") else frame["kind"]
                 for frame in visible(stack) if "python3" not in frame.get("module", "")]
        assert re.fullmatch("(kernel )+(libc )+interpreted interpreted (libc ?)+", " ".join(kinds))
        assert names(stack) == ["<module>", "zero"]


@builds("debian", where=lambda build: not build.jit)
def test_the_ebpf_sampler_reaches_the_limit_of_recursion(build):
    with build.start("busy.py", "depth", 995) as target:
        # Slowly, since before 3.11 each sample has thousands of frames to parse.
        found = harness.record(target.pid, 20, hz=49,
                               keep=lambda stack: names(stack)[-1:] == ["bottom"])
    for stack in found:
        assert len(names(stack)) == 995 and not gaps(stack)


@builds("debian", where=spread)
def test_a_deeper_stack_keeps_its_innermost_frames(build):
    with build.start("busy.py", "depth", 1500) as target:
        found = harness.record(target.pid, 20, hz=49,
                               keep=lambda stack: names(stack)[-1:] == ["bottom"])
    for stack in found:
        assert len(names(stack)) >= 1000 and "capture-truncated" in gaps(stack)
        assert set(names(stack)) == {"ping", "pong", "bottom"}


@builds("debian", where=lambda build: build.name in ("debian", "3.9", "3.10", "3.13"))
@both_samplers
def test_two_copies_of_libpython(build, sampler):
    library = f"libpython3.{build.minor}.so.1.0"
    if not build.path:
        library = build.executable().parents[1] / "lib" / library
    with build.start("busy.py", "second_copy", library) as target:
        found = record(target, 200, sampler, keep=lambda stack: "spin" in names(stack))
    for stack in found:
        assert names(stack) == ["<module>", "second_copy", "spin"] and not gaps(stack)


@builds("debian", where=spread)
def test_unicode_from_the_interrupt(build):
    with build.start("busy.py", "unicode") as target:
        found = record(target, 50, "bpf", keep=lambda stack: "spin" in names(stack))
    for stack in found:
        assert names(stack) == ["<module>", "unicode", "旋转_𠀀", "<module>", "größe", "spin"]
        assert python_frames(stack)[1][1:] == ["päth/文件.py", 1]


@builds("debian", where=lambda build: spread(build) and not build.name.endswith("t"))
@both_samplers
@pytest.mark.full_with("ptrace")
def test_gil(build, sampler):
    def is_hashing(stack):
        return any("libcrypto" in frame.get("module", "") for frame in stack["frames"])

    with build.start("busy.py", "gil") as target:
        hashing = record(target, 100, sampler, keep=is_hashing)
        holding = record(target, 300, sampler, "--gil")
    assert share(hashing, lambda stack: stack["thread"] == "hasher ☃") == 1
    assert share(holding, is_hashing) < 0.02
    assert share(holding, lambda stack: stack["thread"] == "MainThread") > 0.9


@pytest.mark.full
@builds("3.13", where=lambda build: build.name in ("3.11", "3.13"))
@both_samplers
def test_numpy(build, sampler):
    def is_in_blas(stack):
        return "blas" in stack["frames"][0].get("module", "")

    line = (SCRIPTS / "busy.py").read_text().split("\n").index("        a @ a") + 1
    with build.start("busy.py", "matrix", packages=("numpy", "greenlet")) as target:
        found = record(target, 200, sampler, keep=is_in_blas)
    for stack in found:
        inner = stack["frames"][:[frame["kind"] for frame in stack["frames"]].index("interpreted")]
        assert python_frames(stack)[0][::2] == ["matrix", line]
        assert gaps(stack) or any("_multiarray_umath" in frame["module"] for frame in inner)
    assert share(found, is_whole) > NUMPY_WHOLE


@builds("3.13", where=lambda build: build.name in ("3.9", "3.11", "3.13"))
@both_samplers
def test_running_greenlets(build, sampler):
    with build.start("busy.py", "greenlets", packages=("numpy", "greenlet")) as target:
        found = record(target, 500, sampler, keep=lambda stack: "spin" in names(stack))
    assert {names(stack)[0].rpartition(".")[2] for stack in found} == {"left", "right"}
    for stack in found:
        assert len(names(stack)) == 2 and not gaps(stack)
        assert "_greenlet" in stack["frames"][-1]["module"]


@builds("3.14", where=lambda build: build.minor >= 14 and plain(build))
@both_samplers
def test_running_subinterpreter(build, sampler):
    with build.start("busy.py", "in_subinterpreter") as target:
        found = record(target, 100, sampler)
    assert {tuple(names(stack)) for stack in found if is_whole(stack)} == {
        ("<module>", "in_subinterpreter", "Interpreter.exec", "<module>", "in_sub")}
    assert share(found, is_whole) == 1


@builds("3.14-jit", where=lambda build: build.jit)
@both_samplers
@pytest.mark.full_with("ptrace")
def test_jit(build, sampler):
    # On 3.13 a recording's first few samples can have a gap, however long it is.
    with build.start("edges.py", "jit") as target:
        found = record(target, 15000 if build.minor == 13 else 1000, sampler) + dump(target)
    compiled = [stack for stack in found if "JIT code" in str(functions(stack))]
    assert total(compiled) > 0.5 * total(found) and share(found, is_whole) >= 0.999
    assert share(compiled, lambda stack: "hot" in names(stack)) >= 0.999
    for stack in compiled:
        lines = [line for _, _, line in python_frames(stack)]
        if "hot" in names(stack):
            assert names(stack) == ["<module>", "jit", "hot"]
            assert lines[0] in (None, 30, 31) and lines[1] == 37
        elif not names(stack):
            assert gaps(stack), functions(stack)
        else:  # the loop that calls hot() is compiled too, in the end
            assert names(stack) == ["<module>", "jit"] and lines[0] in (None, 36, 37)
        assert gaps(stack) or functions(stack)[-1] == "_start"


@builds("debian", where=lambda build: build.name in ("debian", "3.8", "3.14t"))
@both_samplers
@pytest.mark.parametrize("how", ["command", "pid"])
@pytest.mark.full_with("pid")
def test_workers_and_brief_threads(build, sampler, how, tmp_path):
    if sampler == "bpf":
        harness.need_root()
    options = ("record", "-f", "json", "-F", 499, "--sampler", sampler)
    if how == "command":
        text = harness.symtool(*options, "--", build.executable(), SCRIPTS / "busy.py", "family",
                               input="\n").stdout
    else:
        with build.start("busy.py", "family") as target:
            output = tmp_path / "recording.jsonl"
            with output.open("w") as file, subprocess.Popen(
                    [str(word) for word in (harness.SYMTOOL, *options, "-p", target.pid)],
                    stdout=file) as recorder:
                try:
                    harness.wait_until(lambda: output.stat().st_size, "the first sample")
                    target.send()
                    recorder.wait(harness.PATIENCE)
                finally:
                    recorder.kill()
        text = output.read_text()
    found = [stack for stack in harness.parse_stacks(text) if names(stack)[-1:] == ["spin"]]
    threads = collections.defaultdict(set)
    for stack in found:
        threads[names(stack)[-2]].add(stack["tid"])
    assert {name: len(tids) for name, tids in threads.items()} == \
        {"brief": 6, "forked": 1, "spawned": 1}
    assert share(found, is_whole) > 0.99


@builds("debian", "3.14", where=spread)
def test_the_perf_sampler_is_late(build):
    harness.need_root()
    with build.start("deep.py") as target:
        found = record(target, 100, "perf")
        told = harness.symtool("record", "-f", "json", "-p", target.pid, "-d", 0.3, "--sampler",
                               "perf", check=False).stderr
    assert "late" in told
    assert share(found, lambda stack: len(names(stack)) == 30 and not gaps(stack)) > 0.95
    assert all("late" in frame["flags"] for stack in found for frame in stack["frames"]
               if frame["kind"] == "interpreted")


@builds("3.14", where=lambda build: build.minor >= 12 and plain(build))
def test_perf_trampolines(build):
    with start(build.executable(), "-X", "perf", SCRIPTS / "deep.py") as target:
        perf_map = Path(f"/tmp/perf-{target.pid}.map")
        try:
            found = record(target, 100, "ptrace")
            entry = next(line for line in perf_map.read_text().split("\n") if "::spin:" in line)
            [chain] = harness.stacks("resolve", "-p", target.pid,
                                     input=f"{int(entry.split()[0], 16) + 6:#x}\n")
        finally:
            perf_map.unlink()
    assert python_frames(chain) == [["spin", str(SCRIPTS / "deep.py"), None]]
    assert chain["frames"][0]["language"] == "python"
    # A walk knows the lines too, and shows no function twice.
    assert all(len(names(stack)) == 30 and not gaps(stack) for stack in found)


@builds("3.13", where=lambda build: build.minor >= 12 and plain(build))
def test_perf_trampolines_that_are_gone_when_unwound(build):
    harness.need_root()
    found = []
    while len(found) < 200:
        stacks = harness.stacks("record", "-F", 999, "--sampler", "bpf", "--", build.executable(),
                                "-X", "perf", SCRIPTS / "busy.py", "briefly")
        Path(f"/tmp/perf-{stacks[-1]['pid']}.map").unlink()
        found += [stack for stack in stacks if "spin" in names(stack)]
    assert [gaps(stack) for stack in found if gaps(stack)] == []


# ---- Bad targets ---------------------------------------------------------------------------------

@builds("debian", where=lambda build: build.name in ("debian", "3.9", "3.14"))
@both_samplers
@pytest.mark.parametrize("damage", ["cycle", "nowhere", "code"])
def test_broken_frame_lists(build, sampler, damage):
    with build.start("corrupt.py", damage) as target:
        found = record(target, 20, sampler) + dump(target)
    for stack in found:
        assert names(stack)[-1] == "leaf"
        if damage == "code" and None in names(stack):
            assert all("function" in frame or "reason" in frame for frame in stack["frames"])
            continue
        assert gaps(stack) == ["inconsistent-runtime"]
        assert names(stack) in (["leaf"], ["middle", "leaf"])


def is_called_by_bytecode(stack):
    """An eval loop has no Python frame in its prologue, or while it frees its last one."""
    called = [frame.get("function") for frame in stack["frames"]
              if frame["kind"] == "native" and "inlined" not in frame.get("flags", ())]
    freeing = ("_PyEvalFrameClearAndPop", "_PyEval_FrameClearAndPop")  # renamed in 3.13
    return any(caller == "_PyEval_EvalFrameDefault" and callee not in freeing
               for callee, caller in zip(called, called[1:]))


@builds("debian", where=spread)
@both_samplers
def test_starting_and_finalising(build, sampler):
    if sampler == "bpf":
        harness.need_root()
    loop = f"for i in 1 2 3 4 5 6 7 8; do {build.executable()} -c 'import json'; done"
    found = harness.stacks("record", "-F", 1999, "--sampler", sampler, "--", "sh", "-c", loop)
    evaluating = list(filter(is_called_by_bytecode, found))
    assert evaluating and all(python_frames(stack) or gaps(stack) for stack in evaluating)
    assert any(name.startswith(("Py_Initialize", "Py_Finalize", "pymain_init"))
               for stack in found for name in filter(None, functions(stack)))
