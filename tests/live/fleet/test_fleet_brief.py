"""Programs that live for milliseconds, and stacks with one huge frame."""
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
