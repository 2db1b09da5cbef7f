"""Recordings of events, and the workloads for them. The benchmark uses these too."""
from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import signal
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator

import harness
import jvms
from harness import Argument, Stack

SOURCES = harness.WORKLOADS / "events"


@functools.cache
def libc() -> Path:
    return Path(harness.run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()


def _built(source: str, name: str, *command: Argument) -> Path:
    def make(folder: Path) -> None:
        folder.mkdir()
        harness.run(*command, cwd=folder)

    digest = hashlib.sha256((SOURCES / source).read_bytes() + name.encode()).hexdigest()
    return harness.cached(f"events-{digest[:16]}", make)


def memory_program(compiler: str = "gcc", *flags: str) -> Path:
    return _built("memory.c", " ".join([compiler, *flags]), harness.program(compiler), "-O2", "-g",
                  SOURCES / "memory.c", "-o", "memory", *flags) / "memory"


def java(version: int, *arguments: Argument) -> jvms.Jvm:
    classes = _built("Allocating.java", "java", jvms.tool(17, "javac"), "-g", "--release", "8",
                     "-d", ".", SOURCES / "Allocating.java")
    return jvms.Jvm(version, *arguments, class_path=str(classes))


def usual_priority() -> None:
    """symtool raises its own priority only from 0, and the tests may have been made nicer."""
    os.setpriority(os.PRIO_PROCESS, 0, 0)


def symtool(*arguments: Argument, **options: Any) -> subprocess.CompletedProcess[str]:
    harness.need_root()
    return harness.symtool(*arguments, preexec_fn=usual_priority, **options)


def record(event: str, *arguments: Argument, **options: Any) -> list[Stack]:
    return harness.parse_stacks(
        symtool("record", "-f", "json", "--event", event, *arguments, **options).stdout)


@dataclass
class Recording:
    process: subprocess.Popen[Any]
    stacks: list[Stack] = field(default_factory=list)  # these two are set at the end
    messages: str = ""


@contextlib.contextmanager
def recording(event: str, *arguments: Argument) -> Iterator[Recording]:
    """Samples for as long as the block lasts, or until the target exits."""
    harness.need_root()
    with tempfile.TemporaryDirectory() as name:
        output, messages = Path(name) / "output", Path(name) / "messages"
        command = [harness.SYMTOOL, "record", "-v", "-f", "json", "--event", event, *arguments]
        with output.open("w") as out, messages.open("w") as errors, harness.Background(
                [str(word) for word in command], stdin=subprocess.DEVNULL, stdout=out,
                stderr=errors, preexec_fn=usual_priority) as process:
            harness.wait_until(
                lambda: process.poll() is not None or "has begun" in messages.read_text(),
                "the recording to begin")
            result = Recording(process)
            yield result
            process.send_signal(signal.SIGTERM)
            process.wait(harness.PATIENCE)
        result.messages = messages.read_text()
        assert process.returncode in (0, -signal.SIGKILL), result.messages
        if not process.returncode:
            result.stacks = harness.parse_stacks(output.read_text())


def during_work(target: harness.Target, event: str, *arguments: Argument) -> list[Stack]:
    """Of a target that works after a line of input, and then prints DONE."""
    with recording(event, "-p", target.pid, *arguments) as result:
        target.send()
        target.expect("DONE")
    return result.stacks


def weight(found: list[Stack], function: str = "") -> int:
    """Of the stacks that hold a function whose name ends so."""
    return sum(stack["weight"] for stack in found
               if any((name or "").endswith(function) for name in harness.functions(stack)))
