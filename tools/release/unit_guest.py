"""The guest's part of unit.py."""
from __future__ import annotations

import fcntl
import re
import shutil
import socket
import struct
import subprocess
from pathlib import Path

from inside import SYMTOOL, send, start

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def serve(folder: Path, capabilities: list[str]) -> dict[str, object]:
    done = subprocess.run(
        ["/setpriv", "--no-new-privs", "--inh-caps=-all",
         "--bounding-set=-all" + "".join(f",+{name}" for name in capabilities),
         SYMTOOL, "serve", "-a", "-d", "2", "--no-debug-info", "--dir", str(folder)],
        capture_output=True, text=True)
    names = " ".join(path.name for path in folder.iterdir())
    return {"status": done.returncode, "stderr": done.stderr,
            "samples": sum(map(int, re.findall(r"(\d+)samples", names)))}


def main() -> None:
    for library in Path("/").glob("lib*.so*"):
        if not (place := Path("/lib/x86_64-linux-gnu", library.name)).exists():
            shutil.copy(library, place)
    fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    line = re.findall(r"(?m)^CapabilityBoundingSet=(.*)", Path("/symtool.service").read_text())[0]
    names = [name.removeprefix("CAP_").lower() for name in line.split()]
    target = start("-c", "print('READY', flush=True)\nwhile True: pass")
    answers: dict[str, object] = {
        "paranoid": int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()),
        "whole": serve(Path("/tmp/whole"), names),
        "without sys_admin": serve(Path("/tmp/less"), [n for n in names if n != "sys_admin"])}
    target.kill()
    send(answers)


main()
