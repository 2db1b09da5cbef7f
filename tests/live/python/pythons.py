"""The builds of CPython under test, and ways to compare their stacks with their own account."""
import json
import platform
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import harness

SCRIPTS = harness.WORKLOADS / "python"
FUTEX = {"x86_64": "202", "aarch64": "98"}[platform.machine()]


class Build(NamedTuple):
    name: str
    minor: int
    specs: tuple = ()
    path: str = ""
    jit: bool = False
    stripped: bool = False

    def executable(self, *packages):
        if self.path:
            return Path(harness.program(self.path))
        prefix = harness.conda(*self.specs, *packages)
        return self._stripped(prefix) if self.stripped else prefix / "bin" / "python"

    def _stripped(self, prefix):
        def make(folder):
            (folder / "bin").mkdir(parents=True)
            (folder / "lib").symlink_to(prefix / "lib")
            shutil.copy(prefix / "bin" / "python", folder / "bin")
            harness.run("strip", folder / "bin" / "python")
        return harness.cached(f"python-{self.name}", make) / "bin" / "python"

    def start(self, script, *arguments, packages=(), witness=None, ready="READY"):
        return start(self.executable(*packages), SCRIPTS / script, *arguments, witness=witness,
                     ready=ready, env={"PYTHON_JIT": str(int(self.jit))})


def start(*command, witness=None, env=None, **options):
    env = {"PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1", "OPENBLAS_NUM_THREADS": "1",
           **(env or {})}
    if witness:
        env.update(WITNESS=witness, PYTHONPATH=str(SCRIPTS / "witness"))
    return harness.Target(*command, env=env, **options)


DEBIAN = Build("debian", 11, path=harness.DEBIAN_PYTHON)
BUILDS = {build.name: build for build in [
    DEBIAN,
    Build("debug", 11, path="/usr/bin/python3.11d"),
    *(Build(f"3.{minor}", minor, (f"python=3.{minor}",)) for minor in range(8, 16)),
    *(Build(f"3.{minor}t", minor, (f"python-freethreading=3.{minor}",)) for minor in (13, 14)),
    *(Build(f"3.{minor}-jit", minor, (f"python=3.{minor}",), jit=True) for minor in (13, 14, 15)),
    *(Build(f"3.{minor}-stripped", minor, (f"python=3.{minor}",), stripped=True)
      for minor in (9, 13)),
]}


def builds(*quick, where=lambda build: True):
    """Runs a test on the builds that are named, and with --full on all that `where` accepts."""
    return pytest.mark.parametrize("build", [
        pytest.param(build, id=name, marks=[] if name in quick else [pytest.mark.full])
        for name, build in BUILDS.items() if where(build)])


def plain(build):
    return not build.jit and not build.stripped


def spread(build):
    """One build for each way of keeping frames."""
    return build.name in ("debian", "3.9", "3.12", "3.14", "3.14t")


both_samplers = pytest.mark.parametrize("sampler", ["bpf", "ptrace"])
RATE = {"bpf": 4999, "ptrace": 2999, "perf": 999}


def record(target, samples, sampler, *arguments, **options):
    return harness.record(target.pid, samples, *arguments, sampler=sampler, hz=RATE[sampler],
                          **options)


def is_whole(stack):
    return python_frames(stack) and not harness.gaps(stack)


def python_frames(stack):
    """[function, file, line] of each Python frame, leaf first."""
    return [[frame.get("function"), frame.get("file"), frame.get("line")]
            for frame in stack["frames"] if frame["kind"] == "interpreted"]


def names(stack):
    """The Python functions, root first."""
    return [frame[0] for frame in reversed(python_frames(stack))]


def as_known_to(minor, frames):
    """Before 3.11 the interpreter's own names lack their class."""
    if minor >= 11:
        return frames
    return [[name and name.rpartition(".")[2], *rest] for name, *rest in frames]


def visible(stack):
    return [frame for frame in stack["frames"] if "internal" not in frame.get("flags", [])]


def dump(target):
    return harness.stacks("dump", "-p", target.pid)


def wait_until_parked(target):
    """Until each thread is in a system call: sleeping, or for the witness, reading."""
    def is_parked():
        calls = [(task / "syscall").read_text().split()[0]
                 for task in Path(f"/proc/{target.pid}/task").iterdir()]
        return not {"running", "-1", FUTEX} & set(calls)
    harness.wait_until(is_parked, "the threads to park")


def tracebacks(target):
    """Each thread's frames by its name, as the witness inside the target sees them."""
    wait_until_parked(target)
    target.send()
    found = json.loads(target.expect("STACKS").split(" ", 1)[1])
    wait_until_parked(target)
    return found


def check_dump(target, minor):
    """Asserts that a dump equals the tracebacks, and returns its stacks by thread name."""
    expected = tracebacks(target)
    found = {stack["thread"]: stack for stack in dump(target) if "tid" in stack}
    assert set(found) == {*expected, "witness"}
    for name, frames in expected.items():
        assert as_known_to(minor, python_frames(found[name])) == frames, name
        # Inside throw(), some versions' own tracebacks stop short of the thread's root.
        is_cut = frames[-1][0] == "delegate"
        assert harness.gaps(found[name]) == ["inconsistent-runtime"] * is_cut, name
    return found
