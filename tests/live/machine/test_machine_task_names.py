"""A sample has the name that its thread had at that moment. Each workload runs taskA() only under a
name that ends in "task-A", and taskB() under "task-B", so a stack shows what its name must be."""
import pytest

import dotnets
import harness
import jvms
import machines
from harness import functions, share, total
from machines import Namespace, Recording

LONG = "Executor task launch worker for "  # the kernel's 15 bytes are the same for both tasks
STEADY = "a steady thread with a long name"
SCRIPT = harness.WORKLOADS / "python" / "task_names.py"
FULL = pytest.mark.full


def command(runtime, prefix, who):
    language, version, *options = runtime.split()
    if language == "java":
        return jvms.command(int(version), "-Xmx64m", "-XX:-UsePerfData", *options, "Tasks", prefix,
                            who)
    if language == "dotnet":
        return [dotnets.root("runtime", version) / "dotnet", dotnets.build("Tasks"), prefix, who]
    if language == "c":
        return [machines.workload("tasks", "-O0")]
    if version == "debian":
        return [harness.DEBIAN_PYTHON, SCRIPT, prefix, who]
    return [harness.conda(f"{language}={version}") / "bin" / "python", SCRIPT, prefix, who]


def start(runtime, prefix, who):
    launch = dotnets.launch if runtime.startswith("dotnet") else harness.Target
    return launch(*command(runtime, prefix, who))


def is_in(stack, function):
    return any(name and name.endswith(function) for name in functions(stack))


def task_of(stack):
    return next((f"task-{task}" for task in "AB" if is_in(stack, f"task{task}")), None)


def record(target, sampler):
    mode = ["--mode", "wall"] if sampler == "wall" else []
    return harness.record(target.pid, 200, *mode, sampler="bpf" if mode else sampler, hz=499,
                          keep=lambda stack: task_of(stack) or is_in(stack, "steady"))


def check(found, prefix, is_exact):
    tasks = list(filter(task_of, found))
    assert {task_of(stack) for stack in tasks} == {"task-A", "task-B"}
    other = share(tasks, lambda stack: stack["thread"].endswith(("task-A", "task-B"))
                  and not stack["thread"].endswith(task_of(stack)))
    own = share(tasks, lambda stack: stack["thread"] == prefix + task_of(stack))
    assert other < 0.03
    assert own > (0.97 if is_exact else 0.2)
    assert {stack["thread"] for stack in found if not task_of(stack)} <= {STEADY}


@pytest.mark.parametrize("sampler", ["bpf", "ptrace", "perf", "wall"])
@pytest.mark.parametrize("runtime, prefix, who", [
    ("java 17", LONG, "other"),
    ("python debian", LONG, "self"),
    ("dotnet 8", LONG, "self"),
    ("c any", "", "self"),
    pytest.param("java 17", "", "self", marks=FULL),
    pytest.param("java 17", LONG, "self", marks=FULL),
    pytest.param("python debian", "", "other", marks=FULL),
    pytest.param("python debian", "", "main", marks=FULL),
    pytest.param("dotnet 10", LONG, "other", marks=FULL),
], ids=lambda value: "long" if value == LONG else value)
def test_a_sample_has_its_own_tasks_name(runtime, prefix, who, sampler):
    with start(runtime, prefix, who) as target:
        check(record(target, sampler), prefix, sampler != "perf")


@FULL
@pytest.mark.parametrize("sampler", ["bpf", "ptrace"])
@pytest.mark.parametrize("runtime", [
    *(f"java {version}" for version in jvms.VERSIONS),
    "java 17 -XX:-UseCompressedOops", "java 17 -XX:+UseZGC", "java 17 -XX:+UseShenandoahGC",
    "java 25 -XX:+UseZGC", "java 25 -XX:+UseCompactObjectHeaders",
    *(f"python 3.{minor}" for minor in range(8, 16)), "python-freethreading 3.14",
    "dotnet 9",
])
def test_every_layout_of_a_name(runtime, sampler):
    prefix = "задача " + LONG if runtime.startswith("python") else LONG
    with start(runtime, prefix, "self") as target:
        check(record(target, sampler), prefix, "ZGC" not in runtime or sampler == "ptrace")


@pytest.mark.parametrize("sampler", ["bpf", "ptrace", "perf"])
def test_a_brief_thread_keeps_its_python_name(sampler):
    with start("python debian", LONG, "brief") as target:
        found = harness.record(target.pid, 100, sampler=sampler, keep=task_of)
    assert share(found, lambda stack: stack["thread"] == LONG + task_of(stack)) > 0.97


@pytest.mark.parametrize("runtime, prefix, who", [
    ("python debian", LONG, "self"),
    ("c any", "", "self"),
    pytest.param("java 17", LONG, "other", marks=FULL),
], ids=lambda value: "long" if value == LONG else value)
def test_a_target_follows_the_name(runtime, prefix, who):
    """One recording takes only task-A's thread, and another beside it takes every thread."""
    def in_a(stacks):
        return [stack for stack in stacks if task_of(stack) == "task-A"]

    process = "task_names|tasks|Tasks"
    with Namespace() as inside, inside.start(*command(runtime, prefix, who)), \
            Recording("-F", 499, "--target", process, prefix=inside.prefix) as whole, \
            Recording("-F", 499, "--target", f"{process}:task-A$", prefix=inside.prefix) as chosen:
        harness.wait_until(lambda: total(in_a(chosen.stacks())) > 300, "samples of task-A")
        found, everything = chosen.stop(), whole.stop()
    assert share(found, lambda stack: task_of(stack) == "task-B") < 0.03
    first, last = found[0]["time_ns"], found[-1]["time_ns"]
    expected = [stack for stack in in_a(everything) if first <= stack["time_ns"] <= last]
    assert total(in_a(found)) > 0.85 * total(expected)
