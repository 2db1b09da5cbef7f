"""Go's stacks cross its stack switches, and agree with its own tracebacks and profile."""
import math
import re

import pytest

from cores.core_files import allow_cores, dump_core
from harness import (CACHE, WORKLOADS, Target, conda, functions, gaps, holding, program, record,
                     run, share, stacks, total)

BUILDS = [(None, "-ldflags=-s"), *(pytest.param(build, marks=pytest.mark.full) for build in [
    (None, "-buildmode=pie"), ("1.17", "-ldflags=-s"), ("1.22", ""), ("1.26", "-ldflags=-s"),
    ("1.26", "-buildmode=pie")])]


@pytest.fixture(scope="module", params=BUILDS, ids=lambda build: f"{build[0] or ''}{build[1]}")
def binary(request, tmp_path_factory):
    release, flags = request.param
    go = conda(f"go-nocgo={release}") / "bin" / "go" if release else program("go")
    path = tmp_path_factory.mktemp("go") / "switches"
    run(go, "build", *flags.split(), "-o", path, ".", cwd=WORKLOADS / "go",
        env={"GOCACHE": str(CACHE / "go"), "GOPROXY": "off", "GOTOOLCHAIN": "local", "CC": "gcc",
             "CGO_ENABLED": "1", "GOFLAGS": "" if release == "1.17" else "-buildvcs=false"})
    return path


def whole(stack):
    return not gaps(stack) and not any("guessed" in frame.get("flags", [])
                                       for frame in stack["frames"])


def own(names):
    return [name for name in names if name and name.startswith("main.")]


def test_shares_match_the_profile_that_go_writes(binary, tmp_path, request):
    with Target(binary, "profiled", tmp_path / "go.pprof") as target:
        target.send()
        ours = record(target.pid, 1500)
        target.send()
        target.expect("WRITTEN")
    theirs = stacks("report", tmp_path / "go.pprof")
    assert share(ours, whole) >= 0.98
    assert share(ours, lambda stack: "runtime.systemstack" in functions(stack)) > 0.02
    # Before Go 1.18 all threads share one timer, which is biased.
    for name in () if "1.17" in request.node.name else ("main.clock", "main.allocate"):
        expected = total(holding(theirs, name)) / total(theirs)
        error = math.sqrt(0.25 / total(theirs) + 0.25 / total(ours))
        assert expected > 0.02
        assert total(holding(ours, name)) / total(ours) == pytest.approx(expected, abs=4 * error)


@pytest.mark.parametrize("sampler", ["bpf", "ptrace"])
@pytest.mark.parametrize("mode", ["cgo", "c-thread"])
def test_c_and_go_call_each_other(binary, mode, sampler):
    with Target(binary, mode) as target:
        found = record(target.pid, 300 if sampler == "bpf" else 100, sampler=sampler)
    assert share(found, whole) >= 0.98
    traceback = own(target.ready.split()[1:])
    assert traceback.count("main.calledBack") == 3
    inside = [stack for stack in holding(found, "main.calledBack") if whole(stack)]
    in_c = [stack for stack in inside if "runtime.asmcgocall" in functions(stack)[:5]]
    assert total(inside) > total(found) / 2 and in_c and holding(inside, "time.now")
    for stack in inside:
        names = functions(stack)
        callers = names[names.index("main.calledBack"):]
        assert own(callers) == traceback
        # Each callback stands on its own C frames, and those on their Go caller.
        switches = [name for name in callers if name in ("crosscall2", "runtime.asmcgocall")]
        expected = ["crosscall2", "runtime.asmcgocall"] * 3
        assert switches == (expected if mode == "cgo" else expected[:-1])
        root = stack["frames"][-1]
        assert root["function"] == "runtime.goexit" if mode == "cgo" else "libc" in root["module"]


def test_a_signal_handler_stands_on_what_it_interrupted(binary):
    with Target(binary, "signalled") as target:
        found = record(target.pid, 100, keep=lambda stack: "runtime.sigtramp" in functions(stack))
    assert share(found, whole) >= 0.98
    assert share(found, lambda s: own(functions(s)) == ["main.signalled", "main.main"]) > 0.9


def test_growing_a_stack_is_charged_to_its_goroutine(binary):
    with Target(binary, "growing") as target:
        found = record(target.pid, 200, keep=lambda stack: "runtime.copystack" in functions(stack))
    assert share(found, whole) >= 0.98
    assert share(found, lambda stack: "main.grow" in functions(stack)) > 0.9


def test_a_deep_goroutine_is_whole(binary):
    with Target(binary, "deep") as target:
        found = record(target.pid, 200, keep=lambda stack: stack["tid"] == target.pid
                       or "time.now" in functions(stack))
    assert share(found, lambda stack: functions(stack).count("main.grow") == 601) >= 0.9
    assert share(found, whole) >= 0.98


def test_a_stack_that_was_not_copied_says_so(binary):
    with Target(binary, "cgo") as target:
        found = record(target.pid, 100, sampler="perf")
    assert {gap for stack in found for gap in gaps(stack)} == {"other-stack"}


def goroutines_by_go(lines):
    """By the header, the functions and lines of each traceback in the program's own package."""
    result = {}
    for block in "\n".join(lines).split("\n\n"):
        header = re.match(r"(goroutine \d+ \[[^],]*)", block).group(1) + "]"
        calls = re.findall(r"^(main\.[\w.]+)\(.*\n\t.*:(\d+)", block, re.MULTILINE)
        result[header] = [(name, int(line)) for name, line in calls if not is_wrapper(name)]
    return result


def is_wrapper(name):
    """Go's tracebacks leave out what the compiler puts around the call of a go statement."""
    return name.startswith("main.parked.") or "·dwrap·" in name


@pytest.mark.parametrize("source", ["live", "gcore"])
def test_dump_lists_goroutines(binary, source, tmp_path):
    with Target(binary, "parked", cwd=tmp_path, preexec_fn=allow_cores) as target:
        if source == "live":
            found = stacks("dump", "-p", target.pid)
        else:
            found = stacks("dump", "--core", dump_core(source, target, tmp_path))
    expected = goroutines_by_go(target.lines[:-1])
    assert expected.pop("goroutine 1 [running]")
    listed = {stack["task"]: [(frame["function"], frame["line"]) for frame in stack["frames"]
                              if own([frame["function"]]) and not is_wrapper(frame["function"])]
              for stack in found if "task" in stack}
    assert len(expected) == 602
    assert {name: listed.get(name) for name in expected} == expected
    assert len(holding(found, "main.main")) == 1
    assert all(map(whole, found))
