"""The first process of old_kernel.py's guest: it records, and sends the output to the host."""
from __future__ import annotations

import os

from inside import send, start, symtool

RECORD = ["record", "--sampler", "bpf", "--verbose", "-f", "json", "-d", "3"]


def main() -> None:
    answers: dict[str, object] = {"release": os.uname().release, "doctor": symtool("doctor")}
    reader = start("/zeros.py")
    answers["cpu"] = symtool(*RECORD, "-p", str(reader.pid))
    answers["machine"] = symtool(*RECORD, "-a")
    reader.kill()
    waiter = start("/service.py", "waits")
    answers["wall"] = symtool(*RECORD, "--mode", "wall", "-p", str(waiter.pid))
    send(answers)


main()
