"""Lines where the compiler recorded none, and where the IL is not what the PDB describes."""
import pytest

from dotnet_truth import (EVERY_VERSION, FULL, jitdump_settings, line_of, managed, names,
                          read_jitdump)
from dotnets import SOURCES, build, launch, root
from harness import record, run, share, wait_until


def frame_of(stack, function):
    return next((frame for frame in managed(stack) if frame.get("function") == function), None)


@pytest.mark.parametrize("version", [pytest.param("8", marks=FULL), "10"])
def test_a_warm_method_of_inlined_calls_has_its_line(version, tmp_path):
    with launch(root("runtime", version) / "dotnet", build("Lines", oldest=True), "inlined",
                env=jitdump_settings(tmp_path)) as target:
        wait_until(lambda: any(code.raw == "Lines::Price()" and code.tier == "OptimizedTier1"
                               for code in read_jitdump(tmp_path)), "Price to be optimized")
        found = record(target.pid, 200, keep=lambda stack: "Lines.Price" in names(stack))
    line = line_of("Lines.cs", "one statement")
    assert share(found, lambda stack: frame_of(stack, "Lines.Price").get("line") == line) >= 0.95
    assert not any("flags" in frame_of(stack, "Lines.Price") for stack in found)


@pytest.fixture(scope="module")
def rewriter(tmp_path_factory):
    library = tmp_path_factory.mktemp("rewriter") / "rewriter.so"
    run("gcc", "-std=gnu11", "-shared", "-fPIC", SOURCES / "rewriter.c", "-o", library)
    return library


@pytest.mark.parametrize("how", ["replace", "rejit"])
@pytest.mark.parametrize("version", EVERY_VERSION)
def test_rewritten_il_has_the_right_line_or_none(version, how, rewriter):
    with launch("env", "CORECLR_ENABLE_PROFILING=1", f"CORECLR_PROFILER_PATH={rewriter}",
                "CORECLR_PROFILER={11111111-1111-1111-1111-111111111111}", f"REWRITE={how}",
                root("runtime", version) / "dotnet", build("Lines", oldest=True), "rewritten",
                ready="REWRITTEN") as target:
        found = record(target.pid, 50,
                       keep=lambda stack: names(stack)[:2] == ["Lines.Hot", "Lines.Handle"])
    assert {frame_of(stack, "Lines.Handle").get("line") for stack in found} <= {
        None, line_of("Lines.cs", "all of the time")}
    assert {frame_of(stack, "Lines.Main").get("line") for stack in found} == {
        line_of("Lines.cs", "not rewritten")}
