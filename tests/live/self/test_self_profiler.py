"""examples/self_profiler.c, and self.h under a fast signal."""
import os
import re
import shutil
from pathlib import Path

import pytest

import harness
import preloads
from harness import BUILD, DEBIAN_PYTHON, ROOT, WORKLOADS, run
from abi.abi_support import Installed
from python import pythons


def samples_in(stacks, function):
    return sum(count for stack, count in stacks.items() if function in stack)


def has_gap(stack):
    return any(frame.startswith(("[gap: ", "[lost]")) for frame in stack)


def test_threads_children_closed_descriptors_and_exec(tmp_path):
    tree, library = Installed(tmp_path / "tree"), tmp_path / "self_profiler.so"
    source = shutil.copy(ROOT / "examples" / "self_profiler.c", tmp_path)
    tree.shell(re.search(r"cc -shared .*", Path(source).read_text())[0], cwd=tmp_path)
    (tmp_path / "out").write_text("stale 1\n")
    done = run(DEBIAN_PYTHON, WORKLOADS / "self" / "daemon.py", cwd=tmp_path, check=False,
               env={**tree.env, "LD_PRELOAD": str(library), "SELF_PROFILE": "out",
                    "SELF_PROFILE_HZ": "200"})
    assert (done.returncode, done.stderr) == (7, "")
    stacks = preloads.read_folded((tmp_path / "out").read_text())
    assert ("stale",) not in stacks
    # Each works for 30 periods. A signal comes up to a tick late, which moves some to a neighbour.
    for function in "in_thread", "in_child", "after_closing", "after_exec":
        assert 15 <= samples_in(stacks, function) <= 45, (function, stacks)


def test_a_file_that_cannot_be_written(tmp_path):
    done = run("true", env={"LD_PRELOAD": str(preloads.PROFILER),
                            "SELF_PROFILE": str(tmp_path / "no" / "file")})
    assert done.stderr == f"self_profiler: {tmp_path}/no/file: No such file or directory\n"


def test_no_privilege_is_needed():
    """Not even the right to read /proc/self/mem, which a process loses as it changes its user."""
    harness.need_root()
    script = """if 1:
        import os, time
        def as_nobody():
            while time.process_time() < began + 0.2: pass
        os.setuid(65534)
        began = time.process_time()
        as_nobody()"""
    output = f"/dev/shm/libsym-self-{os.getpid()}"
    try:
        open(output, "x").close()
        os.chmod(output, 0o666)
        run(DEBIAN_PYTHON, "-c", script, env={"LD_PRELOAD": str(preloads.PROFILER),
                                              "SELF_PROFILE": output})
        assert samples_in(preloads.read_folded(Path(output).read_text()), "as_nobody") >= 10
    finally:
        os.unlink(output)


@pythons.builds("debian", where=pythons.spread)
def test_no_impossible_stack(build, full):
    wanted = 100_000 if full and build is pythons.DEBIAN else 5000
    chains = {f"{chain}{n}" for chain in "ab" for n in range(1, 9)}
    possible = {("<module>", "main", *(f"{chain}{n}" for n in range(1, depth + 1)))
                for chain in "ab" for depth in range(9)}
    seen, marked, total = set(), 0, 0
    while total < wanted:  # on a busy machine some are lost, since the unwinder falls behind
        stacks, _ = preloads.paced(build.executable(), pythons.SCRIPTS / "torn.py", 40, hz=10000,
                                   samples=wanted - total + 100)
        del stacks[("[lost]",)]
        for stack, count in stacks.items():
            names = tuple(name for name in stack if name in chains | {"<module>", "main"})
            names = names[names[:1] == ("main",):]  # the interpreter's own
            assert names in possible or has_gap(stack) and len(names) <= 1, stack
            seen.add(names)
            total += count
            marked += count * has_gap(stack)
    print(f"{marked} of {total} samples have a gap")
    assert len(seen) > 8 and marked <= 0.005 * total


def test_a_soak_that_allocates_forks_and_loads(full):
    wanted = 100_000 if full else 5000
    done = run(BUILD / "tests/unit/self/self-soak", wanted)
    samples, whole, right, wrong, children = map(int, done.stdout.split())
    assert samples >= wanted and right and children and not wrong
    assert whole > samples / 4  # a sample in a library that is about to go is not


@pytest.mark.parametrize("compiler", ["musl-gcc", "aarch64-linux-gnu-gcc"])
def test_it_compiles_elsewhere(compiler, tmp_path):
    for name in "linux", "asm-generic", "xxhash.h", f"{os.uname().machine}-linux-gnu/asm":
        if compiler == "musl-gcc" or name == "xxhash.h":
            (tmp_path / name.rpartition("/")[2]).symlink_to(f"/usr/include/{name}")
    sources = [*ROOT.glob("libsym/self/*.c"), *ROOT.glob("libsym/capture/*.c"),
               ROOT / "libsym/api/self.c", ROOT / "examples/self_profiler.c"]
    run(harness.program(compiler), "-c", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror",
        "-Wno-missing-field-initializers", "-I", ROOT / "libsym", "-I", ROOT / "libsym/include",
        "-isystem", tmp_path, *sources, cwd=tmp_path)
