"""`dump` against the interpreter's own tracebacks."""
import json
import shutil
from pathlib import Path

import pytest

import harness
from harness import functions, gaps
from pythons import (BUILDS, SCRIPTS, builds, check_dump, dump, names, plain, python_frames,
                     start, visible, wait_until_parked)

QUICK = ("debian", "3.9", "3.14")


def between(stack, inner, outer):
    """The frames that stand between two functions."""
    found = [frame.get("function") for frame in stack["frames"]]
    return stack["frames"][found.index(inner) + 1:found.index(outer)]


@builds(*QUICK)
def test_mixed(build):
    with build.start("mixed.py", witness="stacks") as target:
        threads = check_dump(target, build.minor)
    native = between(threads["t_qsort"], "compare", "t_qsort")
    order = ["qsort" if "qsort" in frame.get("function", "") else "ffi" for frame in native
             if "qsort" in frame.get("function", "") or "libffi" in frame.get("module", "")]
    assert order[0] == order[-1] == "ffi" and "qsort" in order
    assert names(threads["t_sort"])[-3:] == ["Sorter.run", "Sorter.key", "sort_leaf"]
    assert names(threads["t_init"])[-4:] == ["t_init", "Box.__init__", "Box.prop", "init_leaf"]

    shown = {"frames": visible(threads["t_gen"])}
    assert [frame["function"] for frame in between(shown, "gen_leaf", "Thread.run")] == \
        ["gen_inner", "gen_outer", "t_gen"]
    assert not [name for name in functions(shown) if "_PyEval" in (name or "")]
    if not build.stripped and not build.path:
        assert "time_sleep" in functions(shown)


@builds(*QUICK, where=lambda build: not build.jit)
@pytest.mark.parametrize("case, frames", [("unicode", 4), ("deep", 5004), ("bigtable", 4)])
def test_edges(build, case, frames):
    with build.start("edges.py", case, witness="stacks") as target:
        assert len(python_frames(check_dump(target, build.minor)["MainThread"])) == frames


@builds(*QUICK, where=lambda build: not build.jit)
def test_qualified_names(build):
    with build.start("kinds.py", witness="stacks") as target:
        threads = check_dump(target, build.minor)
    del threads["MainThread"], threads["witness"]
    assert {name: names(stack)[-2] for name, stack in threads.items()} == \
        {name: name for name in threads}


@pytest.mark.full
@builds("3.13", where=lambda build: build.name in ("3.9", "3.11", "3.13"))
def test_greenlet(build):
    with build.start("edges.py", "greenlet", packages=("numpy", "greenlet"),
                     witness="stacks") as target:
        stack = check_dump(target, build.minor)["MainThread"]
    assert len(python_frames(stack)) == 2
    assert "_greenlet" in stack["frames"][-1]["module"]


@builds("3.14", where=lambda build: build.minor >= 14)
def test_subinterpreter(build):
    with build.start("edges.py", "subinterp") as target:
        wait_until_parked(target)
        [stack] = dump(target)
    assert names(stack) == ["<module>", "subinterp", "Interpreter.exec", "<module>", "in_sub"]
    assert python_frames(stack)[0][2] == 3 and not gaps(stack)


@builds("debian", "3.14", where=lambda build: build.minor >= 11 and not build.jit)
def test_asyncio_tasks(build):
    with build.start("tasks.py") as target:
        expected = json.loads(target.lines[0].split(" ", 1)[1])
        found = {stack["task"]: stack for stack in dump(target) if "task" in stack}
    assert set(found) == set(expected) and "done" not in found
    # asyncio can't see through an asynchronous generator.
    assert names(found["consumer"]) == ["consume", "stream", "leaf", "sleep"]
    del expected["consumer"]
    assert {name: python_frames(found[name]) for name in expected} == expected
    for name, stack in found.items():
        parent = "parent of " + name.split()[0]
        assert stack.get("awaited_by") == (parent if parent in found else None), name
        assert not gaps(stack)


# ---- However the interpreter was linked and installed --------------------------------------------

@pytest.mark.parametrize("linking", ["shared", "static"])
def test_embedded(tmp_path, linking):
    [archive] = Path("/usr/lib/python3.11").glob("config-3.11-*/libpython3.11.a")
    libraries = ["-lpython3.11"] if linking == "shared" else [archive, "-lm", "-lz", "-lexpat"]
    harness.run("cc", "-O2", "-no-pie", "-fno-pic", SCRIPTS / "embed.c", "-o", tmp_path / "embed",
                *libraries)
    # With nothing exported, the static one can load no extension module.
    (tmp_path / "park.py").write_text("import time\nprint('READY', flush=True)\ntime.sleep(600)")
    script = SCRIPTS / "mixed.py" if linking == "shared" else tmp_path / "park.py"
    with start(tmp_path / "embed", script, env={"PYTHONHOME": "/usr"},
               witness="stacks" if linking == "shared" else None) as target:
        if linking == "shared":
            stack = check_dump(target, 11)["MainThread"]
        else:
            wait_until_parked(target)
            [stack] = dump(target)
            assert python_frames(stack) == [["<module>", str(script), 3]] and not gaps(stack)
    found = functions({"frames": visible(stack)})
    assert found[found.index("<module>") + 1] == "host_program"


def test_virtual_environment_deleted_from_disk(tmp_path):
    harness.run(harness.DEBIAN_PYTHON, "-m", "venv", "--copies", "--without-pip", tmp_path / "env")
    with start(tmp_path / "env/bin/python", SCRIPTS / "mixed.py", witness="stacks") as target:
        check_dump(target, 11)
        shutil.rmtree(tmp_path / "env")
        harness.need_root()
        check_dump(target, 11)


@builds("debian", where=lambda build: build.name in ("debian", "3.9", "3.13"))
def test_container(build, tmp_path):
    """The interpreter has other thread IDs, and a path that only it can see."""
    harness.need_root()
    python = build.executable().resolve()
    inside = (f"mount -t tmpfs none {tmp_path} && cp {python} {tmp_path}/snake && "
              f"exec {tmp_path}/snake {SCRIPTS}/mixed.py")
    prefix = python.parents[1]
    with start("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", inside, witness="stacks",
               env={"PYTHONHOME": str(prefix)}) as target:
        outer = target.pid
        target.pid = harness.only_child(outer)
        try:
            check_dump(target, build.minor)
        finally:
            target.pid = outer


@pytest.mark.full
@pytest.mark.parametrize("specs, minor", [
    (("python=3.12.0",), 12), (("python=3.13.0", "python_abi=3.13=*_cp313"), 13),
    (("python=3.14.0", "python_abi=3.14=*_cp314"), 14)], ids=["3.12.0", "3.13.0", "3.14.0"])
def test_other_patch_releases(specs, minor):
    with start(harness.conda(*specs) / "bin/python", SCRIPTS / "mixed.py",
               witness="stacks") as target:
        check_dump(target, minor)
        assert {stack.get("task") for stack in dump(target)} == {None, "Task-1", "waiter"}


# ---- Versions that are not known -----------------------------------------------------------------

def check_unsupported(target):
    wait_until_parked(target)
    [stack] = dump(target)
    assert gaps(stack) == ["unsupported-runtime"] and not python_frames(stack)
    assert "_PyEval_EvalFrameDefault" in functions(stack)
    assert "3.8 to 3.15" in harness.symtool("dump", "-p", target.pid).stdout


def test_later_version(tmp_path):
    """3.14, whose published version says 3.99."""
    python = BUILDS["3.14"].executable().resolve()
    image = bytearray(python.read_bytes())
    position = image.index(b"\x0e\x03" + bytes(12), image.rindex(b"xdebugpy\xf0"))
    image[position] = 99
    (tmp_path / "python").write_bytes(image)
    (tmp_path / "python").chmod(0o755)
    with start(tmp_path / "python", "-c", "print('READY', flush=True); input()",
               env={"PYTHONHOME": str(python.parents[1])}) as target:
        check_unsupported(target)
    summary = harness.symtool("record", "-F", 999, "-f", "folded", "--", tmp_path / "python", "-c",
                              "for _ in range(3_000_000): pass",
                              env={"PYTHONHOME": str(python.parents[1])}).stderr
    assert summary.count("3.8 to 3.15") == 1


@pytest.mark.full
def test_earlier_version():
    with start(harness.conda("python=3.7") / "bin/python", SCRIPTS / "edges.py",
               "unicode") as target:
        check_unsupported(target)


@pytest.mark.full
def test_layouts_match_the_headers():
    folder = harness.ROOT / "plugins" / "python"
    pythons = [build.executable() for build in BUILDS.values() if plain(build) and build.minor < 13]
    made = harness.run(harness.DEBIAN_PYTHON, folder / "generate_layouts.py", *pythons)
    kept = (folder / "layouts.inc").read_text()
    rows = made.stdout.split("\n", 1)[1].split("\n},\n")[:-1]
    assert rows and all(row in kept for row in rows)
