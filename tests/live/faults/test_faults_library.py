"""The library on real runtimes and toolchains' files, when memory runs out and when threads share
a context. The drivers are in tests/unit/faults."""
import contextlib
import functools
import re
import shutil

import pytest

import dotnets
import harness
from harness import BUILD, DEBIAN_PYTHON, WORKLOADS, Target, program, run, symtool, wait_until
from jvms import Jvm
from symbols.symbolizing import SOURCES, sample


@functools.cache
def driver(name):
    path = f"tests/unit/faults/{name}"
    run("ninja", "-C", BUILD, path)
    return BUILD / path


def python():
    return Target(DEBIAN_PYTHON, WORKLOADS / "python" / "tasks.py")


def jvm():
    return Jvm(17, "-Xbatch", "-XX:+UseSerialGC",
               "-XX:CompileCommand=dontinline,Parked$Door::pass", "Parked")


@contextlib.contextmanager
def dotnet():
    with dotnets.edges("8", "spelling") as target:
        wait_until(lambda: "Edges.Work.Burn" in symtool("dump", "--no-debug-info", "-p",
                                                        target.pid).stdout, "the worker to start")
        yield target


def sweep(repeats, *subject):
    """What the calls gave. Of the allocations that have the same callers, `repeats` are failed."""
    done = run(driver("fail-allocations"), repeats, *subject, errors="replace")
    counts = re.search(r"(\d+) errors, \d+ marked, 0 problems\n\Z", done.stdout)
    assert int(counts[1]) > 20
    print(done.stdout.splitlines()[-1])
    return done.stdout


@pytest.mark.full
@pytest.mark.parametrize("start, sign", [
    (python, r"main\|.*tasks.py:41 python"), (jvm, r"inlinedInCompiled\|.*Parked.java:47"),
    (dotnet, r"(Edges|Truth).cs:[1-9]")], ids=["python", "jvm", "dotnet"])
def test_each_allocation_fails_in_turn_on_a_runtime(start, sign):
    with start() as target:
        assert re.search(sign, sweep(1, "process", target.pid))


def split(folder):
    return sample(folder / "program", "-g", "-gsplit-dwarf", compiler="g++")


def package(folder):
    binary = sample(folder / "program", "-gdwarf-4", "-gsplit-dwarf")
    objects = list(folder.glob("*.dwo"))
    run(program("dwp"), "-o", f"{binary}.dwp", *objects)
    for path in objects:
        path.unlink()
    return binary


def supplement_behind_a_link(folder):
    debug = sample(folder / "program.debug", "-g")
    run(program("dwz"), "-m", folder / "common", "-M", "common", debug,
        shutil.copy(debug, folder / "twin"))
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", debug, folder / "program")
    return folder / "program"


def embedded_symbols(folder):
    whole = sample(folder / "whole")
    run("objcopy", "--only-keep-debug", whole, folder / "mini")
    run(program("xz"), "-0", folder / "mini")
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={folder}/mini.xz", whole,
        folder / "program")
    return folder / "program"


def stripped_go(folder):
    run(program("go"), "build", "-ldflags=-s -w", "-o", folder / "program", SOURCES / "ledger.go",
        env={"GOCACHE": str(harness.CACHE / "go"), "GOPROXY": "off", "GOTOOLCHAIN": "local"})
    return folder / "program"


@pytest.mark.parametrize("build, sign", [
    (split, "shapes.hpp:"), (package, "scramble|"), (supplement_behind_a_link, "scramble|"),
    (embedded_symbols, "main|"), pytest.param(stripped_go, ".go:", marks=pytest.mark.full)])
def test_each_allocation_fails_in_turn_on_a_file(tmp_path, build, sign):
    assert sign in sweep(2, "file", build(tmp_path))


def race(locks, folder, *pids):
    """GCC 12's ThreadSanitizer can't start under the address randomisation of newer kernels."""
    return run(program("setarch"), "-R", driver("races"), locks, folder, driver("parked"), *pids,
               check=False, errors="replace", env={"TSAN_OPTIONS": "halt_on_error=1"})


@pytest.mark.full
def test_threads_share_a_context_without_a_race(tmp_path):
    with contextlib.ExitStack() as targets:
        pids = [targets.enter_context(start()).pid for start in (python, jvm, dotnet)]
        done = race("locked", tmp_path, *pids)
    assert done.returncode == 0, done.stderr[:8000]
    for sign in ("parked.c:", " python interpreted", " java jit", " dotnet jit"):
        assert sign in done.stdout
    assert len(list(tmp_path.glob("*.index"))) == 1


@pytest.mark.full
def test_without_its_locks_the_library_races(tmp_path):
    report = race("unlocked", tmp_path).stderr
    assert "WARNING: ThreadSanitizer" in report
    assert re.search(r"#\d+ \w+ \S*libsym/", report)
