import random
import re
import shutil

import pytest

from core_files import allow_cores, dump_core
from harness import (WORKLOADS, Target, functions, gaps, parse_stacks, program, run, stacks,
                     symtool, wait_until)

SOURCE = WORKLOADS / "cores" / "crash.c"
OWN = ["compare", "inner", "outer", "main", "wait_for_ever", "waiter"]


def own_frames(found):
    return [[name for name in functions(stack) if name in OWN] for stack in found]


def make(folder, maker, *flags):
    run("gcc", "-O2", "-g", *flags, "-o", folder / "crash", SOURCE)
    with Target(folder / "crash", cwd=folder, preexec_fn=allow_cores) as target:
        wait_until(lambda: all("pause" in str(functions(stack))
                               for stack in stacks("dump", "-p", target.pid)), "both to park")
        return dump_core(maker, target, folder)


@pytest.fixture(params=["kernel", "gcore"])
def core(request, tmp_path):
    return make(tmp_path, request.param)


def test_every_thread_has_the_frames_that_gdb_shows(core):
    found = stacks("dump", "--core", core)
    assert own_frames(found) == [["wait_for_ever", "compare", "inner", "outer", "main"],
                                 ["wait_for_ever", "waiter"]]
    assert not any(map(gaps, found))
    truth = run(program("gdb"), "-nx", "-batch", "-ex", "thread apply all -ascending bt",
                core.parent / "crash", core).stdout.split("\nThread 1 ")[1]
    lines = [frame["line"] for stack in found for frame in stack["frames"]
             if frame.get("file", "").endswith("crash.c")]
    assert lines == [int(line) for line in re.findall(r"crash\.c:(\d+)", truth)]
    assert [stack["tid"] for stack in found] == [int(t) for t in re.findall(r"LWP (\d+)", truth)]
    assert found[0]["process"] == "crash" and found[0]["pid"] == found[0]["tid"]


def test_a_rebuilt_program_gives_no_names_until_the_right_one_is_given(core):
    folder = core.parent
    shutil.move(folder / "crash", folder / "kept")
    run("gcc", "-O1", "-g", "-o", folder / "crash", SOURCE)
    found = stacks("dump", "--core", core)
    assert own_frames(found) == [[], []]
    assert "build-id-mismatch" in {frame.get("reason") for frame in found[0]["frames"]}
    assert "main" in own_frames(stacks("dump", "--core", core, "-e", folder / "kept"))[0]


def test_a_rebuilt_program_without_a_build_id(tmp_path):
    core = make(tmp_path, "kernel", "-Wl,--build-id=none")
    assert "main" in own_frames(stacks("dump", "--core", core))[0]
    run("gcc", "-O1", "-g", "-Wl,--build-id=none", "-o", tmp_path / "crash", SOURCE)
    assert own_frames(stacks("dump", "--core", core)) == [[], []]


def test_a_core_from_another_machine(core, tmp_path):
    root = tmp_path / "root"
    paths = {frame["module"] for stack in stacks("dump", "--core", core)
             for frame in stack["frames"]}
    for path in paths:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    (tmp_path / "crash").unlink()
    found = stacks("dump", "--core", core, "--sysroot", root)
    assert own_frames(found)[1] == ["wait_for_ever", "waiter"] and not any(map(gaps, found))


@pytest.mark.parametrize("flags", [[], ["-static"], ["-mbranch-protection=standard"]], ids=str)
def test_arm64_from_qemu(tmp_path, flags):
    # The waiter could be caught in lazy binding, for which glibc 2.36 has wrong rules.
    run(program("aarch64-linux-gnu-gcc"), "-O2", "-g", "-Wl,-z,now", *flags, "-o",
        tmp_path / "crash", SOURCE)
    root = "/usr/aarch64-linux-gnu"
    run(program("qemu-aarch64"), "-L", root, tmp_path / "crash", "abort", cwd=tmp_path,
        preexec_fn=allow_cores, check=False)
    core, = tmp_path.glob("qemu_crash_*.core")
    done = symtool("dump", "-f", "json", "--core", core, "--sysroot", root)
    found = parse_stacks(done.stdout)
    assert own_frames(found) == [["compare", "inner", "outer", "main"], ["wait_for_ever", "waiter"]]
    assert "abort" in functions(found[0]) and not any(map(gaps, found))
    assert "signal 6" in done.stderr


def test_a_truncated_core_warns_and_shows_gaps(tmp_path):
    core = make(tmp_path, "kernel")
    core.write_bytes(core.read_bytes()[:core.stat().st_size // 2])
    done = symtool("dump", "-f", "json", "--core", core)
    assert "truncated" in done.stderr
    assert [gaps(stack) for stack in parse_stacks(done.stdout)] == [["memory-unreadable"]] * 2


def test_damaged_cores_never_crash(tmp_path):
    core = make(tmp_path, "kernel")
    generator = random.Random(5)
    with open(core, "r+b", buffering=0) as file:
        head = file.read(20000)
        for _ in range(40):
            damaged = bytearray(head)
            for _ in range(30):
                damaged[generator.randrange(20, generator.choice([3000, len(head)]))] = (
                    generator.choice([0, 0xff, generator.randrange(256)]))
            file.seek(0)
            file.write(damaged)
            done = symtool("dump", "--core", core, "--no-debug-info", check=False)
            assert done.returncode in (0, 1)


@pytest.mark.parametrize("path, words", [("/no/such/core", "No such file"), (SOURCE, "not a core"),
                                         ("/bin/sh", "not a core"), ("/tmp", "not a regular")])
def test_what_is_no_core_gets_one_line(path, words):
    done = symtool("dump", "--core", path, check=False)
    assert done.returncode == 1 and words in done.stderr and done.stderr.count("\n") == 1
