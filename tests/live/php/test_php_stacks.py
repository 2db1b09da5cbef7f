"""PHP's stacks equal its own backtraces, and samples show only the calls that a program makes."""
import json
import re
import shutil
from pathlib import Path

import pytest

import phps
from cores.core_files import allow_cores, dump_core
from harness import Target, functions, gaps, record, share, stacks, symtool, total
from phps import backtrace, impossible_calls, is_complete, park, php_frames

QUICK = [(phps.DEBIAN, "plain"), (phps.DEBIAN, "tracing")]
BUILDS = [(version, tier) for version in phps.VERSIONS
          for tier in ("plain", "opcache", "tracing", "function")
          if version != "7.4" or tier in ("plain", "opcache")]
HOT_BUILDS = [*QUICK, ("7.4", "plain"), ("8.0", "tracing"), ("8.1", "function"), ("8.4", "tracing"),
              ("8.5", "plain"), ("8.5", "function")]


def each_of(builds):
    return pytest.mark.parametrize("version, tier", [
        pytest.param(*build, marks=[] if build in QUICK else pytest.mark.full) for build in builds])


def places(stack):
    return [(frame.get("function"), frame.get("file"), frame.get("line"))
            for frame in php_frames(stack)]


@each_of(BUILDS)
def test_a_dump_equals_debug_backtrace(version, tier):
    for scene in ["3", "1000"] + ["fiber"] * (version >= "8.1"):
        with park(version, tier, scene) as target:
            stack, = stacks("dump", "-p", target.pid)
        assert places(stack) == backtrace(target)
        assert not gaps(stack)
        assert not any({"guessed", "approximate"} & set(frame.get("flags", []))
                       for frame in stack["frames"])
        # The engine resumes a generator between the function that iterates and that generator.
        names = functions(stack)
        assert (names.index("Shop\\Orders\\innermost") < names.index("zend_generator_resume")
                < names.index("Shop\\Orders\\iterate"))
        assert names[-1] == "_start"
        if tier == "function":
            assert "[opcache JIT]" in names


def test_cores_and_wall_mode_equal_debug_backtrace(tmp_path):
    with park(phps.DEBIAN, "tracing", "3", cwd=tmp_path, preexec_fn=allow_cores) as target:
        waiting = record(target.pid, 1, "--mode", "wall", hz=99)
        core = dump_core("kernel", target, tmp_path)
    for stack in *waiting, *stacks("dump", "--core", core):
        assert places(stack) == backtrace(target)
        assert not gaps(stack)


@each_of(HOT_BUILDS)
def test_no_sample_is_impossible(version, tier, full):
    with Target(*phps.command(version, tier, "calls.php")) as target:
        found = record(target.pid, 10000 if full else 2000, hz=9999 if full else 3999)
    assert not [wrong for stack in found if (wrong := impossible_calls(stack))]
    assert share(found, is_complete) >= 0.99
    assert share(found, lambda stack: "numbers" in functions(stack)) > 0.02
    compiled = share(found, lambda stack: "jit" in (frame["kind"] for frame in php_frames(stack)))
    assert compiled > 0.3 if tier in ("tracing", "function") else compiled == 0
    # zend_sort is native, and lies between usort and its callback.
    orders = {tuple(name for name in functions(stack)
                    if name in ("compare", "zend_insert_sort", "usort", "sorted"))
              for stack in found if "compare" in functions(stack) and is_complete(stack)}
    assert orders == {("compare", "zend_insert_sort", "usort", "sorted")}


def test_a_fiber_stands_on_its_resumer():
    with Target(*phps.command(phps.DEBIAN, "plain", "fibers.php")) as target:
        found = record(target.pid, 1000, hz=1999)
    assert not [wrong for stack in found if (wrong := impossible_calls(stack))]
    assert share(found, is_complete) >= 0.95
    assert share(found, lambda stack: {"task", "schedule"} <= set(functions(stack))) > 0.4
    assert all(functions(stack)[-1] == "_start" for stack in found if not gaps(stack))


@each_of([(phps.DEBIAN, "plain"), ("8.1", "plain"), ("8.4", "function"), ("8.5", "tracing")])
@pytest.mark.parametrize("sampler", ["bpf", "ptrace"])
def test_nested_fibers_have_their_resumers_native_frames(version, tier, sampler):
    with Target(*phps.command(version, tier, "nested_fibers.php")) as target:
        found = record(target.pid, 10, sampler=sampler, hz=99)
    relay = ["make_fcontext", "zend_fiber_switch_context", "Fiber::resume", "zend_call_function",
             "array_map", "relay"]
    expected = ["spin", *["zend_call_function", *relay] * 4, "{main}", "zend_execute", "_start"]
    for stack in found:
        assert [name for name in functions(stack) if name in expected] == expected
        assert not gaps(stack)
        assert not any("guessed" in frame.get("flags", []) for frame in stack["frames"])


def test_every_sampler_gives_a_thousand_frames(sampler):
    """perf's frames are read late, and so are right only while they stay the same."""
    script = "steady.php" if sampler == "perf" else "calls.php"
    with Target(*phps.command(phps.DEBIAN, "plain", script, 1000)) as target:
        found = record(target.pid, 50, sampler=sampler, hz=199)
    assert not [wrong for stack in found if (wrong := impossible_calls(stack))]
    assert share(found, lambda stack: is_complete(stack) and functions(stack).count("deeper") == 500
                 ) >= 0.9


def test_a_stack_too_deep_to_capture_has_a_gap():
    with Target(*phps.command(phps.DEBIAN, "plain", "calls.php", 3000)) as target:
        found = record(target.pid, 20, hz=199)
    assert all(gaps(stack) for stack in found)
    assert share(found, lambda stack: "spin" in functions(stack)) >= 0.9


def test_the_running_line_is_exact_and_closures_stay_apart(tmp_path):
    with Target(*phps.command(phps.DEBIAN, "plain", "lines.php")) as target:
        found = record(target.pid, 1500, hz=2999)
    for line, expected in (4, 0.2), (5, 0.6), (9, 0.2):
        assert share(found, lambda stack: php_frames(stack)[0]["line"] == line and "approximate"
                     not in php_frames(stack)[0].get("flags", [])
                     ) == pytest.approx(expected, abs=0.12)
    (tmp_path / "found.json").write_text("".join(json.dumps(stack) + "\n" for stack in found))
    folded = symtool("report", "-f", "folded", tmp_path / "found.json").stdout
    assert set(re.findall(r"\{closure\}[^;_ ]*", folded)) == {"{closure}:3", "{closure}:8"}


def test_a_compiled_line_is_marked():
    with Target(*phps.command(phps.DEBIAN, "tracing", "lines.php")) as target:
        found = record(target.pid, 200, keep=lambda stack: php_frames(stack)[0]["kind"] == "jit")
    assert all("approximate" in php_frames(stack)[0]["flags"] for stack in found)


@each_of([*((version, "plain") for version in phps.VERSIONS), ("8.5", "tracing")])
def test_a_compiled_regular_expression_has_its_callers(version, tier):
    with Target(*phps.command(version, tier, "regex.php")) as target:
        found = record(target.pid, 300, hz=2999)
    assert share(found, lambda stack: "[PCRE JIT]" in functions(stack) and not gaps(stack)
                 and functions(stack, "php") == ["preg_match", "search", "{main}"]) > 0.8
    assert share(found, is_complete) >= 0.99


@pytest.mark.parametrize("claimed", ["9.9", "8.1"])
def test_an_unknown_version_or_layout_gives_native_frames_and_a_gap(claimed, tmp_path):
    program, *arguments = phps.command(phps.DEBIAN, "plain", "calls.php")
    copy = Path(shutil.copy(program, tmp_path))
    copy.write_bytes(copy.read_bytes().replace(b"By: PHP/8.2", b"By: PHP/" + claimed.encode()))
    with Target(copy, *arguments) as target:
        found = record(target.pid, 50)
        assert "Use " in symtool("doctor", "-p", target.pid, check=False).stdout
    assert total(found) >= 50
    for stack in found:
        assert set(gaps(stack)) == {"unsupported-runtime"}
        assert not php_frames(stack)
        assert "zend_execute" in functions(stack)
