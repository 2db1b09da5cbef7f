"""The program that the command-line tests look at, and a terminal to run symtool on."""
from __future__ import annotations

import contextlib
import os
import pty
import subprocess
from pathlib import Path
from typing import Mapping

from harness import PATIENCE, SYMTOOL, Argument, program, run

SOURCE = Path(__file__).with_name("sample_program.c")


def build(path: Path, *flags: str) -> Path:
    run(program("gcc"), "-O1", "-Wl,--build-id", *flags, SOURCE, "-o", path)
    return path


def address_of(binary: Path, symbol: str) -> str:
    listing = run(program("nm"), binary, errors="replace").stdout
    rows = [line.split() for line in listing.splitlines()]
    return next(hex(int(row[0], 16)) for row in rows if row[-1] == symbol)


def line_of(function: str) -> int:
    lines = SOURCE.read_text().splitlines()
    return next(i for i, line in enumerate(lines, 1) if f"line of {function}" in line)


def on_terminal(*arguments: Argument, env: Mapping[str, str] = {}) -> str:
    """What symtool shows on a terminal, messages included."""
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen([SYMTOOL, *map(str, arguments)], stdin=subprocess.DEVNULL, stdout=theirs,
                          stderr=theirs,
                          env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # reading fails once the other side has closed
            while chunk := os.read(ours, 65536):
                shown += chunk
        os.close(ours)
        assert process.wait(PATIENCE) == 0, shown
    return shown.decode()


def assert_fails(done: subprocess.CompletedProcess[str], *words: str, status: int = 1) -> None:
    """One line, holding a cause and a remedy."""
    assert done.returncode == status, done.stderr
    assert done.stderr.count("\n") == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr
