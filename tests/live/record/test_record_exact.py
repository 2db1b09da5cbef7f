"""An ordinary user's default profile is true, on a busy machine too, and harms nothing."""
import contextlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import harness
from harness import Target, functions, holding, parse_stacks, share, total
from record_support import PYTHON, WORKLOADS, await_cpu, status, threads

FULL = pytest.mark.full


def build(public, name):
    harness.run(harness.program("gcc"), "-O2", "-g", "-D_GNU_SOURCE", "-pthread",
                WORKLOADS / f"{name}.c", "-o", public / name)
    return public / name


@pytest.fixture(scope="module")
def forbid(public):
    return build(public, "forbid")


@pytest.fixture(scope="module")
def workers(public):
    return build(public, "workers")


@pytest.fixture(scope="module")
def bursts(public):
    return shutil.copy(WORKLOADS / "bursts.py", public)


@pytest.fixture(scope="module")
def with_perf(nobody):
    done = nobody.symtool("record", "--sampler", "perf", "--", "true", check=False)
    harness.need("can't use" not in done.stderr, "needs kernel.perf_event_paranoid at 2 or lower")


@contextlib.contextmanager
def busy_cpus(scenes):
    with contextlib.ExitStack() as spinners:
        for _ in os.sched_getaffinity(0):
            spinners.enter_context(Target(scenes, "spin"))
        yield


def record(nobody, *command, hz=999, under=(), sampler="auto"):
    done = harness.run(*nobody.prefix, *under, nobody.binary, "record", "-f", "json", "-F", hz,
                       "--sampler", sampler, "--", *command, cwd="/")
    return parse_stacks(done.stdout), done.stderr


def is_late(stack):
    return any("late" in frame.get("flags", []) for frame in stack["frames"])


@pytest.mark.parametrize("perf", ["allowed", "forbidden"])
@pytest.mark.parametrize("busy, seconds, tolerance", [
    (True, 2, 0.12), pytest.param(True, 15, 0.04, marks=FULL),
    pytest.param(False, 15, 0.04, marks=FULL)])
def test_shares_follow_the_cpu_clock(nobody, scenes, forbid, bursts, perf, busy, seconds,
                                     tolerance):
    """The tolerances allow for chance: a short run has a few hundred stops, a long one 4,000."""
    with busy_cpus(scenes) if busy else contextlib.nullcontext():
        stacks, said = record(nobody, "sh", "-c", f"sleep 0.1; {PYTHON} {bursts} {seconds}; true",
                              under=[forbid, "perf_event_open"] if perf == "forbidden" else [])
    assert ("sampling with ptrace" in said) or perf == "allowed"
    truth = json.loads(re.search(r"TRUTH (.*)", said).group(1))
    stacks = [stack for stack in stacks if "main" in functions(stack, "python")]
    assert not any(map(is_late, stacks))
    assert {functions(stack, "python")[0] for stack in holding(stacks, "deflate")} == {"compress"}
    for job, expected in truth.items():
        found = share(stacks, lambda stack: functions(stack, "python")[0] == job)
        assert found == pytest.approx(expected, abs=tolerance), job
    assert sum(stack["weight_ns"] for stack in stacks) == pytest.approx(seconds * 1e9, rel=0.1)


def test_no_stack_is_torn(nobody, scenes, public):
    torn = shutil.copy(harness.WORKLOADS / "python" / "torn.py", public)
    with busy_cpus(scenes):
        stacks, _ = record(nobody, "sh", "-c", f"ulimit -t 1; ({PYTHON} {torn} >&2); true")
    chains = [[f"{letter}{depth}" for depth in range(1, 9)] for letter in "ab"]
    found = [functions(stack, "python")[::-1] for stack in stacks]
    found = [names[2:] for names in found if names[:2] == ["<module>", "main"]]
    assert len(found) > 100
    assert all(any(names == chain[:len(names)] for chain in chains) for names in found)
    assert not any(map(is_late, stacks))


def test_without_ptrace_frames_are_marked(nobody, with_perf, forbid, bursts):
    stacks, said = record(nobody, PYTHON, bursts, 0.2, under=[forbid, "ptrace"])
    assert "marked late" in said and "seccomp" in said
    assert holding(stacks, "compress")
    assert all(is_late(stack) for stack in stacks if functions(stack, "python"))


def test_a_native_program_is_never_stopped(nobody, with_perf, workers):
    _, said = record(nobody, workers, 0, 50, 4000)
    assert "FAILURES 0 STOPS 0\n" in said


def test_a_stop_fails_no_call(nobody, workers):
    harness.need(os.uname().machine == "x86_64", "needs x86-64")
    _, said = record(nobody, workers, 0, 3000, 20, hz=19999, sampler="ptrace")
    failures, stops = map(int, re.search(r"FAILURES (\d+) STOPS (\d+)", said).groups())
    assert failures == 0 < stops


@FULL
def test_a_large_pool_gets_its_share(nobody, workers):
    stacks, _ = record(nobody, workers, 300, 600, 2000, hz=499, sampler="ptrace")
    pooled, steady = (total(holding(stacks, name)) for name in ("pooled", "steady"))
    assert pooled / (pooled + steady) == pytest.approx(0.5, abs=0.1)


def test_an_interpreters_child_gains_its_privileges(nobody, with_perf, public):
    program = public / "privileged-id"
    shutil.copy(harness.program("id"), program)
    shutil.chown(program, 65533)
    program.chmod(0o4755)
    script = f"import subprocess; sum(range(10**7)); subprocess.run(['{program}'], stdout=2)"
    _, said = record(nobody, PYTHON, "-c", script)
    assert "euid=65533" in said


@pytest.mark.parametrize("mishap", ["stalled", "killed"])
def test_a_running_interpreter_outlasts_symtool(nobody, with_perf, public, mishap):
    harness.need(not Path("/proc/sys/kernel/yama").exists() or
                 Path("/proc/sys/kernel/yama/ptrace_scope").read_text() == "0\n",
                 "needs kernel.yama.ptrace_scope=0")
    script = shutil.copy(WORKLOADS / "unlocked.py", public)
    with Target(*nobody.prefix, PYTHON, script, cwd="/") as target, harness.Background(
            [*nobody.prefix, nobody.binary, "record", "-f", "json", "-F", "999", "-p",
             str(target.pid)], stdout=subprocess.PIPE, cwd="/") as recorder:
        first = json.loads(recorder.stdout.readline())
        assert not is_late(first)
        if mishap == "killed":
            recorder.kill()
        await_cpu(target.pid, 0.3)
        harness.wait_until(lambda: all(status(target.pid, "TracerPid", tid) == "0"
                                       for tid in threads(target.pid)), "every thread to be free")
        recorder.kill()


def test_doctor_describes_the_choice(nobody, with_perf, forbid):
    assert "by brief ptrace stops" in nobody.symtool("doctor").stdout
    assert "marked late" in harness.run(*nobody.prefix, forbid, "ptrace", nobody.binary, "doctor",
                                        cwd="/").stdout
