"""The statuses, streams and endings of `symtool record`, and its answers to bad input."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

import harness
from harness import Target, holding, symtool
from record_support import Recorder, await_cpu, await_waiters, only_line, status, threads

NO_SUCH_PID = 4194305  # above the kernel's limit


def test_auto_says_what_it_picked(scenes, tmp_path):
    harness.need_root()
    done = symtool("record", "--", scenes, "spin", 200, cwd=tmp_path)
    assert "sampling with bpf at 99 Hz" in done.stderr
    assert done.stdout == "READY 0\n"
    assert "burn" in symtool("report", "-f", "folded", tmp_path / "profile.symrec").stdout


def test_the_commands_status_wins_and_its_output_moves_aside(scenes, sampler):
    done = symtool("record", "--sampler", sampler, "-f", "json", "--", "sh", "-c",
                   f"{scenes} spin 200; exit 7", check=False)
    assert done.returncode == 7
    assert "READY" in done.stderr
    assert holding(harness.parse_stacks(done.stdout), "spin")


def test_a_command_that_a_signal_kills(sampler):
    done = symtool("record", "--sampler", sampler, "-f", "json", "--", "sh", "-c", "kill -USR1 $$",
                   check=False)
    assert done.returncode == 128 + signal.SIGUSR1


def test_the_command_inherits_nothing_of_symtools(sampler, tmp_path):
    script = "grep -E 'Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/self/fd; cat"
    done = symtool("record", "--sampler", sampler, "-o", tmp_path / "out.folded", "--", "sh", "-c",
                   script, input="typed\n", check=False)
    assert done.stdout == harness.run("sh", "-c", script, input="typed\n").stdout


def test_the_duration_ends_a_command_and_its_children(scenes, sampler):
    stacks = harness.stacks("record", "--sampler", sampler, "-F", 499, "-d", 1, "--", "sh", "-c",
                            f"{scenes} spin; true")
    assert holding(stacks, "spin")  # and the pipes were closed, so nothing runs on


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_recording_and_keeps_it(scenes, sampler, ending, tmp_path):
    with Recorder(tmp_path, sampler, "--", scenes, "spin") as recorder:
        recorder.await_samples(30)
        assert recorder.finish(ending) == 0
    stacks = holding(recorder.stacks(), "spin")
    assert not Path(f"/proc/{stacks[0]['pid']}").exists()


def test_an_interrupt_ends_the_command_of_a_scripts_background_job(scenes, tmp_path):
    with Recorder(tmp_path, "ptrace", "--", scenes, "spin",
                  preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)) as recorder:
        assert recorder.finish(signal.SIGINT) == 0
    assert not Path(f"/proc/{recorder.stacks()[0]['pid']}").exists()


def test_ctrl_c_on_a_terminal(scenes, sampler, tmp_path):
    output = tmp_path / "out.folded"
    keyboard, terminal = os.openpty()
    with harness.Background(["setsid", "--ctty", harness.SYMTOOL, "record", "--sampler", sampler,
                             "-o", output, "--", "sh", "-c", f"echo $$; exec {scenes} spin"],
                            stdin=terminal, stdout=subprocess.PIPE) as recorder:
        await_cpu(int(recorder.stdout.readline()), 0.2)
        os.write(keyboard, b"\x03")
        assert recorder.wait(harness.PATIENCE) == 0
    os.close(keyboard)
    os.close(terminal)
    assert ";spin;burn" in output.read_text()


def test_a_target_that_is_killed_midway(scenes, sampler, tmp_path):
    with Target(scenes, "spin") as target, \
            Recorder(tmp_path, sampler, "-p", target.pid, "-d", 600) as recorder:
        os.kill(target.pid, signal.SIGKILL)
        assert recorder.finish() == 0
    assert holding(recorder.stacks(), "spin")
    assert f"process {target.pid} exited" in recorder.stderr


def test_no_target_stays_stopped_when_symtool_is_killed(scenes, full, tmp_path):
    with Target(scenes, "crowd", 3) as target:
        await_waiters(target.pid, 3)
        for _ in range(40 if full else 4):
            with Recorder(tmp_path, "ptrace", "-p", target.pid, hz=20000) as recorder:
                recorder.finish(signal.SIGKILL)
            await_cpu(target.pid, 0.02)
            for tid in threads(target.pid):
                assert status(target.pid, "State", tid) in "RS"
                assert status(target.pid, "TracerPid", tid) == "0"


def test_no_samples_fails_and_says_why(sampler, tmp_path):
    earlier = tmp_path / "out.folded"
    earlier.write_text("an earlier profile")
    with Target("sh", "-c", "echo READY; read line") as target:
        harness.wait_until(lambda: status(target.pid, "State") == "S", "the shell to block")
        done = symtool("record", "--sampler", sampler, "-p", target.pid, "-d", 0.1, "-o", earlier,
                       check=False)
    assert "no samples" in only_line(done) and "too little CPU" in done.stderr
    assert earlier.read_text() == "an earlier profile"


@pytest.mark.parametrize("command", ["record", "dump"])
def test_a_missing_pid(command):
    assert str(NO_SUCH_PID) in only_line(symtool(command, "-p", NO_SUCH_PID, check=False))


@pytest.mark.parametrize("command", ["record", "dump"])
def test_a_zombie(command):
    with subprocess.Popen(["true"]) as zombie:
        harness.wait_until(lambda: status(zombie.pid, "State") == "Z", "the process to exit")
        assert "has exited" in only_line(symtool(command, "-p", zombie.pid, check=False))


def test_a_command_that_cannot_run(sampler, tmp_path):
    text = tmp_path / "text"
    text.write_text("not a program")
    for program, returncode in (tmp_path / "missing", 127), (text, 126):
        done = symtool("record", "--sampler", sampler, "--", program, check=False, cwd=tmp_path)
        assert f"can't run {program}" in only_line(done, returncode)
    assert list(tmp_path.iterdir()) == [text]


def test_a_full_disk_ends_the_recording(scenes):
    with Target(scenes, "spin") as target:
        done = symtool("record", "--sampler", "ptrace", "-p", target.pid, "-f", "json", "-o",
                       "/dev/full", check=False)
        assert done.returncode == 1 and "No space left" in done.stderr
        await_cpu(target.pid, 0.02)


def test_a_target_that_has_a_tracer(scenes, tmp_path):
    with Target(scenes, "spin") as target, Recorder(tmp_path, "ptrace", "-p", target.pid):
        done = symtool("record", "--sampler", "ptrace", "-p", target.pid, "-f", "json", check=False)
    assert "already traced" in only_line(done)


@pytest.mark.parametrize("arguments", [
    ["record"], ["record", "-p", NO_SUCH_PID, "--", "true"], ["record", "-F", 0, "--", "true"],
    ["record", "-F", 10**6, "--", "true"], ["record", "--sampler", "gdb", "--", "true"],
    ["record", "-d", "soon", "--", "true"], ["dump"], ["dump", "-p", "self"],
])
def test_wrong_usage(arguments):
    assert symtool(*arguments, check=False).returncode == 2
