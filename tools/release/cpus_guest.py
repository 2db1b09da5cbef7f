"""The first process of the guests of cpus.py. It records while it takes CPUs offline and online, or
while the kernel's limit on the rate of samples is low."""
from __future__ import annotations

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Callable

from inside import SYMTOOL, send, start, symtool

# A shell that runs what it is sent. Its children are targets under every way of choosing them.
SHELL = ["/bin/sh", "-c", 'echo READY; while read -r line; do eval "$line"; done', "pinned-shell"]
CGROUP = Path("/sys/fs/cgroup/pinned")
RATE_LIMIT = Path("/proc/sys/kernel/perf_event_max_sample_rate")


def set_online(cpu: int, online: bool) -> None:
    Path(f"/sys/devices/system/cpu/cpu{cpu}/online").write_text(str(int(online)))


class Recording:
    """A shell, and a symtool that records it. The word PID stands for the shell's."""

    def __init__(self, *options: str) -> None:
        print("symtool record", *options, flush=True)
        self.spins: list[dict[str, float]] = []
        self.output, self.messages = Path("/tmp/out.jsonl"), Path("/tmp/messages")
        command = [SYMTOOL, "record", "--no-debug-info", "-o", str(self.output), *options]
        self.output.unlink(missing_ok=True)
        with self.messages.open("w") as messages:
            is_command = options[-1] == "--"
            self.shell = subprocess.Popen([*command, *SHELL] if is_command else SHELL, text=True,
                                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                          stderr=messages)
            assert self.shell.stdout
            self.shell.stdout.readline()
            self.symtool = self.shell
            if not is_command:
                (CGROUP / "cgroup.procs").write_text(str(self.shell.pid))
                self.symtool = subprocess.Popen(
                    [word.replace("PID", str(self.shell.pid)) for word in command], text=True,
                    stderr=messages)
        while self.symtool.poll() is None and not (self.output.exists()
                                                   and self.output.stat().st_size):
            self.run("i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done; echo")

    def run(self, line: str) -> str:
        assert self.shell.stdin and self.shell.stdout
        print(line, file=self.shell.stdin, flush=True)
        return str(self.shell.stdout.readline())

    def spin(self, cpu: int, seconds: float) -> None:
        if self.symtool.poll() is None:
            line = self.run(f"{sys.executable} -S /pinned.py {cpu} {seconds}")
            _, pid, spun, used = line.split()
            self.spins.append({"pid": int(pid), "spun": float(spun), "used": float(used)})

    def finish(self) -> dict[str, object]:
        self.symtool.terminate()
        status = self.symtool.wait()
        self.shell.kill()
        self.shell.wait()
        return {"status": status, "stderr": self.messages.read_text(), "spins": self.spins,
                "stdout": self.output.read_text() if self.output.exists() else ""}


def record_hotplug(*options: str) -> dict[str, object]:
    recording = Recording(*options)
    recording.spin(0, 0.5)  # while symtool reads the interpreter's tables
    recording.spins.clear()
    set_online(1, True)
    recording.spin(1, 1)
    # The CPU goes and comes back between two of symtool's checks.
    recording.symtool.send_signal(signal.SIGSTOP)
    set_online(1, False)
    set_online(1, True)
    recording.symtool.send_signal(signal.SIGCONT)
    recording.spin(1, 1)
    set_online(1, False)
    return recording.finish()


def record_throttled(policy: int, *options: str) -> dict[str, object]:
    """Another process takes half of the CPU, and is throttled just as much. `policy` is for
    symtool, which under SCHED_BATCH doesn't take the CPU from its target at each sample."""
    rival = start("/zeros.py")
    RATE_LIMIT.write_text("100000")
    recording = Recording("-F", "1000", *options)
    RATE_LIMIT.write_text("250")  # as the kernel lowers it when its interrupts take too long
    os.sched_setscheduler(recording.symtool.pid, policy, os.sched_param(0))
    recording.spin(0, 3)
    answer = recording.finish()
    rival.kill()
    rival.wait()
    return answer


def hotplug() -> dict[str, object]:
    ways = ["-a", f"--cgroup {CGROUP}", "--target pinned", "-p PID", "--", "-a --mode wall",
            "--mode wall --", "--sampler perf -p PID", "--sampler perf --", "--sampler ptrace --"]
    return {way: record_hotplug(*way.split()) for way in ways}


def throttling() -> dict[str, object]:
    ways = ["--sampler bpf --", f"--cgroup {CGROUP}", "--sampler perf --"]
    return {**{way: record_throttled(os.SCHED_BATCH, *way.split()) for way in ways},
            "preempted": record_throttled(os.SCHED_OTHER, "--sampler", "perf", "--"),
            "too fast": symtool("record", "-F", "1000", "-f", "folded", "--", sys.executable,
                                "/zeros.py", "0.2")}


def main() -> None:
    subprocess.run(["/bin/mount", "-t", "cgroup2", "none", CGROUP.parent], check=True)
    CGROUP.mkdir()
    scenes: dict[str, Callable[[], dict[str, object]]] = {"hotplug": hotplug,
                                                          "throttling": throttling}
    send(scenes[os.environ["scene"]]())


main()
