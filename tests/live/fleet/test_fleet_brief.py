"""Programs that live for milliseconds, and stacks with one huge frame."""
import contextlib
import random
import re

import pytest

import harness
import machines
from brief_support import compiled, jobs_command, misnamed, of_jobs, own_frames
from harness import Target, functions, gaps, share


@pytest.mark.parametrize("enters", [False, True], ids=["born there", "enters"])
def test_brief_programs_keep_their_container_and_their_names(tmp_path, enters):
    identifier = random.randbytes(32).hex()
    with machines.cgroup() as top:
        box = top.child(f"docker-{identifier}.scope")
        command = (jobs_command(tmp_path, 400, 0, box.folder) if enters else
                   box.command(*jobs_command(tmp_path, 400)))
        with Target(*command) as jobs, \
                machines.Recording("--cgroup", top.folder, "-F", 999) as recording:
            jobs.send()
            jobs.expect("DONE")
            everything = recording.stop()
    found = of_jobs(everything)
    if enters:  # between entering and the exec
        assert any(gaps(stack) == ["no-mapping"] and stack["frames"][0].get("function") and
                   not stack.get("process") for stack in everything)
    in_own_code = [stack for stack in found if own_frames(stack)]
    assert len({stack["pid"] for stack in in_own_code}) > 300
    assert not any(map(misnamed, found))
    assert share(found, lambda stack: stack.get("container") == identifier) >= 0.99
    assert share(in_own_code, lambda stack: "function" in own_frames(stack)[0]) >= 0.99


def in_leaf(stack):
    return any(name and name.endswith("_leaf") for name in functions(stack))


def test_a_stack_is_whole_and_true_across_a_huge_frame(tmp_path):
    with Target(compiled("huge_frame", tmp_path)) as target:
        found = [stack for is_main in (True, False) for stack in harness.record(
            target.pid, 20, hz=99,
            keep=lambda stack: in_leaf(stack) and (stack["tid"] == target.pid) == is_main)]
    assert not any(map(gaps, found))
    assert {re.search(r"\w+_leaf huge \w+ work", " ".join(map(str, functions(stack))))[0]
            for stack in found} == {"left_leaf huge left work", "right_leaf huge right work"}


@pytest.mark.parametrize("arguments", [[], ["long"]], ids=["brief calls", "long calls"])
def test_perf_reads_past_a_huge_frame_only_while_its_call_lasts(tmp_path, arguments):
    def paths(stacks):
        return {" ".join(map(str, functions(stack))).partition("_leaf ")[0].split()[-1] + " " +
                functions(stack)[functions(stack).index("huge") + 1]
                for stack in stacks if in_leaf(stack) and not gaps(stack)}

    true = {"left left", "right right"}
    with Target(compiled("huge_frame", tmp_path), *arguments) as target, \
            contextlib.ExitStack() as endings:
        recording = endings.push(machines.Recording("-p", target.pid, "--sampler", "perf",
                                                    "-F", 999))
        harness.wait_until(lambda: paths(recording.stacks()) >= true if arguments else
                           len(recording.stacks()) >= 500, "whole stacks, or many")
        found = list(filter(in_leaf, recording.stop()))
    assert paths(found) <= true
    assert {tuple(gaps(stack)) for stack in found} <= {(), ("stack-copy-exhausted",)}
