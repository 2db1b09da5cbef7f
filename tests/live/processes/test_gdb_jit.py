"""Code that a JIT has registered with GDB's JIT interface."""
import json
import os
import re
import signal
import subprocess

import pytest

from cores.core_files import allow_cores, dump_core
from harness import (SYMTOOL, Background, Target, conda, functions, gaps, holding, need_root,
                     program, record, run, share, stacks)
from situations import SOURCES


def generated(stack):
    return [(frame.get("function"), frame.get("line")) for frame in stack["frames"]
            if frame.get("module") == "[jit]"]


def is_exact(stack):
    return not gaps(stack) and not any("guessed" in frame.get("flags", [])
                                       for frame in stack["frames"])


def by_gdb(pid):
    text = run(program("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", pid,
               "-ex", "bt").stdout
    return [(name, int(line)) for name, line in
            re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+) \(.* at \S*jitted.c:(\d+)", text, re.M)]


@pytest.fixture(scope="module")
def bitcode(tmp_path_factory):
    path = tmp_path_factory.mktemp("jit") / "jitted.bc"
    run(program("clang"), "-O1", "-g", "-fPIC", "-fomit-frame-pointer", "-c", "-emit-llvm", "-o",
        path, SOURCES / "jitted.c")
    return path


@pytest.mark.parametrize("engine", [
    "--jit-kind=mcjit", pytest.param("--jit-linker=jitlink", marks=pytest.mark.full)])
def test_llvm_s_code_has_names_lines_and_callers(bitcode, engine, full):
    with Target(program("lli-19"), engine, bitcode,
                env={"JITDUMPDIR": str(bitcode.parent)}) as target:
        found = holding(record(target.pid, 30), "compare")
        found += holding(stacks("dump", "-p", target.pid), "compare")
        callers = by_gdb(target.pid)[1:] if full else [("compare", 17), ("sorts", 25), ("main", 31)]
    assert len(found) > 1 and len(callers) == 3
    for stack in found:
        assert is_exact(stack) and functions(stack)[-1] == "_start"
        assert generated(stack)[0] in (("inlined_loop", 9), ("inlined_loop", 10))
        assert generated(stack)[1:] == callers


@pytest.mark.full
def test_numba(tmp_path):
    python = conda("python=3.12", "numba") / "bin" / "python"
    with Target(python, SOURCES / "numba_loop.py", env={"OPENBLAS_NUM_THREADS": "1"}) as target:
        found = record(target.pid, 200, keep=lambda stack: not gaps(stack) or generated(stack))
    assert share(found, is_exact) >= 0.99
    assert share(found, lambda stack: [name for name, _ in generated(stack)][-3:] == [
        "__main__::inner", "__main__::outer", "cpython::__main__::outer"]) >= 0.95
    assert share(found, lambda stack: functions(stack, "python")[:1] == ["drive"]) >= 0.95
    assert {line for stack in found for name, line in generated(stack)
            if name == "__main__::inner"} >= {6, 7}


@pytest.fixture(scope="module")
def jit(tmp_path_factory):
    """The host, and objects that differ in nothing but the name of their function."""
    folder = tmp_path_factory.mktemp("registering")
    run(program("gcc"), "-O1", "-o", folder / "host", SOURCES / "registering.c")
    for name in "first", "other", "cycle", "damaged":
        run("gcc", "-O1", "-c", "-xc", "-o", folder / name, "-",
            input=f"void {name}(volatile int *stop) {{ while (!*stop) continue; }}")
    return folder


def test_an_address_that_is_used_again_gets_its_new_name(jit):
    need_root()
    with Target(jit / "host", jit / "first", jit / "other") as target, Background(
            [SYMTOOL, "record", "-p", str(target.pid), "-F", "499", "-f", "json"],
            stdout=subprocess.PIPE, text=True) as recorder:
        seen = []

        def read_until(name, count):
            while sum(generated(stack) == [(name, None)] and is_exact(stack)
                      for stack in seen) < count:
                seen.append(json.loads(recorder.stdout.readline()))

        read_until("first", 5)
        os.kill(target.pid, signal.SIGUSR1)
        target.expect("READY")
        read_until("other", 5)
        recorder.kill()
    certain = [generated(stack)[0][0] for stack in seen if generated(stack) and is_exact(stack)]
    assert certain == sorted(certain)
    assert all("main" in functions(stack) for stack in seen)


def test_a_core_has_the_names(jit, tmp_path):
    with Target(jit / "host", jit / "first", cwd=tmp_path, preexec_fn=allow_cores) as target:
        record(target.pid, 1, keep=generated)
        stack, = stacks("dump", "--core", dump_core("gcore", target, tmp_path))
    assert functions(stack)[:2] == ["first", "main"] and is_exact(stack)


@pytest.mark.parametrize("name, leaf", [("cycle", "cycle"), ("damaged", None)])
def test_a_broken_list_does_no_harm(jit, name, leaf):
    with Target(jit / "host", jit / name) as target:
        found = record(target.pid, 10, sampler="ptrace")
    assert share(found, lambda stack: functions(stack)[:2] == [leaf, "main"]) > 0.5
