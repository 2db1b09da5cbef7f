"""A CPU that is offline at the start, by a stand-in for the kernel's answer. `tools/dev
release-check hotplug` takes real CPUs offline, under qemu."""
import os
import signal
import uuid

import pytest

import harness
from harness import Target, functions, holding, wait_until
from record_support import PYTHON, Recorder

PINNED = harness.WORKLOADS / "machine" / "pinned.py"


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    library = tmp_path_factory.mktemp("offline") / "offline_cpu.so"
    harness.run(harness.program("gcc"), "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library,
                harness.WORKLOADS / "machine" / "offline_cpu.c")
    return library


@pytest.mark.parametrize("mode", ["cpu", "wall"])
@pytest.mark.parametrize("target", ["-p", "--target"])
def test_a_cpu_that_comes_online_is_sampled(stand_in, target, mode, tmp_path):
    harness.need_root()
    cpus = sorted(os.sched_getaffinity(0))
    harness.need(len(cpus) > 1, "needs two CPUs")
    offline, name = tmp_path / "offline", uuid.uuid4().hex
    offline.touch()
    environment = {**os.environ, "LD_PRELOAD": str(stand_in), "OFFLINE_FILE": str(offline),
                   "OFFLINE_CPU": str(cpus[1]), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    script = (f"{PYTHON} {PINNED} {cpus[0]} 600 {name} & echo READY $!; read go; kill $!; "
              f"exec {PYTHON} {PINNED} {cpus[1]} 600 {name}")
    with Target("taskset", "-c", cpus[0], "sh", "-c", script) as shell, \
            Recorder(tmp_path, "bpf", "--mode", mode, target, shell.pid if target == "-p" else name,
                     hz=99, env=environment) as recorder:
        def spinning():
            return [stack for stack in holding(recorder.stacks(), "spin")
                    if stack["pid"] == shell.pid and stack.get("state", "running") == "running"]

        # Only the CPU that symtool can't hear of yet runs the exec.
        os.sched_setaffinity(shell.pid, {cpus[1]})
        shell.send()
        wait_until(lambda: os.readlink(f"/proc/{shell.pid}/exe") == PYTHON, "the exec")
        offline.unlink()
        wait_until(lambda: len(spinning()) >= 20, "samples from the new CPU")
        assert recorder.finish(signal.SIGINT) == 0
    assert {tuple(functions(stack, "python")) for stack in spinning()} == {
        ("spin", "main", "<module>")}
