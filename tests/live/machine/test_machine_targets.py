"""-a, --cgroup, --target, and the descendants of -p."""
import os
import re
import tempfile
from pathlib import Path

import pytest

import harness
import machines
from harness import DEBIAN_PYTHON, Target, functions, gaps, holding, share
from machines import Namespace, Recording, inner_pid, workload

SERVICE = [DEBIAN_PYTHON, machines.SOURCES / "service.py"]


def await_samples(recording, count, test):
    harness.wait_until(lambda: harness.total(list(filter(test, recording.stacks()))) >= count,
                       f"{count} samples")


def pids(found):
    return {stack["pid"] for stack in found}


def serves(stack):
    return "serve" in functions(stack, "python") and not gaps(stack)


def pid_inside(target):
    return inner_pid(harness.only_child(target.pid))


@pytest.mark.parametrize("sampler", ["bpf", "perf", "ptrace"])
def test_a_process_includes_the_workers_that_it_forked_before(sampler):
    with Target(*SERVICE, "prefork") as server:
        workers = {int(word) for word in server.ready.split()[1:]}
        found = harness.record(server.pid, 200, sampler=sampler, hz=499)
    assert workers <= pids(found) <= workers | {server.pid}
    assert pids(holding(found, "serve")) == workers


def test_all_covers_its_namespace_and_what_starts_later():
    with Target(workload("waits"), "spin"), Namespace() as inside, \
            inside.start(workload("waits"), "spin") as early, \
            Recording("-a", "-F", 499, prefix=inside.prefix) as recording, \
            inside.start(*SERVICE, "busy") as late:
        await_samples(recording, 100, serves)
        await_samples(recording, 20, lambda stack: "compute" in functions(stack))
        known = {1, pid_inside(early), pid_inside(late), inner_pid(recording.pid)}
        found = recording.stop()
        assert pids(found) <= known
        assert pids(holding(found, "compute")) == {pid_inside(early)}
    assert share(holding(found, "_PyEval_EvalFrameDefault"), lambda stack: not gaps(stack)) > 0.8


def test_all_in_wall_mode_has_the_idle_and_leaves_itself_out():
    with Namespace() as inside, \
            Recording("-a", "--mode", "wall", prefix=inside.prefix) as recording:
        with inside.start(*SERVICE, "waits"):
            await_samples(recording, 1, lambda stack: "take" in functions(stack))
        own = inner_pid(recording.pid)
        found = recording.stop()
    assert own not in pids(found)
    assert {stack["state"] for stack in found if stack["pid"] == 1} == {"file"}


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 1] if machines.hierarchy(1) else [2])
def test_a_cgroup_follows_what_enters_and_leaves_it(version):
    with machines.cgroup(version) as top:
        group, beside = top.child("app"), top.child("app2")
        with Target(*beside.command(workload("waits"), "spin")) as mover, \
                Recording("--cgroup", group.folder, "-F", 499) as recording, \
                Target(*group.child("later").command(*SERVICE, "busy")) as late:
            await_samples(recording, 50, serves)
            assert pids(recording.stacks()) == {late.pid}
            group.add(mover.pid)
            await_samples(recording, 20, lambda stack: "compute" in functions(stack))
            beside.add(mover.pid)
            harness.wait_until(lambda: pids(recording.stacks()[-100:]) == {late.pid}, "it to leave")


@pytest.mark.parametrize("threads, names", [
    ("", {"waits", "pool-1", "janitor"}), (":main", {"waits"}),
    (":^pool-[[:digit:]]$", {"pool-1"})])
def test_a_pattern_finds_the_child_that_rewrites_its_command_line(threads, names):
    with Namespace() as inside, inside.start(workload("waits"), "zygote", "x" * 20) as zygote, \
            Recording("--target", f"role=work(er)?{threads}", "-F", 499,
                      prefix=inside.prefix) as recording:
        zygote.send()
        worker = int(zygote.expect("CHILD").split()[1])
        for name in names:
            await_samples(recording, 30, lambda stack: stack["thread"] == name)
        found = recording.stop()
    assert pids(found) == {worker}
    assert {stack["thread"] for stack in found} == names
    assert share(found, lambda stack: "spin" in functions(stack) and not gaps(stack)) > 0.9


def test_a_pattern_knows_a_runtimes_name_for_a_thread():
    with Namespace() as inside, \
            Recording("--target", r"service\.py:only Python", "--mode", "wall",
                      prefix=inside.prefix) as recording, inside.start(*SERVICE, "waits"):
        await_samples(recording, 1, lambda stack: "take" in functions(stack))
        assert {stack["thread"] for stack in recording.stop()} == {"a name that only Python knows"}


def test_chromium_gives_only_its_renderers_main_threads(tmp_path):
    def renderers():
        found = set()
        proc = Path(f"/proc/{harness.only_child(inside.pid)}/root/proc")
        for line in proc.glob("[0-9]*/cmdline"):
            try:
                if b"--type=renderer" in line.read_bytes():
                    found.add(int(line.parent.name))
            except OSError:
                continue
        seen.update(found)
        return harness.total(recording.stacks()) >= 600

    seen = set()
    # It needs no network, and so gets a namespace that has none.
    browser = ["unshare", "-n", harness.program("chromium"), "--headless", "--no-sandbox",
               "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
               "--disable-background-networking", "--disable-component-update",
               "--remote-debugging-port=0", f"--user-data-dir={tmp_path}",
               (machines.SOURCES / "busy.html").as_uri()]
    with Namespace() as inside, Recording("--target", "type=renderer:main", "-F", 499,
                                          prefix=inside.prefix) as recording:
        # A socket's path has room for only a short folder name.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short, \
                inside.start("env", f"HOME={tmp_path}", f"TMPDIR={short}", *browser, ready=None):
            harness.wait_until(renderers, "the page to run")
            found = recording.stop()
    assert pids(found) <= seen
    assert all(stack["tid"] == stack["pid"] for stack in found)
    assert share(found, lambda stack: any("chromium" in frame.get("module", "")
                                          for frame in stack["frames"])) > 0.5


@pytest.mark.parametrize("arguments, status, message", [
    (["-a", "--target", "x"], 2, "give one of"),
    (["--target", "a(:main"], 2, "is not a regular expression"),
    (["--target", "a:["], 2, "is not a regular expression"),
    (["--cgroup", "/nonexistent"], 1, "can't open the cgroup"),
    (["--cgroup", "/usr"], 1, "is not a cgroup"),
    (["-a", "--sampler", "perf"], 1, "need the bpf sampler"),
    (["--mode", "wall", "--sampler", "ptrace", "--", "true"], 1, "needs the bpf sampler"),
])
def test_what_cannot_be_done_gets_one_line(arguments, status, message):
    harness.need_root()
    done = harness.run(*machines.NAMESPACES, harness.SYMTOOL, "record", "-f", "json", *arguments,
                       check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert re.fullmatch(f".*{message}.*\n", done.stderr), done.stderr


def test_a_pattern_does_not_match_the_shell_that_passes_it():
    harness.need_root()
    script = '"$0" record --mode wall -d 0.3 -f json --target no-such-name; exit $?'
    done = harness.run(*machines.NAMESPACES, "sh", "-c", script, os.fspath(harness.SYMTOOL),
                       check=False)
    assert done.returncode == 1 and "nothing that matches --target ran" in done.stderr
