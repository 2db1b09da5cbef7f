"""Sampled stacks, against the calls that the workloads' sources make."""
import re

import pytest

import harness
import jvms
from harness import gaps, share
from jvm_calls import KNOWN_STACK, KNOWN_STACK_LIBRARY, SCENES, check_calls, edges
from jvms import FOREVER, Jvm, names, on_main_thread, reaches


def main_thread(target, samples, **options):
    return harness.record(target.pid, samples, hz=3999, keep=on_main_thread, **options)


def past_start(target, function):
    harness.record(target.pid, 1, keep=lambda stack: function in names(stack))


def frames_of(found, function):
    return [frame for stack in found for frame in stack["frames"]
            if frame.get("function") == function]


@pytest.mark.parametrize("mode", ["-Xmixed", "-Xint"])
def test_known_stack(jdk, mode):
    with Jvm(jdk, mode, "KnownStack", FOREVER) as target:
        past_start(target, "KnownStack.round")
        found = main_thread(target, 3000)
    assert share(found, lambda stack: reaches(stack, "KnownStack.main")) >= 0.999
    check_calls(found, "KnownStack", edges("KnownStack", KNOWN_STACK, KNOWN_STACK_LIBRARY))
    assert {frame["kind"] for frame in frames_of(found, "KnownStack.level1")} == {"interpreted"}
    assert any("deflate" in harness.functions(stack, "c", "native") and
               "KnownStack.compress" in names(stack) for stack in found)
    if mode == "-Xint":
        assert {frame["kind"] for stack in found for frame in jvms.methods(stack)
                if frame["function"].startswith("Known")} == {"interpreted"}
    else:
        assert any(frame["kind"] == "jit" for frame in frames_of(found, "KnownStack.hotOuter"))
        stubs = {stack["frames"][0].get("function") or "" for stack in found
                 if stack["frames"][0]["kind"] == "stub"}
        # With AVX-512, HotSpot has other stubs for this.
        assert any(name.endswith(("arraycopy", "arraycopy_avx3")) for name in stubs), stubs


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
def test_other_samplers(sampler):
    with Jvm(17, "KnownStack", FOREVER) as target:
        found = harness.record(target.pid, 300, sampler=sampler, hz=499, keep=lambda stack:
                               on_main_thread(stack) and "KnownStack.run" in names(stack))
    assert share(found, lambda stack: reaches(stack, "KnownStack.main")) >= 0.995
    check_calls([stack for stack in found if "KnownStack.level3" in names(stack)], "KnownStack",
                edges("KnownStack", KNOWN_STACK, KNOWN_STACK_LIBRARY))


def test_inlined_leaves_are_exact_when_the_vm_describes_them(jdk):
    def in_leaf(stack):
        return any(frame["function"] == "KnownStack.inlineLeaf" and
                   "inlined" in frame.get("flags", ()) for frame in jvms.methods(stack))

    with Jvm(jdk, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", "KnownStack",
             FOREVER) as target:
        found = harness.record(target.pid, 50, keep=in_leaf)
    for stack in found:
        assert names(stack)[:3] == [f"KnownStack.{name}"
                                    for name in ("inlineLeaf", "inlineMid", "hotOuter")]
        assert jvms.methods(stack)[0]["flags"] == ["inlined"]


@pytest.mark.parametrize("mode, callee", [("loop", "hot"), ("copy", "copy")])
def test_what_the_jit_did_not_record_is_marked(jdk, mode, callee):
    def outer(stack):
        return next((frame for frame in jvms.methods(stack)
                     if frame["function"] == "Unrecorded.outer" and frame["kind"] == "jit"), None)

    source = (jvms.SOURCES / "Unrecorded.java").read_text().split("\n")
    with Jvm(jdk, "-Xbatch", "-XX:-TieredCompilation", "-XX:CompileThreshold=500",
             "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Unrecorded::outer",
             "-XX:CompileCommand=dontinline,Unrecorded::cheap", "Unrecorded", mode) as target:
        found = harness.record(target.pid, 200, keep=outer)
    assert share(found, lambda stack: "approximate" in outer(stack).get("flags", ()) or (
        f"Unrecorded.{callee}" in names(stack) and
        callee + "(" in source[outer(stack)["line"] - 1])) >= 0.95


@pytest.mark.full
def test_a_frame_pointer_that_graal_kept_in_a_register():
    commands = ["quiet", "dontinline,Spills::*", "exclude,Spills::via*", "exclude,Spills::main"]
    with Jvm(11, "-XX:+UnlockExperimentalVMOptions", "-XX:+UseJVMCICompiler", "-XX:+UseParallelGC",
             "-XX:Tier3InvocationThreshold=200", "-XX:-BackgroundCompilation",
             *(f"-XX:CompileCommand={command}" for command in commands), "Spills") as target:
        def is_graals():
            listed = harness.run(jvms.tool(11, "jcmd"), target.pid, "Compiler.codelist").stdout
            return re.search(r" 4 0 Spills.leaf", listed)

        harness.wait_until(is_graals, "Graal to compile the leaf")
        found = harness.record(target.pid, 1000, hz=3999,
                               keep=lambda stack: names(stack)[:1] == ["Spills.leaf"])
    whole = [stack for stack in found if not gaps(stack)]
    assert harness.total(whole) >= 0.99 * harness.total(found)
    assert {tuple(names(stack)[1:]) for stack in whole} == {
        (f"Spills.via{i}", "Spills.main") for i in range(4)}


def scene(jdk, name, entered, *flags, samples=2000):
    with Jvm(jdk, *flags, "Scenes", name) as target:
        past_start(target, f"Scenes.{entered}")
        found = main_thread(target, samples)
    check_calls(found, "Scenes", edges("Scenes", SCENES))
    assert share(found, lambda stack: reaches(stack, "Scenes.main")) >= 0.99
    return found


def test_jni_down_and_up(jdk):
    found = scene(jdk, "jni", "jni", "-XX:CompileCommand=dontinline,Scenes::spin")
    wanted = ("Scenes.spin Scenes.up Java_Scenes_down Scenes.down Scenes.up Java_Scenes_down "
              "Scenes.down Scenes.jni Scenes.main").split()
    deepest = [stack for stack in found if "Scenes.spin" in names(stack) and not gaps(stack)]
    assert deepest
    for stack in deepest:
        assert [name for name in harness.functions(stack) if name in wanted] == wanted
    assert any("native_spin" in harness.functions(stack) for stack in found)


@pytest.mark.full
def test_every_call_crosses_an_adapter(jdk):
    found = scene(jdk, "adapters", "adapters", "-Xbatch", "-XX:CompileCommand=quiet",
                  "-XX:CompileCommand=exclude,Scenes::pong")
    assert frames_of(found, "I2C/C2I adapters")
    assert "jit" in {frame["kind"] for frame in frames_of(found, "Scenes.ping")}
    assert {frame["kind"] for frame in frames_of(found, "Scenes.pong")} == {"interpreted"}
    # The recursion has a fixed depth, so a frame that was read twice would show.
    assert max(names(stack).count("Scenes.ping") for stack in found) == 4


@pytest.mark.full
@pytest.mark.parametrize("version, mode", [
    (8, "-XX:-Inline"), (17, "-XX:-Inline"), (25, "-XX:-Inline"), (11, "-Xint"), (25, "-Xint")])
def test_exceptions(version, mode):
    assert frames_of(scene(version, "throws", "catcher", mode), "Scenes.middle")


def test_on_stack_replacement(jdk):
    found = scene(jdk, "osr", "osr", "-Xbatch", samples=500)
    assert any(frame["kind"] == "jit" for frame in frames_of(found, "Scenes.osr"))
    assert all(names(stack).count("Scenes.osr") <= 1 for stack in found)


@pytest.mark.full
@pytest.mark.parametrize("version, collector", [
    (8, "G1"), (11, "Parallel"), (17, "Parallel"), (17, "Serial"), (17, "Z"), (21, "G1"), (21, "Z"),
    (25, "G1"), (25, "Serial"), (25, "Z")])
def test_collectors(version, collector):
    with Jvm(version, f"-XX:+Use{collector}GC", "-Xmx200m", "Scenes", "allocates") as target:
        past_start(target, "Scenes.allocates")
        everything = harness.record(target.pid, 4000, hz=3999)
    found = [stack for stack in everything if "Scenes.allocates" in names(stack)]
    check_calls(found, "Scenes", edges("Scenes", SCENES))
    # The collector's and the compilers' own threads count too.
    assert share(everything, lambda stack: not gaps(stack)) >= 0.995
    assert any(not names(stack) and "cpp" in {frame.get("language") for frame in stack["frames"]}
               for stack in everything)


@pytest.mark.full
@pytest.mark.parametrize("version, mode", [
    (21, "-Xmixed"), (25, "-Xmixed"), (21, "-Xint"), (25, "-Xint")])
def test_virtual_threads_reach_their_carrier(version, mode):
    with Jvm(version, mode, "KnownStack", FOREVER, "virtual") as target:
        found = harness.record(target.pid, 2000, hz=3999,
                               keep=lambda stack: "KnownStack.round" in names(stack))
    assert share(found, lambda stack: names(stack)[-1] == "ForkJoinWorkerThread.run") >= 0.995
    frozen = [stack for stack in found if "KnownStack.level1" not in names(stack)]
    assert frozen and all(gaps(stack) for stack in frozen)
    assert share(frozen, lambda stack: gaps(stack) == ["frozen-frames"]) >= 0.995
    allowed = edges("KnownStack", KNOWN_STACK, KNOWN_STACK_LIBRARY)
    check_calls(frozen, "KnownStack", allowed)


SMALL_CACHE = "-XX:ReservedCodeCacheSize=3m -XX:-TieredCompilation Churn 4"


def churning(version, flags):
    return Jvm(version, "-Xbatch", "-Xmx32m", "-XX:+UseSerialGC", *flags.split())


def copies(stack):
    return [name for name in names(stack) if re.match(r"Copy\w+\.(work|apply)", name or "")]


def check_copies(found):
    for stack in found:
        owners = {name.split(".")[0] for name in copies(stack)}
        assert len(owners) <= 1, stack
        vias = [name for name in names(stack) if name and name.startswith("Churn.via")]
        for owner in owners:
            marked = gaps(stack) or None in names(stack)
            assert vias == [f"Churn.via{owner[4]}"] or (marked and not vias), stack


@pytest.mark.parametrize("version, flags", [
    (25, "Churn 1"), (17, SMALL_CACHE), *(pytest.param(*case, marks=pytest.mark.full) for case in [
        (8, "Churn 1"), (11, "Churn 2"), (21, "-XX:-UsePerfData Churn 2"), (25, SMALL_CACHE)])])
def test_reused_code_and_metadata_give_no_wrong_name(version, flags):
    with churning(version, flags) as target:
        # These are unwound a while after they were taken, and those at once.
        late = main_thread(target, 2000)
        prompt = harness.record(target.pid, 60, sampler="ptrace", hz=499, keep=copies)
    check_copies(late + prompt)
    assert len({copies(stack)[0] for stack in prompt}) > 3
    assert share(prompt, lambda stack: reaches(stack, "Churn.main")) >= 0.95


def test_a_reader_that_falls_far_behind_gives_no_wrong_name(pauses):
    with churning(25, "Churn 1") as target:
        found = main_thread(target, 5000, env=pauses)
    check_copies(found)
    assert any(frame.get("reason") == "code-unloaded"
               for stack in found for frame in stack["frames"])
