"""Memory, descriptors and CPUs where processes, mappings or threads are very many."""
import contextlib
import os
import resource
from pathlib import Path

import pytest

import harness
import machines
from harness import DEBIAN_PYTHON, Target, functions, gaps, total, wait_until
from machines import Recording, memory_mb

SOURCES = harness.WORKLOADS / "isolation"


def await_samples(recording, count):
    wait_until(lambda: total(recording.stacks()) >= count, f"{count} samples")


def test_forked_workers_share_their_mappings(hosted):
    """Those that were there before the recording, and those that it sees forked. Copies of their
    own would take 90 MB."""
    with Target(hosted, "prefork", 15000, 25) as server, Recording("-p", server.pid) as recording:
        server.send()
        wait_until(lambda: harness.holding(recording.stacks(), "compute"), "the second forks")
        assert memory_mb(recording.pid, "VmHWM") < 35


@pytest.mark.parametrize("options, most", [([], 60), (["--memory", "16M"], 30)])
def test_the_budget_bounds_the_buffers(hosted, options, most):
    with Target(hosted, "spin") as target, \
            Recording("-p", target.pid, "-F", 9999, *options) as recording:
        await_samples(recording, 100)
        assert memory_mb(recording.pid, "VmHWM") < most


def test_tables_on_disk_give_the_same_frames():
    """With the least budget, the interpreter's and libc's DWARF go straight to disk."""
    def frames(stacks):
        found = {}
        for stack in stacks:
            for frame in stack["frames"]:
                if frame.get("language") == "c" and "address" in frame:
                    found.setdefault((frame["module"], frame["address"]), set()).add(
                        (frame.get("function"), frame.get("file"), frame.get("line")))
        return found

    with Target(DEBIAN_PYTHON, machines.SOURCES / "service.py", "busy") as target, \
            Recording("-p", target.pid, "--memory", "8M") as small, \
            Recording("-p", target.pid, "--memory", "1G") as large:
        await_samples(small, 20)
        await_samples(large, 20)
        assert " (deleted)" in Path(f"/proc/{small.pid}/maps").read_text()
        assert memory_mb(small.pid, "VmHWM") < memory_mb(large.pid, "VmHWM") - 8
        ours, theirs = frames(small.stop()), frames(large.stop())
    callers = [place for place in ours.keys() & theirs.keys()
               if any(name in ("__libc_start_call_main", "Py_RunMain") for name, *_ in ours[place])]
    assert len(callers) >= 2 and all(line for place in callers for *_, line in theirs[place])
    assert all(ours[place] == theirs[place] for place in callers)


@pytest.mark.parametrize("size", ["1M", "plenty"])
def test_a_bad_budget_is_refused(size):
    done = harness.symtool("record", "--memory", size, "--", "true", check=False)
    assert done.returncode == 2 and "--memory takes a size of 8M or more" in done.stderr


@pytest.mark.parametrize("count", [1200, pytest.param(5000, marks=pytest.mark.full)])
def test_blocked_threads_need_few_descriptors(count):
    harness.need_root()
    with Target(DEBIAN_PYTHON, SOURCES / "blocked.py", count) as target:
        machines.await_stillness(target.pid)
        found = harness.stacks(
            "record", "-p", target.pid, "--mode", "wall", "-d", 1,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    parked = {stack["thread"] for stack in found
              if "park" in functions(stack, "python") and not gaps(stack)}
    assert parked == {f"parked-{number}" for number in range(count)}


def test_a_crowded_process_has_its_children_followed_and_no_stranger(hosted):
    script = (f"import subprocess, sys; sys.argv[1:] = ['300']; "
              f"exec(open('{SOURCES}/blocked.py').read().replace('stdin.read', 'stdin.readline')); "
              f"subprocess.run(['{hosted}', 'spin'])")
    with Target(DEBIAN_PYTHON, "-c", script) as target, \
            Recording("-p", target.pid, "-F", 499) as recording, Target(hosted, "spin"):
        target.send()
        wait_until(lambda: len(harness.holding(recording.stacks(), "compute")) >= 20, "the child")
        found = recording.stop()
        assert {stack["pid"] for stack in found} <= {target.pid, harness.only_child(target.pid)}
    assert not any(map(gaps, harness.holding(found, "compute")))


def test_dump_waits_once_for_all_stuck_threads(hosted):
    """With a wait for each, this would outlast the test's patience."""
    with Target(hosted, "stuck", 400) as target:
        tasks = Path(f"/proc/{target.pid}/task")
        wait_until(lambda: sum(") D " in stat.read_text() for stat in tasks.glob("*/stat")) == 400,
                   "the threads to stick")
        found = harness.stacks("dump", "-p", target.pid, timeout=harness.PATIENCE)
    assert len(found) == 401 and "main" in functions(found[0])
    assert len(harness.holding(found, "wait_for_child")) == 400


@pytest.mark.full
def test_six_pythons_with_workers_beside_a_compiler(tmp_path):
    pythons = [harness.conda(f"python=3.{minor}") / "bin" / "python" for minor in range(9, 15)]
    source = harness.WORKLOADS / "symbols" / "orbit.rs"
    with machines.cgroup() as group, contextlib.ExitStack() as stack:
        for python in pythons:
            stack.enter_context(Target(*group.command(python, SOURCES / "workers.py", 50)))
        recording = stack.enter_context(Recording("--cgroup", group.folder, "-F", 499))
        for _ in range(4):
            harness.run(*group.command(harness.program("rustc"), "-g", "-O", source, "-o",
                                       tmp_path / "orbit"))
        wait_until(lambda: len({found["pid"] for found in
                                harness.holding(recording.stacks(), "handle")}) == 300,
                   "a sample of each worker")
        peak = memory_mb(recording.pid, "VmHWM")
        found = recording.stop()
    print(f"peak {peak:.0f} MB on {os.cpu_count()} CPUs")
    assert any(frame.get("language") == "rust" for one in found for frame in one["frames"])
    assert peak < 100
