"""WordFilter's story, the Scala compiler, JFR's shares, and perf maps."""
import collections
import json
import re
import shutil

import pytest

import harness
import jvms
from harness import gaps, share
from jvms import FOREVER, Jvm, names, on_main_thread, reaches


def word_filter(jdk, scala, variant, *flags):
    method = f"WordFilter.filter{variant.title()}"
    path = ["WordFilter.main", method, method + ".<lambda>"]

    with Jvm(jdk, *flags, "demo.WordFilter", variant, FOREVER,
             class_path=jvms.scala_class_path(scala)) as target:
        harness.record(target.pid, 200, keep=lambda stack: method in names(stack))
        found = harness.record(target.pid, 3000, hz=3999, keep=on_main_thread)
    assert share(found, lambda stack: reaches(stack, "WordFilter.main")) >= 0.995
    for stack in found:
        assert all(names(stack)), stack
        own = [name for name in reversed(names(stack))
               if re.match(r"WordFilter\.(?!Rule|Hoisted|.*<init>)", name)]
        assert gaps(stack) or own == path[:len(own)], stack
    return found


def compiles_in_lambda(stack):
    found = names(stack)
    return ("Pattern.compile", "WordFilter.filterSlow.<lambda>") in zip(found, found[1:])


@pytest.mark.full
def test_the_slow_filter_compiles_its_pattern(jdk, scala):
    found = word_filter(jdk, scala, "slow")
    assert share(found, compiles_in_lambda) > 0.5
    frames = {frame["function"]: frame for stack in found for frame in jvms.methods(stack)}
    lambda_frame, library = frames["WordFilter.filterSlow.<lambda>"], frames["Pattern.compile"]
    assert (lambda_frame["language"], lambda_frame["file"], lambda_frame["line"]) == (
        "scala", "WordFilter.scala", 23)
    assert lambda_frame["raw"] == {"2.11": "demo.WordFilter$$anonfun$filterSlow$1.apply",
                                   "3": "demo.WordFilter$.filterSlow$$anonfun$1"}[scala]
    assert (library["language"], library["raw"]) == ("java", "java.util.regex.Pattern.compile")
    assert library["color"] != lambda_frame["color"]
    for stack in found:
        for frame in stack["frames"]:
            if "$$Lambda" in frame.get("raw", "") and frame["raw"].startswith(("demo.", "scala.")):
                assert re.search(r"\$\$Lambda\.(\w|<init>)", frame["raw"])
                assert "internal" in frame["flags"]
                assert frame["language"] == "scala"


@pytest.mark.parametrize("version, scala", [
    (17, "2.11"), *(pytest.param(*case, marks=pytest.mark.full) for case in [(8, "3"), (25, "3")])])
def test_the_fast_filter_does_not(version, scala):
    found = word_filter(version, scala, "fast")
    assert share(found, lambda stack: "Pattern.compile" in names(stack)) < 0.02
    # Faults on a new heap's pages can take most of the time, by the machine.
    in_user_mode = [stack for stack in found if not harness.functions(stack, "kernel")]
    assert share(in_user_mode, lambda stack: "Matcher.matches" in names(stack)) > 0.3


@pytest.mark.full
def test_word_filter_in_the_interpreter(jdk):
    found = word_filter(jdk, "3" if jdk > 11 else "2.11", "slow", "-Xint")
    assert share(found, compiles_in_lambda) > 0.3


@pytest.mark.full
@pytest.mark.parametrize("version", jvms.VERSIONS)
def test_the_scala_compiler_while_it_warms_up(version, tmp_path):
    harness.need_root()
    jars, compiler = jvms.scala_compiler("3" if version >= 17 else "2.11")
    command = jvms.command(version, compiler, "-usejavacp", "-d", tmp_path,
                           jvms.SOURCES / "WordFilter.scala", class_path=jars)
    found = [stack for stack in harness.stacks("record", "-F", 499, "--", *command)
             if on_main_thread(stack) and "stack-copy-exhausted" not in gaps(stack)]
    assert harness.total(found) > 200
    assert share(found, lambda stack: not gaps(stack) and all(names(stack))) >= 0.98


def test_beside_the_flight_recorder(tmp_path):
    with Jvm(17, f"-XX:StartFlightRecording=settings=profile,filename={tmp_path}/r.jfr",
             "-Djava.io.tmpdir=" + str(tmp_path), "KnownStack", FOREVER) as target:
        found = harness.record(target.pid, 1000, hz=3999, keep=on_main_thread)
    assert share(found, lambda stack: reaches(stack, "KnownStack.main")) >= 0.995


def flight_stacks(recording):
    printed = harness.run(jvms.tool(25, "jfr"), "print", "--json", "--stack-depth", 64, "--events",
                          "jdk.CPUTimeSample", recording).stdout
    for event in json.loads(printed)["recording"]["events"]:
        frames = (event["values"]["stackTrace"] or {"frames": []})["frames"]
        yield {frame["method"]["type"]["name"].replace("/", ".") + "." + frame["method"]["name"]
               for frame in frames if not frame["method"]["hidden"]}


@pytest.mark.full
def test_shares_agree_with_the_flight_recorder(tmp_path):
    harness.need_root()
    root, recording = "demo.WordFilter$.filterSlow", tmp_path / "r.jfr"
    command = jvms.command(
        25, "-XX:StartFlightRecording=jdk.CPUTimeSample#enabled=true,"
        f"jdk.CPUTimeSample#throttle=2ms,jdk.ExecutionSample#enabled=false,filename={recording}",
        "demo.WordFilter", "slow", 12, class_path=jvms.scala_class_path("3"))
    ours, theirs = collections.Counter(), collections.Counter()
    internal = set()  # Scala's forwarders, which JFR shows, and methods that it hides too
    while theirs[root] < 5000:
        for stack in harness.stacks("record", "-F", 1999, "--", *command):
            found = {jvms.raw_name(frame) for frame in stack["frames"]
                     if frame.get("language") in jvms.LANGUAGES}
            internal |= found - set(map(jvms.raw_name, jvms.methods(stack)))
            ours.update(dict.fromkeys(found if root in found else (), stack.get("count", 1)))
        for found in flight_stacks(recording):
            theirs.update(found if root in found else ())
        assert theirs[root]
    for name in internal - set(theirs):
        del ours[name]
    top = {name for counts in (ours, theirs) for name, _ in counts.most_common(30)}
    differences = {name: ours[name] / ours[root] - theirs[name] / theirs[root] for name in top}
    print("the largest difference:", max(differences.items(), key=lambda item: abs(item[1])))
    assert not {name: points for name, points in differences.items() if abs(points) > 0.03}


@pytest.mark.full
def test_a_perf_map_names_a_process_that_has_gone_as_its_memory_did(tmp_path):
    def outermost(*source):
        found = harness.stacks("resolve", *source, input="\n".join(addresses) + "\n")
        return [(frame.get("function"), jvms.raw_name(frame), frame["language"], frame["kind"])
                for stack in found for frame in stack["frames"]
                if "inlined" not in frame.get("flags", ())]

    saved = tmp_path / "saved.map"
    with Jvm(17, "-Xbatch", "-XX:-UseCodeCacheFlushing", "-XX:-MethodFlushing", "demo.WordFilter",
             "slow", FOREVER, class_path=jvms.scala_class_path("2.11")) as target:
        harness.record(target.pid, 500, keep=compiles_in_lambda)
        harness.run(jvms.tool(17, "jcmd"), target.pid, "Compiler.perfmap")
        shutil.move(f"/tmp/perf-{target.pid}.map", saved)
        addresses = [line.split()[0] for line in saved.read_text().splitlines()
                     if re.search(r" (java.util.regex|demo)\.\S+\(| Interpreter$", line)]
        from_memory = outermost("-p", target.pid)
    assert outermost("--perf-map", saved) == from_memory
    assert {("WordFilter.filterSlow.<lambda>", "scala"), ("Pattern.compile", "java"),
            ("Interpreter", "java")} <= {(frame[0], frame[2]) for frame in from_memory}
