"""Async methods, against the awaits that the workload's source makes."""
from collections import Counter

import pytest

from dotnet_truth import EVERY_VERSION, FULL, names
from dotnets import build, framework, launch, root
from harness import gaps, record, run, stacks

AWAITERS = "Awaits.Validate < Awaits.Handle"


def awaits(version, *options, **env):
    assembly = build("Awaits", *options, oldest=True)
    return launch(root("runtime", version) / "dotnet", assembly, env=env)


def check_tasks(found):
    chains = Counter()
    for stack in found:
        if "task" in stack:
            assert not gaps(stack)
            assert {frame["file"] for frame in stack["frames"]} == {"/src/Awaits.cs"}
            methods = (name.split(".")[1].split("<")[0] for name in names(stack))
            chains[" ".join(methods)] += stack["count"]
    assert chains == {"Sleep Both Request": 3, "Query Load Both Request": 3,
                      "Spin Validate Handle": 1}


@pytest.mark.parametrize("version", EVERY_VERSION)
def test_dump_lists_pending_methods_and_who_awaits_a_running_one(version):
    with awaits(version) as target:
        found = stacks("dump", "-p", target.pid)
        sampled = record(target.pid, 5, sampler="ptrace",
                         keep=lambda stack: "Awaits.Spin" in names(stack))
    check_tasks(found)
    assert [stack["awaited_by"] for stack in found if "awaited_by" in stack] == [AWAITERS]
    assert {stack.get("awaited_by") for stack in sampled} == {AWAITERS}


@FULL
@pytest.mark.parametrize("options, env", [([], {"gcServer": 1}), (["-optimize-"], {}),
                                          ([], {"TieredCompilation": 0})])
def test_other_builds_and_collectors(options, env):
    with awaits("8", *options, **env) as target:
        check_tasks(stacks("dump", "-p", target.pid))


@FULL
def test_a_core_file_has_them_too(tmp_path):
    with awaits("10") as target:
        run(framework(root("runtime", "10")) / "createdump", "--withheap", "-f", tmp_path / "core",
            target.pid)
    check_tasks(stacks("dump", "--core", tmp_path / "core", "--sysroot", "/"))
