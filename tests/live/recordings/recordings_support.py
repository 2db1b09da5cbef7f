"""Public recordings, recordings made with perf, and perf.data written by hand."""
import os
import re
import struct
from pathlib import Path

import pytest

import harness

KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512


def public(name):
    if not os.environ.get("SYM_TEST_DATA"):
        pytest.skip("SYM_TEST_DATA is not set")
    return Path(os.environ["SYM_TEST_DATA"]) / name


def report(*arguments, **options):
    return harness.stacks("report", *arguments, **options)


def refusal(*arguments, status=1, **options):
    done = harness.symtool("report", *arguments, check=False, **options)
    assert done.returncode == status, done.stderr
    return done.stderr


def compile_busy(path, *flags):
    harness.run("gcc", "-O2", "-g", "-pthread", "-fno-omit-frame-pointer", *flags,
                harness.WORKLOADS / "recordings" / "busy.c", "-o", path)
    return path


def perf_record(home, *arguments, env=None):
    """Records a command. perf keeps its build-ID cache under `home`."""
    harness.need_root()
    data = home / "perf.data"
    events = [] if "-e" in arguments else ["-e", "cpu-clock"]
    harness.run(harness.program("perf"), "record", "-q", "--no-bpf-event", "-F", 997, "-m", 1024,
                "-o", data, *events, *arguments, env={"HOME": str(home), **(env or {})}, cwd=home)
    return data


def perf_script(data, *arguments):
    return harness.run(harness.program("perf"), "script", "-f", "-i", data, "--no-inline",
                       *arguments, env={"HOME": str(data.parent)}).stdout


def perf_samples(data):
    """perf's own reading: (thread, pid, tid, time, [(symbol, module)...]) for each sample."""
    samples = []
    text = perf_script(data, "--ns", "--no-demangle", "-F", "comm,pid,tid,time,ip,sym,dso")
    for line in text.splitlines():
        if heading := re.match(r" *(\S.*?) +(-?\d+)/(-?\d+) +(\d+)\.(\d{9}): ?(.*)", line):
            thread, pid, tid, seconds, fraction, line = heading.groups()
            samples.append((thread, int(pid), int(tid), int(seconds + fraction), []))
        if frame := re.fullmatch(r"\s*([0-9a-f]+) (.*?) \(([/[].*)\)", line):
            if int(frame[1], 16) < 2**64 - 4095:
                samples[-1][-1].append((frame[2], frame[3]))
    return samples


def padded(text):
    return text.encode() + b"\0" * (8 - len(text.encode()) % 8)


class PerfPipe:
    """A perf.data in pipe mode, of one event whose samples have an address, IDs, a time and a
    call chain, and then whatever `fields` adds."""

    def __init__(self, fields=0, branches=0, registers=0, arch="x86_64"):
        attributes = bytearray(128)
        struct.pack_into("<IIQQQQQ", attributes, 0, 1, 128, 0, 1000, 0x27 | fields, 0, 1 << 18)
        struct.pack_into("<QQ", attributes, 72, branches, registers)
        self.bytes = bytearray(b"PERFILE2" + struct.pack("<Q", 16))
        self.record(64, 0, bytes(attributes))
        self.record(80, 0, struct.pack("<QI", 6, len(padded(arch))) + padded(arch) + bytes(4))

    def record(self, kind, misc, body):
        self.bytes += struct.pack("<IHH", kind, misc, len(body) + 8) + body

    def event(self, kind, misc, body, time, pid=0):
        self.record(kind, misc, body + struct.pack("<iiQ", pid, pid, time))

    def name(self, pid, name, time=0, execs=False):
        self.event(3, execs << 13, struct.pack("<ii", pid, pid) + padded(name), time)

    def map(self, pid, start, length, path, offset=0, time=0):
        self.event(1, KERNEL if pid < 0 else USER,
                   struct.pack("<iiQQQ", pid, pid, start, length, offset) + padded(str(path)), time)

    def fork(self, parent, child, time):
        self.event(7, 0, struct.pack("<iiiiQ", child, parent, child, parent, time), time)

    def kernel_build_id(self, build_id):
        self.record(67, KERNEL, struct.pack("<i24s", -1, bytes.fromhex(build_id)) +
                    padded("[kernel.kallsyms]") + bytes(4))

    def sample(self, pid, time, user=(), kernel=(), tail=b""):
        chain = [CONTEXT_KERNEL, *kernel] * bool(kernel) + [CONTEXT_USER, *user] * bool(user)
        self.record(9, KERNEL if kernel else USER,
                    struct.pack(f"<QiiQQ{len(chain)}Q", chain[1] if chain else 0, pid, pid, time,
                                len(chain), *chain) + tail)

    def end_round(self):
        self.record(68, 0, b"")

    def save(self, folder):
        (folder / "crafted.data").write_bytes(self.bytes)
        return folder / "crafted.data"
