"""Generated code in perf's recordings, named by each runtime's perf map or jitdump."""
import contextlib
import re
from pathlib import Path

import pytest

import dotnets
import harness
from recordings_support import perf_record, perf_samples, report

SOURCES = harness.WORKLOADS / "recordings"


def recorded(home, *arguments, env=None):
    """Returns the stacks, and perf's own reading of them."""
    data = perf_record(home, "-g", "-k", "mono", *arguments, env=env)
    theirs = perf_samples(data)
    try:
        return report(data), theirs
    finally:
        for pid in {sample[1] for sample in theirs}:
            for name in f"perf-{pid}.map", f"perfinfo-{pid}.map", f"jit-{pid}.dump":
                with contextlib.suppress(FileNotFoundError):
                    (Path("/tmp") / name).unlink()


def assert_calls(stacks, language, callee, caller):
    hot = [names for stack in stacks if callee in (names := harness.functions(stack, language))]
    assert len(hot) > 50
    assert sum(caller in names[names.index(callee):] for names in hot) > 0.9 * len(hot)


def assert_named_where_perf_is(stacks, theirs, pattern, function):
    leaves = {(stack["tid"], stack["time_ns"]): stack["frames"][0] for stack in stacks}
    named = [leaves[tid, time].get("function") for _, _, tid, time, frames in theirs
             if frames and re.search(pattern, frames[0][0])]
    assert named and set(named) == {function}


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(tmp_path, flag):
    stacks, theirs = recorded(tmp_path, harness.program("node"), flag, "--no-turbo-inlining",
                              "--interpreted-frames-native-stack",
                              harness.WORKLOADS / "processes" / "hot.js")
    assert_calls(stacks, "javascript", "hotLeaf", "outerLoop")
    if flag == "--perf-basic-prof":
        assert_named_where_perf_is(stacks, theirs, "hotLeaf", "hotLeaf")


def test_the_jvm(tmp_path):
    harness.run(harness.program("javac"), "-d", tmp_path, SOURCES / "Hot.java")
    stacks, theirs = recorded(tmp_path, harness.program("java"), "-XX:+PreserveFramePointer",
                              "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
                              "-XX:-Inline", "-XX:-UseCodeCacheFlushing", "-Xbatch", "Hot")
    assert_calls(stacks, "java", "Hot.leaf", "Hot.outer")
    assert_named_where_perf_is(stacks, theirs, r"Hot\.leaf", "Hot.leaf")


def test_python(tmp_path):
    """Its trampolines have no frame pointer or unwinding rules, so they take a stack copy."""
    python = harness.conda("python=3.13") / "bin" / "python"
    stacks, _ = recorded(tmp_path, "--call-graph", "dwarf", python, "-X", "perf",
                         SOURCES / "hot.py")
    assert_calls(stacks, "python", "leaf", "outer")


@pytest.mark.parametrize("setting", ["3", "2"], ids=["perf map", "jitdump"])
def test_dotnet(tmp_path, setting):
    # After on-stack replacement, the kernel's chain of frame pointers skips a method's caller.
    settings = {"DOTNET_PerfMapEnabled": setting, "DOTNET_TC_QuickJitForLoops": "0"}
    stacks, _ = recorded(tmp_path, dotnets.root("sdk", "8") / "dotnet", dotnets.build("HotService"),
                         "spin", 3, env={**dotnets.ENVIRONMENT, **settings})
    assert_calls(stacks, "dotnet", "Shop.Pricing.Checksum", "Shop.Program.HotLoop")
