"""sym_capture() runs an interpreter's plan, and still walks where the plan falls short."""
import harness
from harness import BUILD, DEBIAN_PYTHON, Target, run
from python import pythons


def test_both_ways_are_taken():
    with pythons.DEBIAN.start("deep.py") as target:
        assert len(run(BUILD / "tools/bench/stop-time", target.pid).stdout.split()) == 2


def test_a_stack_that_is_too_deep_for_the_plan_is_whole():
    script = """if 1:
        import sys
        sys.setrecursionlimit(2000)
        def down(depth):
            if depth: down(depth - 1)
            else:
                print("READY", flush=True)
                while True: pass
        down(1499)"""
    with Target(DEBIAN_PYTHON, "-c", script) as target:
        found = harness.record(target.pid, 60, "--no-debug-info", sampler="ptrace", hz=199)
    assert {(harness.functions(stack, "python").count("down"), *harness.gaps(stack))
            for stack in found} == {(1500,)}
