"""What the scripts that run inside guest.py's guest share."""
from __future__ import annotations

import json
import os
import subprocess
import sys
import termios
import tty
import zlib
from typing import Callable, Optional

assert os.getpid() == 1, "this runs only as a guest's init"

SYMTOOL = "/opt/bin/symtool"


def symtool(*arguments: str, prepare: Optional[Callable[[], object]] = None) -> dict[str, object]:
    print("symtool", *arguments, flush=True)
    done = subprocess.run([SYMTOOL, *arguments], capture_output=True, text=True, preexec_fn=prepare)
    return {"status": done.returncode, "stdout": done.stdout, "stderr": done.stderr}


def start(*arguments: str) -> subprocess.Popen[bytes]:
    target = subprocess.Popen([sys.executable, *arguments], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE)
    assert target.stdout and target.stdout.readline().startswith(b"READY")
    return target


def send(answers: dict[str, object]) -> None:
    """The script then ends, and the kernel's panic at that ends qemu."""
    with open("/dev/ttyS1", "wb") as port:
        tty.setraw(port.fileno())
        port.write(zlib.compress(json.dumps(answers).encode()))
        port.flush()
        termios.tcdrain(port)
