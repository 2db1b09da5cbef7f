"""A recorded stack reaches its root and has its interpreter's frames, or holds a gap."""
import json
import re
from pathlib import Path

import pytest

import harness
from harness import functions, gaps, run
from recordings_support import perf_record, perf_script, report

SOURCES = harness.WORKLOADS / "recordings"
EVAL = "_PyEval_EvalFrameDefault"
NO_PYTHON = "no-interpreter-frames"


def build(folder, *flags):
    run("gcc", "-O0", "-g", "-pthread", *flags, SOURCES / "chains.c", "-o", folder / "chains")
    return folder / "chains"


def shape(stack):
    return [frame["reason"] if frame["kind"] == "gap" else frame.get("function")
            for frame in stack["frames"] if frame["kind"] != "kernel"]


def spinning(found):
    """The distinct stacks of leaf()'s inner loop, which is far from its prologue."""
    def spins(stack):
        leaf = stack["frames"][0]
        return leaf.get("function") == "leaf" and leaf.get("line", 16) in (16, 17)
    return {tuple(shape(stack)) for stack in found if spins(stack)}


def test_a_chain_that_reaches_a_root_has_no_gap(tmp_path):
    data = perf_record(tmp_path, "-g", build(tmp_path))
    for found in report(data), report("-", input=perf_script(data)):
        assert {stack[:4] for stack in spinning(found)} >= {
            ("leaf", "middle", "outer", "main"), ("leaf", "middle", "outer", "worker")}
    assert not [stack for stack in spinning(report(data)) if len(stack) != 5]
    assert "guessed" not in harness.symtool("report", data).stderr
    assert not [stack for stack in report(data) if shape(stack)[:2] == ["leaf", "middle"] and
                "incomplete-chain" in gaps(stack)]


def test_the_roots_of_a_stripped_c_library_are_known(tmp_path):
    program = build(tmp_path, "-static", "-Wl,--eh-frame-hdr")
    run("strip", "-N", "start_thread", "-N", "__libc_start_call_main", program)
    found = spinning(report(perf_record(tmp_path, "-g", program)))
    assert {stack[3:] for stack in found} == {("main", None), ("worker", None)}


def test_the_caller_of_a_function_without_a_frame_pointer_is_a_gap(tmp_path):
    found = spinning(report(perf_record(tmp_path, "-g", build(tmp_path, "-DBARE"))))
    assert {stack[:4] for stack in found} == {
        ("leaf", "middle", "no-frame-pointer", root) for root in ("main", "worker")}


@pytest.mark.parametrize("flags, options, depth, reason", [
    (["-fomit-frame-pointer"], ["-g"], 0, None), ([], ["-g"], 200, "too-deep"),
    ([], [], 0, "incomplete-chain")], ids=["no frame pointers", "too deep", "no chain"])
def test_a_chain_that_stops_short_has_a_gap(tmp_path, flags, options, depth, reason):
    data = perf_record(tmp_path, *options, build(tmp_path, *flags), depth)
    found = spinning(report(data))
    assert found and all(stack[-1] == reason if reason else
                         stack[1] in ("no-frame-pointer", "incomplete-chain") for stack in found)
    if reason:
        assert {stack[-1] for stack in spinning(report("-", input=perf_script(data)))} == {
            "incomplete-chain"}
    if not options:
        assert all(gaps(stack) or stack["frames"][0]["kind"] != "kernel" for stack in report(data))


def test_a_chain_whose_files_are_missing_has_a_gap(tmp_path):
    data = perf_record(tmp_path, "-g", "--no-buildid", build(tmp_path))
    (tmp_path / "empty").mkdir()
    found = [stack for stack in report(data, "--sysroot", tmp_path / "empty")
             if stack["frames"][0].get("module", "").endswith("/chains")]
    assert found and all(gaps(stack) == ["incomplete-chain"] for stack in found)


SPIN = "import time\nwhile time.process_time() < 0.3: sorted(range(99), key=lambda n: -n)"


def assert_each_loop_is_marked(found):
    loops = [(names, index) for names in map(shape, found)
             for index, name in enumerate(names) if name == EVAL]
    assert len(loops) > 20 and all(names[index + 1] == NO_PYTHON for names, index in loops)


@pytest.mark.parametrize("graph", ["fp", "dwarf"])
def test_pythons_frames_are_a_gap(tmp_path, graph):
    data = perf_record(tmp_path, "--call-graph", graph, harness.DEBIAN_PYTHON, "-c", SPIN)
    found = report(data)
    assert_each_loop_is_marked(found)
    assert_each_loop_is_marked(report("-", input=perf_script(data)))
    assert all(gaps(stack) for stack in harness.holding(found, "PyEval_EvalCode"))


def test_a_perf_map_fills_pythons_gaps(tmp_path):
    python = harness.conda("python=3.13") / "bin" / "python"
    data = perf_record(tmp_path, "--call-graph", "dwarf,32768", python, "-X", "perf", "-c", SPIN)
    mapped = report(data)
    for pid in {stack["pid"] for stack in mapped}:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    hot = [stack for stack in harness.holding(mapped, "<lambda>")
           if "_start" in functions(stack) and "pymain_run_command" in functions(stack)]
    assert hot and not [stack for stack in hot if NO_PYTHON in gaps(stack)]
    assert not [stack for stack in hot for frame in stack["frames"]
                if frame.get("function") == "<lambda>" and "guessed" in frame.get("flags", ())]
    assert_each_loop_is_marked(report(data))


def test_a_raw_dump_of_a_stripped_python(tmp_path):
    """A part of the loop that the compiler split off has no name, and is no different."""
    python = str(tmp_path / "python")
    # With another build ID, no debug file is found for it.
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", harness.DEBIAN_PYTHON).stdout)[1]
    Path(python).write_bytes(
        Path(harness.DEBIAN_PYTHON).read_bytes().replace(bytes.fromhex(build_id), b"x" * 20))
    exported = {name: int(address, 16)
                for address, name in re.findall(r"(\w+) T (\w+)", run("nm", "-D", python).stdout)}
    # Nothing exports the C library's start-up code that follows _start.
    nameless = exported["_start"] + 0x88
    events = [{"format": "libsym-raw", "version": 1, "arch": "x86_64"},
              {"type": "mapping", "pid": 7, "start": 0x41f000, "end": 0x700000, "offset": 0x1f000,
               "path": python},
              *({"type": "sample", "pid": 7, "chain": [leaf, exported["_start"] + 33]}
                for leaf in (exported[EVAL], nameless, exported["PyLong_FromLong"]))]
    found = report("-", "--sysroot", "/", input="\n".join(map(json.dumps, events)) + "\n")
    assert list(map(shape, found)) == [
        [EVAL, NO_PYTHON, "_start"], [None, NO_PYTHON, "_start"], ["PyLong_FromLong", "_start"]]


@pytest.mark.parametrize("names, expected", [
    (["f+1", "g+2"], ["incomplete-chain"]), (["f+1", "start_thread+2"], []),
    (["f+1", "main+2", "0x7f0000001000"], []), ([EVAL + "+1", "main+2"], [NO_PYTHON])])
def test_bpftraces_stacks(names, expected):
    text = "@[\n" + "".join(f"    {name}\n" for name in names) + "]: 3\n"
    assert gaps(*harness.stacks("resolve", input=text)) == expected
    shown = harness.symtool("resolve", input=text).stdout
    assert re.findall(r"\[gap: ([\w-]+)]", shown) == expected
