"""The Lua plugin, built outside the tree, against Lua's own debug.traceback."""
import re
from pathlib import Path

import pytest

import harness
from harness import Target, functions, gaps, run, share, stacks

WORKLOADS = harness.WORKLOADS / "lua"
SCENES = WORKLOADS / "scenes.lua"
# Where the machine's frames of the C module stand among Lua's, leaf first.
ORDER = {
    "plain": "stay settle audit check open run main",
    "through_c": "stay ? bridge_inner inner ? bridge_outer outer run main",
    "protected": "stay ? sort ? xpcall ? pcall run main",
    "metamethod": "stay ? run main",
    "tail_call": "stay ? run main",
    "coroutines": "stay ? bridge_inner inner ? resume resume ? bridge_outer outer ? resume resume "
                  "run main",
    "resumed": "stay ? bridge_inner inner after_yield ? pcall ? pcall ? resume resume run main",
    "loaded": "stay run main",
}


@pytest.fixture(scope="module")
def lua(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridge")
    run("cc", "-shared", "-fPIC", "-O2", "-g", WORKLOADS / "bridge.c", "-o", folder / "bridge.so")
    return lambda *arguments: Target(harness.program("lua5.4"), *arguments, cwd=WORKLOADS,
                                     env={"LUA_CPATH": f"{folder}/?.so"})


def line_of(mark):
    return next(number for number, line in enumerate(SCENES.read_text().split("\n"), 1)
                if mark in line)


def traceback_of(target):
    """The file, line and name of each Lua function that the target printed, leaf first."""
    found = re.findall(r"^\t([^\[\n]+):(\d+): in (.*)$", "\n".join(target.lines), re.MULTILINE)
    assert found
    names = {"metamethod 'index'": "function <scenes.lua:%d>" % line_of("__index"),
             "local 'chunk'": "main chunk"}
    return [(file, int(line), names.get(what) or re.sub(r"^\w+ '(.*)'$", r"\1", what))
            for file, line, what in found]


def interpreted(stack):
    return [(frame.get("file"), frame.get("line"), frame.get("function"))
            for frame in stack["frames"] if frame["kind"] == "interpreted"]


def order_of(stack):
    names = [frame["function"] for frame in stack["frames"]
             if frame.get("language") == "lua" or frame.get("function", "").startswith("bridge_")]
    return " ".join("?" if name.startswith("function <") else name
                    for name in names if name != "main chunk")


def dump_parked(target, plugin):
    harness.wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().split()[1:2] ==
                       ["0x0"], "the target to read its input")
    stack, = stacks("dump", "-p", target.pid, "--plugin", plugin)
    return stack


@pytest.mark.parametrize("scene", ORDER)
def test_a_dump_equals_the_traceback(scene, lua, lua_plugin):
    with lua(SCENES.name, scene, "park") as target:
        stack = dump_parked(target, lua_plugin)
    assert not gaps(stack)
    assert interpreted(stack)[0] == (SCENES.name, line_of("PARKS"), "stay")
    assert interpreted(stack)[1:] == traceback_of(target)[1:]
    assert order_of(stack) == "read " + ORDER[scene]


def test_a_continuation_in_c_has_its_coroutines_frames(lua, lua_plugin):
    with lua(SCENES.name, "continuation", "park") as target:
        stack = dump_parked(target, lua_plugin)
    assert not gaps(stack)
    assert interpreted(stack)[:1] == traceback_of(target)
    assert order_of(stack) == "bridge_wait yield_then_wait ? resume resume run main"


@pytest.mark.parametrize("scene", ["through_c", "protected", "coroutines", "resumed"])
def test_ebpf_samples_equal_the_traceback(scene, lua, lua_plugin):
    def spins(stack):
        return order_of(stack).startswith("stay") or gaps(stack)

    with lua(SCENES.name, scene, "spin") as target:
        found = harness.record(target.pid, 100, "--plugin", lua_plugin, keep=spins)
    for stack in found:
        assert not gaps(stack)
        assert not any("late" in frame.get("flags", []) for frame in stack["frames"])
        assert interpreted(stack)[1:] == traceback_of(target)[1:]
        assert order_of(stack) == ORDER[scene]
    # The loop calls nothing, so the pc that Lua has saved is on another line.
    assert share(found, lambda stack: interpreted(stack)[0][1] == line_of("SPINS")) > 0.8


def test_a_stack_deeper_than_the_plan_has_a_gap(lua, lua_plugin):
    with lua(SCENES.name, "deep", "spin") as target:
        whole, = stacks("dump", "-p", target.pid, "--plugin", lua_plugin)
        found = harness.record(target.pid, 10, "--plugin", lua_plugin)
    assert not gaps(whole) and functions(whole).count("descend") == 1001
    for stack in found:
        assert gaps(stack) == ["capture-truncated"]
        assert 390 < functions(stack).count("descend") < 400


def check_chain(stack):
    """A stack of torn.lua is a beginning of one chain, unless something in it is marked."""
    frames = interpreted(stack)[::-1]
    if gaps(stack) or not all(name for _, _, name in frames):
        return False
    chain = frames[1][0] if frames[1:] else ""
    assert frames[0][0] == "torn.lua" and {file for file, _, _ in frames[1:]} <= {chain}, frames
    # The line on which each is defined, which is also the only one that it has.
    defined = [int(frame["raw"].split(":")[1]) for frame in stack["frames"][::-1]
               if frame["kind"] == "interpreted"][2:]
    assert defined in [whole[:len(defined)] for whole in ([7, 6], [7, 5, 4, 3, 2])], frames
    assert all(line in (None, first) for (_, line, _), first in zip(frames[2:], defined)), frames
    assert all(name in (f"{chain}{8 - first}", f"function <{chain}:{first}>")
               for (_, _, name), first in zip(frames[2:], defined)), frames
    names = functions(stack)[::-1]
    if defined[1:]:
        outer, inner = (names.index(name) for _, _, name in frames[2:4])
        assert outer < names.index(f"bridge_{chain}") < inner
    return True


@pytest.mark.parametrize("sampler", ["bpf", "ptrace"])
@pytest.mark.full_with("ptrace")
def test_no_sample_is_torn(sampler, lua, lua_plugin, full):
    count = (5000 if sampler == "bpf" else 1000) if full else 200
    with lua("torn.lua") as target:
        found = harness.record(target.pid, count, "--plugin", lua_plugin, sampler=sampler)
    assert share(found, check_chain) > 0.95


def test_code_that_was_freed_is_never_misnamed(lua, lua_plugin, full):
    with lua("torn.lua", "reload") as target:
        found = harness.record(target.pid, 3000 if full else 200, "--plugin", lua_plugin)
    assert sum(map(check_chain, found)) > 0
    for stack in found:
        files = {file for file, _, _ in interpreted(stack)} - {"torn.lua", None}
        assert {f"bridge_{file}" for file in files} >= set(functions(stack)) & {
            "bridge_inner", "bridge_outer"} or not files


def test_late_reads_are_marked(lua, lua_plugin):
    with lua("torn.lua") as target:
        found = harness.record(target.pid, 100, "--plugin", lua_plugin, sampler="perf")
    frames = [frame for stack in found for frame in stack["frames"]
              if frame.get("language") == "lua"]
    assert frames and all("late" in frame["flags"] for frame in frames)
    assert all(gaps(stack) or functions(stack, "lua") for stack in found)


def test_python_and_lua_share_one_plan(lua_plugin):
    with Target(harness.DEBIAN_PYTHON, WORKLOADS / "embedding.py") as target:
        found = harness.record(target.pid, 50, "--plugin", lua_plugin,
                               keep=lambda stack: "announce" not in functions(stack))
    for stack in found:
        assert not gaps(stack)
        assert functions(stack, "lua", "python") == [
            "spin", "main chunk", "run_lua", "called_back", "python", "relay", "main chunk",
            "run_lua", "<module>"]
