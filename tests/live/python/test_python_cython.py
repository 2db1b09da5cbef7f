"""Cython's functions, against its own traceback."""
import json
import shutil

import pytest

import harness
from harness import gaps
from pythons import SCRIPTS, dump, start, visible

SOURCE = SCRIPTS / "cy" / "kernels.pyx"
HOT_LOOP = next(number for number, line in enumerate(SOURCE.read_text().split("\n"), 1)
                if "# HOT" in line)
NAMES = ["run", "<lambda>", "Plain.produce", "grid.area.__get__", "grid.step", "calc_sum",
         "calc_sum.inner", "both_ways", "spin"]


@pytest.fixture(scope="module", params=[
    "debian", pytest.param("newest", marks=pytest.mark.full),
    pytest.param("newest as C++", marks=pytest.mark.full)])
def built(request, tmp_path_factory):
    """The interpreter, and a folder with the package in it."""
    python = (harness.DEBIAN_PYTHON if request.param == "debian" else
              harness.conda("python=3.13", "cython") / "bin" / "python")
    folder = tmp_path_factory.mktemp("cython")
    (folder / "package").mkdir()
    (folder / "package" / "__init__.py").touch()
    shutil.copy(SOURCE, folder / "package")
    is_cpp = request.param.endswith("C++")
    harness.run(python, "-m", "cython", *["--cplus"] * is_cpp, "package/kernels.pyx", cwd=folder)
    include = harness.run(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))")
    harness.run("g++" if is_cpp else "gcc", "-O1", "-g", "-w", "-shared", "-fPIC", "-I",
                include.stdout.strip(), "package/kernels.cpp" if is_cpp else "package/kernels.c",
                "-o", "package/kernels.so", cwd=folder)
    return python, folder


def observe(python, folder):
    """Cython's traceback, the module's visible frames from the root, and the dump."""
    with start(python, SCRIPTS / "cy" / "driver.py", env={"PYTHONPATH": str(folder)}) as target:
        def in_loop():
            stacks = dump(target)
            frames = [frame for frame in reversed(visible(stacks[0]))
                      if frame.get("module", "").endswith("kernels.so")]
            return frames and frames[-1] == visible(stacks[0])[0] and \
                frames[-1]["function"] == "spin" and (frames, stacks)
        frames, stacks = harness.wait_until(in_loop, "the loop")
    return json.loads(target.lines[0].split(" ", 1)[1]), frames, stacks


def test_names_and_lines(built):
    python, folder = built
    traceback, frames, stacks = observe(python, folder)
    assert [frame["function"] for frame in frames] == NAMES
    assert {frame["file"] for frame in frames} == {str(folder / "package" / "kernels.pyx")}
    assert {frame["language"] for frame in frames} == {"python"}
    # A cpdef function is in the traceback twice, the first time at its `def`.
    lines = list({name: line for name, line in traceback}.values())
    assert [frame["line"] for frame in frames[:-1]] == lines[:-1]
    assert frames[-1]["line"] in (HOT_LOOP - 1, HOT_LOOP)
    [task] = [stack for stack in stacks if stack.get("task") == "through Cython"]
    assert gaps(task) == ["foreign-awaitable"]


def test_a_c_file_that_was_written_anew_gives_no_lines(built):
    python, folder = built
    [c_file] = (folder / "package").glob("kernels.c*")
    text = c_file.read_text()
    try:
        c_file.write_text("\n" * 9 + text)
        _, frames, _ = observe(python, folder)
    finally:
        c_file.write_text(text)
    assert [frame["function"] for frame in frames] == NAMES
    assert {frame["file"] for frame in frames} == {str(c_file)}


def test_names_without_debug_information(built, tmp_path):
    python, folder = built
    shutil.copytree(folder / "package", tmp_path / "package")
    harness.run("strip", "--strip-debug", tmp_path / "package" / "kernels.so")
    _, frames, _ = observe(python, tmp_path)
    shown = [frame["function"] for frame in frames if frame["language"] == "python"]
    # Only DWARF shows what the compiler inlined into a property's glue.
    assert [name for name in shown if name != NAMES[3]] == NAMES[:3] + NAMES[4:]
