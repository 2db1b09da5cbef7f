"""Each sampler gives whole stacks of the right threads, and leaves the target as it was."""
import itertools
import os
import re
import shutil
import signal

import pytest

import harness
from harness import Target, functions, holding, share, total
from record_support import (PYTHON, WORKLOADS, Recorder, await_cpu, await_waiters, cpu_seconds,
                            is_whole, milliseconds, record_command, status, threads)


def is_late(stack):
    return any("late" in frame.get("flags", []) for frame in stack["frames"])


def test_one_spinning_thread_among_twenty_that_wait(scenes, sampler):
    with Target(scenes, "crowd", 20) as target:
        await_waiters(target.pid, 20)
        stacks = harness.record(target.pid, 200, sampler=sampler)
        target.send()
        target.expect("DONE")
    assert {(stack["pid"], stack["process"], stack["thread"]) for stack in stacks} == {
        (target.pid, "scenes", "spinner")}
    assert share(stacks, lambda stack: is_whole(stack) and "spinner" in functions(stack)) > 0.98
    assert "INTERRUPTED 0" not in target.lines


@pytest.mark.parametrize("sampler", ["bpf", "perf"], indirect=True)
def test_python_then_libc_then_the_kernel(sampler):
    stacks = record_command(sampler, PYTHON, WORKLOADS / "zeros.py", 0.4)

    def layer(frame):
        return "libc" if "/libc.so" in frame.get("module", "") else frame.get("language")

    reading = [stack for stack in holding(stacks, "vfs_read") if "fill" in functions(stack)]
    assert total(reading) > total(stacks) / 3
    for stack in reading:
        layers = [name for name, _ in itertools.groupby(map(layer, stack["frames"]))
                  if name in ("kernel", "libc", "python")]
        assert layers[:3] == ["kernel", "libc", "python"]
        assert functions(stack, "python") == ["fill", "main", "<module>"]


def test_threads_and_children_that_start_later(scenes, sampler, tmp_path):
    with Target(scenes, "family", 150) as target, \
            Recorder(tmp_path, sampler, "-p", target.pid) as recorder:
        target.send()
        assert recorder.finish() == 0
    stacks = recorder.stacks()
    thread, child, program = (holding(stacks, name) for name in ("worker", "forked_child", "spin"))
    assert {stack["pid"] for stack in thread} == {target.pid}
    assert len({stack["pid"] for stack in thread + child + program}) == 3
    assert {stack["process"] for stack in program} == {"exe"}
    assert share(thread + child + program, is_whole) > 0.98
    assert f"process {target.pid} exited" in recorder.stderr


def test_a_thread_that_execs(scenes, sampler):
    stacks = record_command(sampler, scenes, "thread-execs")
    assert {stack["process"] for stack in holding(stacks, "burn") if "execer" in functions(stack)} \
        == {"scenes"}
    assert {stack["process"] for stack in holding(stacks, "spin")} == {"exe"}


@pytest.mark.parametrize("sampler", ["bpf", "ptrace"], indirect=True)
def test_python_frames_follow_fork_and_exec(sampler):
    stacks = holding(record_command(sampler, PYTHON, WORKLOADS / "forks.py"), "work")
    pids = {name: {stack["pid"] for stack in holding(stacks, name)}
            for name in ("in_parent", "in_child", "after_exec")}
    assert len(pids["in_parent"]) == len(pids["in_child"]) == 1
    assert pids["in_parent"] != pids["in_child"] == pids["after_exec"]
    assert not any(map(is_late, stacks))


def test_hundreds_of_threads(scenes, sampler):
    with Target(scenes, "crowd", 400) as target:
        await_waiters(target.pid, 400)
        done = harness.run("sh", "-c", 'ulimit -Sn 256; exec "$@"', "sh", harness.SYMTOOL, "record",
                           "-f", "json", "-d", 1, "--sampler", sampler, "-p", target.pid)
    assert {stack["thread"] for stack in harness.parse_stacks(done.stdout)} == {"spinner"}


def test_an_exited_main_thread(scenes, sampler):
    with Target(scenes, "headless") as target:
        harness.wait_until(lambda: status(target.pid, "State") == "Z", "the main thread to exit")
        stacks = harness.record(target.pid, 100, sampler=sampler)
    assert share(stacks, lambda stack: is_whole(stack) and "spinner" in functions(stack)) > 0.98


def test_symtool_inside_a_pid_namespace(scenes, sampler):
    harness.need_root()
    done = harness.run("unshare", "-pfm", "--mount-proc", harness.SYMTOOL, "record", "-f", "json",
                       "-F", 499, "--sampler", sampler, "--", scenes, "spin", 200)
    stacks = harness.parse_stacks(done.stdout)
    assert {(stack["pid"], stack["tid"]) for stack in stacks} == {(2, 2)}
    assert holding(stacks, "spin")


def test_a_target_in_a_pid_namespace(sampler):
    harness.need_root()
    stacks = holding(record_command(sampler, "unshare", "-pfm", "--mount-proc", PYTHON,
                                    WORKLOADS / "zeros.py", 0.3), "fill")
    assert stacks and all(stack["pid"] == stack["tid"] > 1 for stack in stacks)


@pytest.mark.parametrize("sampler", ["bpf", "ptrace"], indirect=True)
def test_a_deep_stack_with_untouched_pages(scenes, sampler):
    with Target(scenes, "deep", 180) as target:
        stacks = harness.record(target.pid, 50, sampler=sampler, hz=199,
                                keep=lambda stack: "burn" in functions(stack))
    for stack in stacks:
        assert is_whole(stack)
        assert functions(stack).count("descend") == 180
        assert not is_late(stack)


def test_a_stack_beyond_the_copy_is_marked(scenes):
    with Target(scenes, "deep", 600) as target:
        stacks = harness.record(target.pid, 20, hz=99)
    for stack in stacks:
        assert harness.gaps(stack) == ["stack-copy-exhausted"]
        assert 200 < functions(stack).count("descend") < 600


@pytest.mark.parametrize("sampler", ["bpf", "perf"], indirect=True)
def test_the_remedy_for_a_deep_stack_is_another_sampler(scenes, sampler):
    with Target(scenes, "deep", 600) as target:
        arguments = "record", "-p", target.pid, "-d", 0.2, "--sampler", sampler, "-f", "folded"
        said = harness.wait_until(lambda: harness.symtool(*arguments, check=False).stderr.partition(
            "most often stack-copy-exhausted")[2], "a remedy")
    assert "--sampler ptrace" in said and f"--sampler {sampler}" not in said


@pytest.mark.parametrize("sampler", ["bpf", "ptrace"], indirect=True)
def test_a_handler_on_a_signal_stack(scenes, sampler):
    with Target(scenes, "signal-stack") as target:
        stacks = harness.record(target.pid, 50, sampler=sampler)
    assert share(holding(stacks, "handler"), lambda stack: "_start" in functions(stack)) > 0.95


def test_children_briefer_than_a_period_are_seen(scenes):
    harness.need_root()
    stacks = holding(record_command("bpf", scenes, "brief", 400, hz=99), "forked_child")
    assert total(stacks) > 20
    assert share(stacks, is_whole) > 0.9


def test_weights_add_up_to_cpu_time(scenes, sampler):
    """The bounds are wide because a hypervisor's stolen time counts for a timer only."""
    assert 350 < milliseconds(record_command(sampler, scenes, "spin", 500, hz=199)) < 1000


def test_work_at_the_sampling_rate_is_not_met_in_step(scenes, sampler):
    with Target(scenes, "periodic") as target:
        stacks = harness.record(target.pid, 700, sampler=sampler, hz=1000)
    assert 0.25 < share(stacks, lambda stack: "even_half" in functions(stack)) < 0.75


def runs_freely(pid, seconds):
    goal = cpu_seconds(pid) + seconds
    harness.wait_until(lambda: cpu_seconds(pid) >= goal or
                       "t" in [status(pid, "State", tid) for tid in threads(pid)], "the target")
    return cpu_seconds(pid) >= goal


def test_a_lost_exec_is_made_up_for(scenes, tmp_path):
    harness.need_root()
    script = ("trap 'asked=1' USR1; echo READY; until [ $asked ]; do :; done;"
              f"for i in $(seq 1000); do /bin/true; done; exec {scenes} periodic")
    with Target("taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c", script) as target:
        with Recorder(tmp_path, "bpf", "-p", target.pid) as recorder:
            recorder.suspend()
            os.kill(target.pid, signal.SIGUSR1)
            target.expect("READY")
            recorder.process.send_signal(signal.SIGCONT)
            harness.wait_until(lambda: holding(recorder.stacks(), "periodic"), "the new program")
            assert recorder.finish(signal.SIGINT) == 0
    assert "dropped records" in recorder.stderr


def test_lost_samples_are_reported(scenes, sampler, tmp_path):
    with Target(scenes, "deep", 40) as target, \
            Recorder(tmp_path, sampler, "-p", target.pid, hz=2000) as recorder:
        while True:
            recorder.suspend()
            if runs_freely(target.pid, 0.6):
                break
            recorder.process.send_signal(signal.SIGCONT)  # it was stopped in the middle of a sample
            await_cpu(target.pid, 0.01)
        taken = total(recorder.stacks())
        recorder.process.send_signal(signal.SIGCONT)
        recorder.await_samples(taken + 100)
        assert recorder.finish(signal.SIGINT) == 0
    assert int(re.search(r"(\d+) samples were lost", recorder.stderr).group(1)) > 100


@pytest.mark.parametrize("sampler", ["bpf", "ptrace"], indirect=True)
def test_gil_keeps_only_its_holder(sampler):
    with Target(PYTHON, WORKLOADS / "unlocked.py") as target:
        harness.record(target.pid, 20, sampler=sampler,
                       keep=lambda stack: "without_lock" in functions(stack))
        stacks = harness.record(target.pid, 100, "--gil", sampler=sampler)
    assert share(stacks, lambda stack: "with_lock" in functions(stack)) > 0.9


def test_late_frames_are_marked_and_reported():
    harness.need_root()
    done = harness.symtool("record", "--sampler", "perf", "-f", "json", "--", PYTHON,
                           WORKLOADS / "zeros.py", 0.3)
    frames = [frame for stack in harness.parse_stacks(done.stdout) for frame in stack["frames"]
              if frame.get("language") == "python"]
    assert frames and all("late" in frame["flags"] for frame in frames)
    assert "late" in done.stderr


def test_ptrace_passes_every_signal_on(scenes, tmp_path):
    with Target(scenes, "signals", 1000) as target, \
            Recorder(tmp_path, "ptrace", "-p", target.pid, hz=2000):
        for _ in range(1000):
            os.kill(target.pid, signal.SIGRTMIN)
        assert target.expect("TAKEN") == "TAKEN 1000"


def test_ptrace_keeps_job_control(scenes, tmp_path):
    with Target(scenes, "spin") as target:
        with Recorder(tmp_path, "ptrace", "-p", target.pid) as recorder:
            for _ in range(2):
                os.kill(target.pid, signal.SIGCONT)
                await_cpu(target.pid, 0.05)
                os.kill(target.pid, signal.SIGSTOP)
            assert recorder.finish(signal.SIGINT) == 0
        harness.wait_until(lambda: status(target.pid, "State") == "T", "the target to stay stopped")
        used = cpu_seconds(target.pid)
        os.kill(target.pid, signal.SIGCONT)
        harness.wait_until(lambda: cpu_seconds(target.pid) > used + 0.02, "the target to go on")


def test_a_program_that_is_deleted_while_it_runs(scenes, sampler, tmp_path):
    program = shutil.copy(scenes, tmp_path / "fleeting")
    stacks = record_command(sampler, "sh", "-c",
                            f"{program} spin 500 | (read ready; rm {program}; cat)")
    assert share(holding(stacks, "spin"), is_whole) > 0.9
