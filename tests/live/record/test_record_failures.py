"""A failure of symtool's own leaves the command running, and a stalled reader doesn't keep symtool
from ending."""
import contextlib
import fcntl
import os
import re
import select
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from harness import PATIENCE, SYMTOOL, parse_stacks, wait_until
from record_support import PYTHON, WORKLOADS, await_cpu

WAITING = "runs on; waiting for it to end"


class Run:
    """symtool with a command that spins until it is given its exit status."""

    def __init__(self, folder, *arguments, files=(), command=None, **streams):
        self.log, self.pid_file = folder / "log", folder / "pid"
        command = command or [PYTHON, WORKLOADS / "obedient.py", self.pid_file, *files]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [str(word) for word in [SYMTOOL, *arguments, "--no-debug-info", "--", *command]],
                stdin=subprocess.PIPE, start_new_session=True, text=True,
                env={**os.environ, "TMPDIR": str(folder), "TERM": "xterm"},
                **{"stdout": subprocess.DEVNULL, "stderr": log, **streams})

    def command_pid(self):
        return int(wait_until(lambda: self.pid_file.exists() and self.pid_file.read_text(),
                              "the command to start"))

    def await_message(self, text):
        wait_until(lambda: self.process.poll() is not None or text in self.log.read_text(), text)
        assert text in self.log.read_text()

    def end_command(self, status):
        self.process.communicate(f"{status}\n", timeout=PATIENCE)
        return self.process.returncode

    def signal(self, number):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.process.stdin.close()


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.fixture
def full_fifo(tmp_path):
    """Its path, and a descriptor for both of its ends."""
    os.mkfifo(tmp_path / "fifo")
    fd = os.open(tmp_path / "fifo", os.O_RDWR)
    os.write(fd, b"\n" * fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, 4096))
    yield tmp_path / "fifo", fd
    os.close(fd)


def test_the_command_outlives_a_full_disk(sampler, tmp_path):
    with Run(tmp_path, "record", "--sampler", sampler, "-f", "json", "-o", "/dev/full") as run:
        run.await_message(WAITING)
        assert "No space left" in run.log.read_text()
        await_cpu(run.command_pid(), 0.05)
        assert run.end_command(7) == 7


@pytest.mark.parametrize("arguments", [["record", "-f", "json"], ["top"]], ids=lambda a: a[0])
def test_the_command_outlives_a_closed_pipe(arguments, closed_pipe, tmp_path):
    with Run(tmp_path, *arguments, stdout=closed_pipe) as run:
        run.await_message(WAITING)
        assert "cannot write standard output: Broken pipe" in run.log.read_text()
        await_cpu(run.command_pid(), 0.05)
        assert run.end_command(0) == 1


def test_top_notices_a_closed_pipe_while_the_command_is_idle(closed_pipe, tmp_path):
    with Run(tmp_path, "top", command=["sh", "-c", "read s; exit $s"], stdout=closed_pipe) as run:
        run.await_message(WAITING)
        assert run.end_command(7) == 7


def test_the_command_can_still_write_its_spans(tmp_path):
    with Run(tmp_path, "record", "-f", "json", "-o", "/dev/full", "--control", tmp_path / "spans",
             files=[tmp_path / "spans"]) as run:
        run.await_message(WAITING)
        assert run.end_command(7) == 7


def test_a_signal_still_reaches_the_command_after_a_failure(tmp_path):
    with Run(tmp_path, "record", "-f", "json", "-o", "/dev/full") as run:
        run.await_message(WAITING)
        pid = run.command_pid()
        assert run.signal(signal.SIGTERM) == 1
        assert not Path(f"/proc/{pid}").exists()


def test_the_duration_still_ends_the_command_after_a_failure(tmp_path):
    with Run(tmp_path, "record", "-f", "json", "-o", "/dev/full", "-d", 1.5) as run:
        assert run.process.wait(PATIENCE) == 1


@pytest.mark.parametrize("form", ["json", "html"])
def test_sigterm_gives_up_a_stalled_output_and_keeps_the_profile(form, full_fifo, tmp_path):
    with Run(tmp_path, "record", "-F", 499, "-f", form, "-o", full_fifo[0]) as run:
        pid = run.command_pid()
        await_cpu(pid, 0.2)
        assert run.signal(signal.SIGTERM) == 1
        assert not Path(f"/proc/{pid}").exists()
    kept = re.search(r"its reader has stalled; the profile is kept in (.*)", run.log.read_text())
    assert Path(kept[1]).stat().st_size


def test_sigterm_ends_symtool_after_its_command_has_ended(full_fifo, tmp_path):
    with Run(tmp_path, "record", "-F", 499, "-f", "folded", stdout=full_fifo[1]) as run:
        pid = run.command_pid()
        await_cpu(pid, 0.2)
        print(0, file=run.process.stdin, flush=True)
        wait_until(lambda: not Path(f"/proc/{pid}").exists(), "the command to be reaped")
        assert run.signal(signal.SIGTERM) == 1


def test_sigterm_gives_up_stalled_messages(full_fifo, tmp_path):
    output = tmp_path / "out.jsonl"
    with Run(tmp_path, "record", "--sampler", "ptrace", "-o", output, stderr=full_fifo[1]) as run:
        wait_until(lambda: output.exists() and output.stat().st_size, "a sample")
        assert run.signal(signal.SIGTERM) == 0
    assert parse_stacks(output.read_text())


@pytest.mark.full
def test_ctrl_c_waits_for_a_pager(full_fifo, tmp_path):
    with Run(tmp_path, "record", "-F", 499, "-f", "folded", stdout=full_fifo[1]) as run:
        await_cpu(run.command_pid(), 0.2)
        run.process.send_signal(signal.SIGINT)
        with pytest.raises(subprocess.TimeoutExpired):
            run.process.wait(3)  # longer than symtool's patience after SIGTERM
        assert run.signal(signal.SIGINT) == 1


@pytest.mark.full
def test_sigterm_ends_top_on_a_stalled_terminal(tmp_path):
    keyboard, terminal = os.openpty()
    with Run(tmp_path, "top", stdout=terminal) as run:
        run.command_pid()
        assert select.select([keyboard], [], [], PATIENCE)[0]
        termios.tcflow(terminal, termios.TCOOFF)
        assert run.signal(signal.SIGTERM) == 1
    os.close(keyboard)
    os.close(terminal)
