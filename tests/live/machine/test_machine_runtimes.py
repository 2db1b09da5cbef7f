"""One recording of many runtimes, and a long one of many processes."""
import os
import re

import pytest

import harness
import jvms
import machines
from harness import Target, functions, gaps, share
from machines import Recording, memory_mb, seconds, workload

# What each one's busy thread has on its stack, from the root: a language and a part of a name.
PATHS = {
    "c": [("c", "main"), ("c", "spin"), ("c", "compute")],
    "python": [("python", "<module>"), ("python", "busy"), ("python", "serve"), ("c", "sort"),
               ("python", "price")],
    "scala": [("c", "start_thread"), ("scala", "WordFilter.main"),
              ("scala", "WordFilter.filterSlow"), ("java", "Pattern.compile")],
    "dotnet": [("c", "start_thread"), ("dotnet", "Program.HotLoop"), ("dotnet", "Native.SortIds"),
               ("c", "sort"), ("dotnet", "Native.Compare")],
}
MANAGED = {"c": set(), "python": {"python"}, "scala": {"scala", "java"}, "dotnet": {"dotnet"}}


def follows(stack, path):
    frames = iter(reversed(stack["frames"]))
    return all(any(frame.get("language") in (language, "native" if language == "c" else language)
                   and name in frame.get("function", "") for frame in frames)
               for language, name in path)


def test_a_cgroup_of_four_runtimes_gives_each_its_stacks_and_its_share(full):
    def accounts():
        return {language: group.cpu_seconds() for language, group in groups.items()}

    with machines.cgroup() as top, machines.four_runtimes(top) as groups, \
            Recording("--cgroup", top.folder, "-F", 999) as recording:
        before, began = accounts(), top.cpu_seconds()
        harness.wait_until(lambda: top.cpu_seconds() > began + (20 if full else 6), "CPU time")
        used = {language: spent - before[language] for language, spent in accounts().items()}
        found = recording.stop()
        members = {language: group.pids() for language, group in groups.items()}
    assert {stack["pid"] for stack in found} <= set().union(*members.values())
    for language, path in PATHS.items():
        own = [stack for stack in found if stack["pid"] in members[language]]
        ours, truth = seconds(own) / seconds(found), used[language] / sum(used.values())
        whole = share(own, lambda stack: not gaps(stack))
        print(f"{language}: {ours:.1%} recorded, {truth:.1%} accounted; {whole:.2%} whole")
        assert ours == pytest.approx(truth, abs=0.03)
        assert whole > 0.95
        assert share(own, lambda stack: follows(stack, path)) > 0.02, language
        languages = {frame.get("language") for stack in own for frame in stack["frames"]}
        assert languages & set().union(*MANAGED.values()) == MANAGED[language]


def check_names(found):
    """Returns how many samples it could judge, of the short processes and of the JIT."""
    brief = compiled = 0
    for stack in found:
        names = [name or "" for name in functions(stack)]
        for name in filter(re.compile("work_[a-z]$").match, names):
            assert stack["process"] == "brief_" + name[-1], stack
            brief += 1
        owners = {name.split(".")[0] for name in names if re.match(r"Copy\w+\.(work|apply)", name)}
        assert len(owners) <= 1, stack
        for owner in owners:
            # A caller whose code was freed has no name. One that has a name must be the right one.
            callers = {name for name in names if name.startswith("Churn.via")}
            unloaded = any(frame.get("reason") == "code-unloaded" for frame in stack["frames"])
            assert callers == {f"Churn.via{owner[4]}"} or (
                not callers and (gaps(stack) or unloaded)), stack
            compiled += 1
    return brief, compiled


def soak(rounds, processes):
    """Returns symtool's memory and descriptors after each round."""
    programs = [workload("brief", "-no-pie", f"-DWORK=work_{letter}", called=f"brief_{letter}")
                for letter in "abc"]
    jit = jvms.command(17, "-Xbatch", "-Xmx32m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "Churn", 8)
    levels = []
    with machines.cgroup() as top, Recording("--cgroup", top.folder, "-F", 499) as recording, \
            Target(*top.command(*jit)):
        for _ in range(rounds):
            harness.run(*top.command(workload("brief"), processes, *programs))
            levels.append((round(memory_mb(recording.pid), 1),
                           len(os.listdir(f"/proc/{recording.pid}/fd"))))
        found = recording.stop()
        print(levels, recording.messages)
    brief, compiled = check_names(found)
    print(f"judged {brief} samples of short processes and {compiled} of reused code")
    assert brief > rounds * processes / 200
    return levels, compiled


@pytest.mark.full
def test_short_processes_get_their_own_names():
    soak(1, 1000)


@pytest.mark.full
def test_memory_and_descriptors_level_off_in_a_soak():
    levels, compiled = soak(10, 2000)
    memory, descriptors = zip(*levels)
    assert compiled > 10
    assert max(memory[5:]) < max(memory[:5]) * 1.1 and max(memory) < 150
    assert max(descriptors[5:]) <= max(descriptors[:5]) + 64
