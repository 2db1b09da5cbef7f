"""The first process of old_kernel.py's guest: it records, and sends the output to the host."""
from __future__ import annotations

import json
import os
import subprocess
import sys
import termios
import tty
import zlib

RECORD = ["record", "--sampler", "bpf", "--verbose", "-f", "json", "-d", "3"]


def symtool(*arguments: str) -> dict[str, object]:
    print("symtool", *arguments, flush=True)
    done = subprocess.run(["/opt/bin/symtool", *arguments], capture_output=True, text=True)
    return {"status": done.returncode, "stdout": done.stdout, "stderr": done.stderr}


def start(*arguments: str) -> subprocess.Popen[bytes]:
    target = subprocess.Popen([sys.executable, *arguments], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE)
    assert target.stdout and target.stdout.readline().startswith(b"READY")
    return target


def main() -> None:
    assert os.getpid() == 1, "this runs only as a guest's init"
    answers: dict[str, object] = {"release": os.uname().release, "doctor": symtool("doctor")}
    reader = start("/zeros.py")
    answers["cpu"] = symtool(*RECORD, "-p", str(reader.pid))
    answers["machine"] = symtool(*RECORD, "-a")
    reader.kill()
    waiter = start("/service.py", "waits")
    answers["wall"] = symtool(*RECORD, "--mode", "wall", "-p", str(waiter.pid))
    with open("/dev/ttyS1", "wb") as port:
        tty.setraw(port.fileno())
        port.write(zlib.compress(json.dumps(answers).encode()))
        port.flush()
        termios.tcdrain(port)


main()  # the kernel then panics, which ends qemu
