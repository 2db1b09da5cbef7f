"""The first process of old_kernel.py's guest: it records, and sends the output to the host."""
from __future__ import annotations

import ctypes
import os
import resource
import subprocess
from pathlib import Path

from inside import send, start, symtool

RECORD = ["record", "--no-debug-info", "-f", "json"]
BPF = [*RECORD, "--sampler", "bpf", "-d", "1"]
CGROUP = Path("/sys/fs/cgroup/small")
PR_CAPBSET_DROP, CAP_SYS_RESOURCE, MNT_DETACH = 24, 24, 2
LIBC = ctypes.CDLL(None)


def mount(kind: str, place: str) -> None:
    subprocess.run(["/bin/mount", "-t", kind, "none", place], check=True)


def record() -> dict[str, object]:
    reader = start("/zeros.py")
    pid = str(reader.pid)
    answers: dict[str, object] = {
        "cpu": symtool(*BPF, "-p", pid), "machine": symtool(*BPF, "-a"),
        "perf": symtool(*RECORD, "--sampler", "perf", "-d", "0.5", "-p", pid),
        "ptrace": symtool(*RECORD, "--sampler", "ptrace", "-d", "0.5", "-p", pid)}
    reader.kill()
    waiter = start("/service.py", "waits")
    answers["wall"] = symtool(*BPF, "--mode", "wall", "-p", str(waiter.pid))
    waiter.kill()
    return answers


def limit_locked_memory(for_good: bool) -> None:
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (1 << 20, 1 << 20))
    if for_good:
        assert LIBC.prctl(PR_CAPBSET_DROP, CAP_SYS_RESOURCE) == 0


def hinder() -> dict[str, object]:
    """Lockdown comes last, since it can't be undone."""
    command = ["--", "/bin/sh", "-c",
               "ulimit -l >&2; i=0; while [ $i -lt 9000 ]; do i=$((i + 1)); done"]
    mount("cgroup2", str(CGROUP.parent))
    (CGROUP.parent / "cgroup.subtree_control").write_text("+memory")
    CGROUP.mkdir()
    (CGROUP / "memory.max").write_text("24M")
    answers: dict[str, object] = {
        "soft limit": symtool(*RECORD, *command, prepare=lambda: limit_locked_memory(False)),
        "hard limit": symtool(*RECORD, *command, prepare=lambda: limit_locked_memory(True)),
        "cgroup": symtool(*RECORD, "-F", "5000", "-a", "-d", "0.01",  # for a ring of 32 MB
                          prepare=lambda: (CGROUP / "cgroup.procs").write_text("0"))}
    mount("tmpfs", "/sys/kernel/btf")
    answers["no BTF"] = symtool(*RECORD, *command)
    assert LIBC.umount2(b"/sys/kernel/btf", MNT_DETACH) == 0
    mount("securityfs", "/sys/kernel/security")
    Path("/sys/kernel/security/lockdown").write_text("confidentiality")
    answers["lockdown"] = symtool(*RECORD, *command)
    assert LIBC.umount2(b"/sys/kernel/security", MNT_DETACH) == 0
    answers["lockdown, unseen"] = symtool(*RECORD, *command)
    return answers


send({"release": os.uname().release, "offline": Path("/sys/devices/system/cpu/offline").read_text(),
      "recorded": record(), "hindered": hinder()})
