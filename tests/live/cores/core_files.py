"""Making cores of a test's own processes."""
import os
import resource
import signal
from pathlib import Path

from harness import need, program, run


def allow_cores():
    """For preexec_fn."""
    resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


def dump_core(maker, target, folder):
    """The target runs in `folder`. The kernel's core ends it."""
    if maker == "gcore":
        run(program("gcore"), "-o", folder / "core", target.pid)
    else:
        pattern = Path("/proc/sys/kernel/core_pattern").read_text()
        need(pattern.startswith("core"), "needs the kernel to write cores to the current folder")
        os.kill(target.pid, signal.SIGABRT)
        target.process.wait()
    core, = folder.glob("core*")
    return core
