"""Node with no flags, while it runs."""
import collections
import json

import pytest

import harness
import node_tools
import nodes
from harness import Target, functions, share
from nodes import SOURCES, script_frames


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def record_main(target, samples, *arguments, **options):
    return harness.record(target.pid, samples, *arguments,
                          keep=lambda stack: stack["tid"] == target.pid, **options)


def names(stack):
    return [frame.get("function") for frame in script_frames(stack)]


@pytest.mark.parametrize("version, sampler", [
    (None, "bpf"), (None, "ptrace"), *(full(version, "bpf") for version in nodes.VERSIONS)])
def test_only_the_calls_of_the_source(version, sampler):
    with Target(nodes.binary(version), SOURCES / "calls.js") as target:
        found = record_main(target, 200 if sampler == "ptrace" else 1500, sampler=sampler)
    assert not [call for stack in found for call in nodes.false_calls(stack)]
    assert share(found, nodes.is_whole) >= (0.95 if sampler == "ptrace" else 0.99)
    assert share(found, lambda stack: "turn" in names(stack)) > 0.9
    assert {"leaf", "分岐", "batch"} <= {name for stack in found for name in names(stack)}


@pytest.mark.parametrize("version, mode", [
    (None, "compact"),
    *(full(version, mode) for version in (*nodes.VERSIONS, "bookworm")
      for mode in ("compact", "evaluate"))])
def test_the_collector_gives_no_wrong_name(version, mode):
    node = nodes.debians_own(version) if version == "bookworm" else [nodes.binary(version)]
    with Target(*node, "--expose-gc", "--compact-on-every-full-gc", SOURCES / "calls.js",
                mode) as target:
        found = record_main(target, 2000, hz=1999)
    assert not [call for stack in found for call in nodes.false_calls(stack)]
    assert share(found, lambda stack: "turn" in names(stack)) > 0.5
    assert share(found, nodes.is_whole) >= 0.99


def test_late_reads_are_marked():
    with Target(nodes.binary(), SOURCES / "calls.js") as target:
        found = record_main(target, 300, sampler="perf")
    assert not [call for stack in found for call in nodes.false_calls(stack)]
    assert share(found, lambda stack: "batch" in names(stack)) > 0.5


def test_each_worker_has_its_own_functions():
    with Target(nodes.binary(), SOURCES / "scenes.js", "workers") as target:
        found = harness.record(target.pid, 600)
    seen = collections.defaultdict(set)
    for stack in found:
        seen[stack["tid"]].update({"north", "south"} & set(names(stack)))
    assert sorted(sorted(own) for own in seen.values() if own) == [["north"], ["south"]]


@pytest.mark.parametrize("version", [None, *map(full, (18, 22, 24, 26))])
@pytest.mark.parametrize("scene, stub", [("wasm", "WebAssembly"), ("regexp", "RegExp")])
def test_other_generated_code_has_a_stub(version, scene, stub):
    with Target(nodes.binary(version), SOURCES / "scenes.js", scene) as target:
        found = record_main(target, 200)
    assert share(found, lambda stack: nodes.is_whole(stack) and names(stack)[:1] == [scene] and
                 functions(stack, "javascript")[0] == stub) > 0.9


def test_through_an_addon_without_frame_pointers(tmp_path):
    addon = tmp_path / "addon.node"
    harness.run("cc", "-shared", "-fPIC", "-O2", "-fomit-frame-pointer", SOURCES / "addon.c",
                "-o", addon)
    with Target(nodes.binary(), SOURCES / "scenes.js", "addon", addon) as target:
        found = record_main(target, 300)
    wanted = ["relay", "inner", "relay", "addon"]
    assert share(found, lambda stack: nodes.is_whole(stack) and
                 [name for name in functions(stack) if name in wanted] == wanted) > 0.9


@pytest.mark.parametrize("depth", [1000, 5000])
def test_a_deep_stack_is_whole_or_says_so(depth):
    with Target(nodes.binary(), SOURCES / "scenes.js", "deep", depth) as target:
        found = harness.holding(record_main(target, 20, hz=99), "descend")
    counts = [(names(stack).count("descend"), nodes.is_whole(stack)) for stack in found]
    assert all(count == depth + 1 if whole else count >= 1000 for count, whole in counts[5:])
    assert counts[-1][1] == (depth == 1000)


@pytest.mark.parametrize("version", [None, *map(full, (18, 22, 24, 26))])
def test_the_deoptimizer_has_its_callers(version):
    """All but the few instructions that move the frames, which have a gap."""
    with Target(nodes.binary(version), "--allow-natives-syntax", SOURCES / "scenes.js",
                "deoptimize") as target:
        found = harness.record(target.pid, 100, hz=1999, keep=lambda stack: any(
            "ComputeOutputFrames" in (name or "") for name in functions(stack)))
    assert share(found, lambda stack: nodes.is_whole(stack) and names(stack)[0] == "victim" and
                 "deoptimize" in names(stack)) > 0.8


def test_wall_mode():
    with Target(nodes.binary(), SOURCES / "scenes.js", "sleep") as target:
        found = record_main(target, 50, "--mode", "wall", hz=99)
    assert share(found, lambda stack: nodes.is_whole(stack) and names(stack)[:1] == ["sleep"]) > 0.9


@pytest.mark.full
def test_the_typescript_compiler_against_v8s_profiler(tmp_path):
    """Both profile one run. V8's counts the time that the thread waits for a CPU too, so what is
    compared is each function's share of the samples in the compiler's own code."""
    harness.need_root()
    library = node_tools.modules() / "typescript" / "lib"
    found = harness.stacks("record", "-F", 999, "--", nodes.binary(), "--cpu-prof",
                           "--cpu-prof-name=tsc.cpuprofile", library / "tsc.js", "--noEmit",
                           "--lib", "es2020,dom", SOURCES / "typed.ts", cwd=tmp_path)
    found = [stack for stack in found if stack["tid"] == stack["pid"]]
    assert share(found, nodes.is_whole) >= 0.98

    ours = collections.Counter()
    for stack in found:
        leaf = next(iter(script_frames(stack)), {})
        if str(library) in leaf.get("file", "") and not any(
                "Heap::CollectGarbage" in (name or "") for name in functions(stack)):
            ours[leaf["function"].rpartition(".")[2]] += stack["count"]
    profile = json.loads((tmp_path / "tsc.cpuprofile").read_text())
    frames = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    theirs = collections.Counter(frames[number]["functionName"] or "<anonymous>"
                                 for number in profile["samples"]
                                 if str(library) in frames[number]["url"])
    for name, _ in ours.most_common(10) + theirs.most_common(10):
        assert abs(ours[name] / ours.total() - theirs[name] / theirs.total()) < 0.03, name
