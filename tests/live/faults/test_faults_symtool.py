"""symtool is killed, or runs out of disk, of readers or of descriptors."""
import contextlib
import os
import random
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

import harness
from faults_support import assert_right_or_marked, is_right
from harness import PATIENCE, SYMTOOL, Target, parse_stacks, program, stacks, symtool, wait_until
from record.record_support import await_cpu, status, threads


REMEDY = r"raise `ulimit -H?n`"


def start(*arguments, **options):
    return harness.Background([SYMTOOL, *map(str, arguments)], stdin=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, text=True, **options)


def is_traced(pid):
    return any(status(pid, "TracerPid", tid) != "0" for tid in threads(pid))


def assert_runs_on(pid):
    assert not is_traced(pid)
    assert {status(pid, "State", tid) for tid in threads(pid)} == {"R"}
    await_cpu(pid, 0.001)


def test_a_recorder_that_is_killed_leaves_its_target_running_and_its_file_readable(relay, full,
                                                                                   tmp_path):
    moments = random.Random(1)
    with relay.start() as target:
        for turn in range(24 if full else 6):
            path = tmp_path / f"{turn}.symrec"
            with start("record", "--sampler", "ptrace", "-F", 5000, "--no-debug-info", "-p",
                       target.pid, "-o", path) as recorder:
                wait_until(lambda: is_traced(target.pid), "the recording to begin")
                if turn % 2:
                    wait_until(lambda: symtool("report", "-f", "json", path, check=False).stdout,
                               "a first chunk")
                time.sleep(moments.uniform(0, 0.1))
                recorder.kill()
            assert_runs_on(target.pid)
            done = symtool("report", "-f", "json", path, check=False)
            assert done.returncode == 0 or (done.returncode == 1 and not turn % 2), done.stderr
            assert "damaged" not in done.stderr
            assert all("relay_0" in harness.functions(stack) for stack in parse_stacks(done.stdout))


def test_a_dump_that_is_killed_leaves_its_target_running(relay, full):
    """A thread is held for a moment only, so the kill follows the sight of a tracer."""
    moments, caught = random.Random(1), 0
    deadline = time.monotonic() + PATIENCE
    with relay.start() as target:
        while caught < (20 if full else 3):
            assert time.monotonic() < deadline
            with start("dump", "--no-debug-info", "-p", target.pid,
                       stdout=subprocess.DEVNULL) as dump:
                while dump.poll() is None and not is_traced(target.pid):
                    continue
                time.sleep(moments.choice([0, moments.uniform(0, 0.001)]))
                dump.kill()
            caught += dump.returncode == -signal.SIGKILL
            assert_runs_on(target.pid)


class Disk(Target):
    """A tmpfs that only `path` leads to."""

    def __init__(self, folder, kilobytes):
        harness.need_root()
        folder.mkdir()
        super().__init__(program("unshare"), "-m", "sh", "-c",
                         f'mount -t tmpfs -o size={kilobytes}k small "$0" && echo READY && cat',
                         folder)
        self.folder = folder
        self.path = Path(f"/proc/{self.pid}/root{folder}")

    def fill(self):
        with pytest.raises(OSError, match="No space"), open(self.path / "ballast", "wb", 0) as file:
            while True:
                file.write(bytes(4096))

    def symtool(self, *arguments, **options):
        return harness.run(program("nsenter"), "-m", "-t", self.pid, SYMTOOL, *arguments,
                           check=False, **options)


@pytest.mark.parametrize("command, name", [
    ("record", "old.symrec"), ("record", "old.jsonl"), ("record", "old.html"),
    ("record", "old.pb.gz"), ("dump", "old.jsonl")])
def test_a_full_disk_costs_neither_the_old_file_nor_the_profile(relay, command, name, tmp_path):
    with relay.start() as target, Disk(tmp_path / "disk", 64) as disk:
        (disk.path / name).write_text("precious")
        disk.fill()
        timing = ["--sampler", "ptrace", "-F", 999, "-d", 0.5] if command == "record" else []
        done = wait_until(lambda: next((done for done in [disk.symtool(
            command, "-p", target.pid, *timing, "--no-debug-info", "-o", disk.folder / name,
            env={"TMPDIR": str(tmp_path)})] if "no samples" not in done.stderr), None), "a sample")
        assert done.returncode == 1 and "No space left" in done.stderr
        assert (disk.path / name).read_text() == "precious"
        assert {path.name for path in disk.path.iterdir()} == {name, "ballast"}
    if command == "record":
        assert Path(re.search(r"is kept in (\S+)", done.stderr)[1]).stat().st_size > 0


def test_a_full_disk_under_the_cache_changes_no_answer(tmp_path):
    def saver_has_gone():
        mounts = os.readlink(f"/proc/{disk.pid}/ns/mnt")
        links = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):  # it has ended
                links.append(os.readlink(f"/proc/{pid}/ns/mnt"))
        return links.count(mounts) <= 2  # the shell and cat

    question = ("resolve", "-f", "json", "-e", SYMTOOL)
    expected = symtool(*question, input="0x20000\n").stdout
    with Disk(tmp_path / "disk", 64) as disk:
        done = disk.symtool(*question, input="0x20000\n",
                            env={"XDG_CACHE_HOME": str(disk.folder), "SYMTOOL_NO_CACHE": ""})
        assert (done.returncode, done.stdout) == (0, expected)
        wait_until(saver_has_gone, "the cache's writer to end")
        assert not list((disk.path / "symtool").iterdir())


@pytest.mark.parametrize("form", ["json", "folded", "html"])
@pytest.mark.parametrize("command", ["dump", "report"])
def test_a_closed_pipe_ends_a_command_quietly(relay, command, form, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with relay.start() as target:
        arguments = ["-p", target.pid, "--no-debug-info"]
        if command == "report":
            symtool("dump", *arguments, "-o", tmp_path / "a.symrec")
            arguments = [tmp_path / "a.symrec"]
        with start(command, "-f", form, *arguments, stdout=writer) as process:
            os.close(writer)
            assert "symtool:" not in process.communicate(timeout=PATIENCE)[1]
        assert process.returncode == 1
        assert_runs_on(target.pid)


def with_descriptors(count, *arguments):
    return symtool(*arguments, "-f", "json", check=False,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count)))


def check_each_limit(limits, *arguments):
    """Under each limit the stacks are right, or the message says what to do."""
    right = []
    for count in limits:
        done = wait_until(lambda: next((done for done in [with_descriptors(count, *arguments)]
                                        if "too little CPU" not in done.stderr
                                        or re.search(REMEDY, done.stderr)), None), "a sample")
        found = parse_stacks(done.stdout)
        assert done.returncode in (0, 1), (count, done.stderr)
        assert_right_or_marked(found)
        right.append(bool(found) and all(map(is_right, found)))
        assert right[-1] or re.search(REMEDY, done.stderr), (count, done.stderr)
        if right[-3:] == [True] * 3:
            break
    assert not right[0] and right[-1]


def test_a_dump_with_too_few_descriptors(relay):
    with relay.start() as target:
        check_each_limit(range(4, 24), "dump", "-p", target.pid)
        assert all(map(is_right, stacks("dump", "-p", target.pid)))


def test_a_recording_with_too_few_descriptors(relay, sampler, full):
    with relay.start() as target:
        check_each_limit(range(4, 64 + 8 * os.cpu_count(), 1 if full else 3), "record", "-p",
                         target.pid, "--sampler", sampler, "-F", 999, "-d", 0.05)
