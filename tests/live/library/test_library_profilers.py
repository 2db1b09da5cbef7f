"""The examples of sampler.h and tracker.h, on a tree of native, Python and Java processes."""
import re
import sys

import pytest

import harness
import jvms
from harness import DEBIAN_PYTHON, ROOT, Target, run

SOURCES = harness.WORKLOADS / "library"
EXAMPLES = {"tree_profiler": ("libsym-sampler", 80), "perf_profiler": ("libsym", 170)}


@pytest.fixture(scope="module", params=EXAMPLES)
def profiler(request, build):
    return build(ROOT / "examples" / f"{request.param}.c", EXAMPLES[request.param][0], "-Wextra")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A shell that starts brief native children and execs into Python, which starts a JVM."""
    brief = tmp_path_factory.mktemp("tree") / "brief"
    run("cc", "-O1", SOURCES / "brief.c", "-o", brief)

    def command(seconds):
        return ["sh", "-c", 'for i in $(seq 20); do "$0"; done; exec "$@"', brief, DEBIAN_PYTHON,
                SOURCES / "launcher.py", seconds, *jvms.command(17, "KnownStack", seconds)]

    return command


def folded(text):
    lines = (line.rpartition(" ") for line in text.splitlines())
    return [(stack.replace(" [late]", "").split(";"), int(count)) for stack, _, count in lines]


def samples_in(stacks, function):
    return sum(count for frames, count in stacks if function in frames)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_short(name):
    assert (ROOT / "examples" / f"{name}.c").read_text().count("\n") <= EXAMPLES[name][1]


def test_all_three_are_named(profiler, tree):
    harness.need_root()
    stacks = folded(run(profiler, *tree(1)).stdout)
    assert samples_in(stacks, "brief_work") > 20  # of 40
    assert samples_in(stacks, "python_work") > 50  # of 99
    assert samples_in(stacks, "KnownStack.level3") > 5  # it ends by the clock, not by its work
    for frames, _ in stacks:
        assert sum(name in frames for name in ("brief_work", "python_work", "KnownStack.run")) <= 1


def test_the_commands_status_and_errors(profiler):
    harness.need_root()
    assert run(profiler, "sh", "-c", "exit 3", check=False).returncode == 3
    missing = run(profiler, "/no/such/program", check=False)
    assert missing.returncode == 127 and "can't run /no/such/program" in missing.stderr
    assert run(profiler, check=False).returncode == 2


@pytest.mark.full
def test_the_samplers_stacks_are_as_complete_as_symtools(build, tree):
    harness.need_root()
    binary = build(ROOT / "examples" / "tree_profiler.c", "libsym-sampler")
    stacks = folded(run(binary, *tree(8)).stdout)
    ours = sum(count for frames, count in stacks if "[gap: " not in "".join(frames)) / sum(
        count for _, count in stacks)
    theirs = harness.share(harness.stacks("record", "--", *tree(8)),
                           lambda stack: not harness.gaps(stack))
    print(f"complete: {ours:.2%} beside {theirs:.2%}", file=sys.stderr)
    assert ours > theirs - 0.01


def test_the_readmes_program(build, tmp_path):
    harness.need_root()
    source = tmp_path / "stacks.c"
    source.write_text(re.search(r"(?s)```c\n(.*?)```", (ROOT / "README.md").read_text())[1])
    binary = build(source, "libsym-sampler")
    with Target(DEBIAN_PYTHON, harness.WORKLOADS / "record" / "zeros.py") as target:
        with Target(binary, target.pid, ready=None) as printing:
            for function in "vfs_read", "fill", "_start":
                printing.expect(f"{target.pid} {function}")
            target.stop()
            assert printing.process.wait(harness.PATIENCE) == 0
