"""What the tests of record and dump share."""
import re
import subprocess
from pathlib import Path

import harness

WORKLOADS = harness.WORKLOADS / "record"
PYTHON = harness.DEBIAN_PYTHON


class Nobody:
    """Runs commands as an ordinary user."""

    def __init__(self, prefix):
        self.prefix = [harness.program("setpriv"), "--reuid=65534", "--regid=65534",
                       "--clear-groups"]
        self.binary = prefix / "bin" / "symtool"

    def symtool(self, *arguments, **options):
        return harness.run(*self.prefix, self.binary, *arguments, cwd="/", **options)


class Recorder:
    """A `symtool record` in the background, which has taken a sample once it is entered."""

    def __init__(self, folder, sampler, *arguments, hz=499, **options):
        self.output = folder / "recording.jsonl"
        command = [harness.SYMTOOL, "record", "--sampler", sampler, "-F", hz, "-f", "json",
                   *arguments]
        with self.output.open("w") as output:
            self.process = subprocess.Popen([str(word) for word in command], text=True,
                                            stdin=subprocess.DEVNULL, stdout=output,
                                            stderr=subprocess.PIPE, **options)
        self.stderr = ""

    def stacks(self):
        return harness.parse_stacks(self.output.read_text().rpartition("\n")[0])

    def await_samples(self, count):
        def enough():
            assert self.process.poll() is None, self.process.stderr.read()
            return harness.total(self.stacks()) >= count
        harness.wait_until(enough, f"{count} samples")

    def suspend(self):
        harness.suspend(self.process.pid)

    def finish(self, signal=None):
        if signal:
            self.process.send_signal(signal)
        self.stderr = self.process.communicate(timeout=harness.PATIENCE)[1]
        return self.process.returncode

    def __enter__(self):
        try:
            self.await_samples(1)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.process.stderr.close()


def record_command(sampler, *command, hz=499):
    return harness.stacks("record", "--sampler", sampler, "-F", hz, "--", *command)


def is_whole(stack):
    return not harness.gaps(stack)


def milliseconds(stacks):
    return sum(stack["weight_ns"] for stack in stacks) / 1e6


def status(pid, label, tid=None):
    text = Path(f"/proc/{pid}/task/{tid or pid}/status").read_text()
    return re.search(rf"^{label}:\s*(\S+)", text, re.MULTILINE).group(1)


def threads(pid):
    return [int(entry.name) for entry in Path(f"/proc/{pid}/task").iterdir()]


def cpu_seconds(pid):
    return sum(int(Path(f"/proc/{pid}/task/{tid}/schedstat").read_text().split()[0])
               for tid in threads(pid)) / 1e9


def await_cpu(pid, seconds):
    goal = cpu_seconds(pid) + seconds
    harness.wait_until(lambda: cpu_seconds(pid) >= goal, "the target to run")


def await_waiters(pid, count):
    def all_wait():
        states = [(status(pid, "Name", tid), status(pid, "State", tid)) for tid in threads(pid)]
        return states.count(("waiter", "S")) == count
    harness.wait_until(all_wait, "the threads to block")


def only_line(done, returncode=1):
    assert done.returncode == returncode, done.stderr
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1, done.stderr
    return done.stderr
