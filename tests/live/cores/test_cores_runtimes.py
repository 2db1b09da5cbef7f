"""A core gives the same managed frames as the living process did."""
import pytest

import jvms
from core_files import allow_cores, dump_core
from harness import DEBIAN_PYTHON, WORKLOADS, Target, functions, gaps, stacks, wait_until


def managed(found, language):
    """By thread or task, the names and lines of its frames in one language."""
    result = {}
    for stack in found:
        frames = [(frame.get("function"), frame.get("line")) for frame in stack["frames"]
                  if frame.get("language") == language]
        if frames:
            result[stack.get("thread") or stack["task"]] = frames
    return result


@pytest.fixture(params=["kernel", "gcore"])
def maker(request):
    return request.param


def test_python(maker, tmp_path):
    def parked():
        found = stacks("dump", "-p", target.pid)
        return sum("clock_nanosleep" in functions(stack) for stack in found) == 5 and found

    with Target(DEBIAN_PYTHON, WORKLOADS / "python" / "mixed.py", cwd=tmp_path,
                preexec_fn=allow_cores) as target:
        live = managed(wait_until(parked, "five threads to sleep"), "python")
        found = stacks("dump", "--core", dump_core(maker, target, tmp_path))
    assert [name for name, _ in live["t_qsort"][:3]] == ["qsort_leaf", "compare", "t_qsort"]
    assert "waiter" in live
    assert managed(found, "python") == live
    assert not any(map(gaps, found))


def test_jvm(maker, tmp_path):
    """Small heaps and code caches keep the core small."""
    command = jvms.command(17, "-Xmx32m", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=16m",
                           "-XX:CompressedClassSpaceSize=8m", "-XX:-UsePerfData", "Parked")
    with Target(*command, cwd=tmp_path, env={"MALLOC_ARENA_MAX": "1"},
                preexec_fn=allow_cores) as target:
        parked = [line.split(maxsplit=1)[1] for line in target.lines if line.startswith("THREAD")]
        live = managed(stacks("dump", "-p", target.pid), "java")
        core = dump_core(maker, target, tmp_path)
    found = [stack for stack in stacks("dump", "--core", core) if stack.get("thread") in parked]
    core.unlink()
    assert len(parked) > 3
    assert managed(found, "java") == {name: live[name] for name in parked}
    assert not any(map(gaps, found))
