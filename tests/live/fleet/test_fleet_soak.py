"""Fifteen minutes of `serve --cgroup`, with every runtime, a build and a stream of new binaries.

SYM_SOAK_SECONDS shortens it. Its programs are frozen for most of each second, so that together they
use about a third of a CPU.
"""
import contextlib
import gzip
import os
import statistics
import time
from collections import Counter
from pathlib import Path

import pytest

import harness
import machines
from brief_support import jobs_command, misnamed, of_jobs, own_frames
from harness import Target, functions, gaps, share
from machine.test_machine_runtimes import MANAGED, PATHS, follows
from serve.serve_support import Receiver, finished_files
from servers import Server

SECONDS = int(os.environ.get("SYM_SOAK_SECONDS", 900))
BUDGET_MB = 64
MOST_MB = 100  # while a large library is being read
SERVICES = {"service": "python", "demo.WordFilter": "scala", "HotService": "dotnet"}
BUILD = """echo READY; cd "$0"
    while :; do for source in "$1"/libsym/tracker/*.c; do
        gcc -O2 -g -D_GNU_SOURCE -I"$1/libsym" -I"$1/libsym/include" -c "$source" -o a.o
        rustc -O a.rs
    done; done"""


def freeze(group, state=1):
    (group.folder / "cgroup.freeze").write_text(str(state))


def take_turns(turns):
    """One second, in which each cgroup runs for its time."""
    for group, seconds in turns:
        freeze(group, 0)
        time.sleep(seconds)
        freeze(group)
    time.sleep(1 - sum(seconds for _, seconds in turns))


def soak(server, turns):
    """Each second's resident megabytes and descriptors."""
    curve, end = [], time.monotonic() + SECONDS
    while time.monotonic() < end:
        take_turns(turns)
        curve.append((machines.memory_mb(server.pid), len(os.listdir(f"/proc/{server.pid}/fd"))))
    return curve


def medians(values, parts):
    return [statistics.median(values[i * len(values) // parts:(i + 1) * len(values) // parts])
            for i in range(parts)]


def check_names(found):
    """Returns the figures."""
    shares = {}
    for service, language in SERVICES.items():
        own = [stack for stack in found
               if stack.get("service") == service and functions(stack, language)]
        late = own[len(own) * 2 // 3:]
        shares[language] = share(late, lambda stack: follows(stack, PATHS[language]))
        assert shares[language] > 0.5, language
    for stack in found:
        managed = {frame.get("language") for frame in stack["frames"]} & set().union(
            *MANAGED.values())
        is_python = stack.get("executable") == harness.DEBIAN_PYTHON
        own = SERVICES.get(stack.get("service"), "python" if is_python else "c")
        assert managed <= MANAGED[own]
    jobs = [stack for stack in of_jobs(found) if own_frames(stack)]
    assert not any(map(misnamed, jobs))
    assert any("main" in functions(stack) for stack in jobs)
    assert {"cc1", "rustc"} <= {stack.get("process") for stack in found}

    def is_named(stack):
        return "function" in own_frames(stack)[0]

    return {**shares, "named jobs": share(jobs, is_named),
            "whole": share(found, lambda stack: not gaps(stack))}


@pytest.mark.full
def test_memory_and_descriptors_level_off_and_nothing_is_lost_or_misnamed(tmp_path, capsys):
    harness.program("rustc")
    (tmp_path / "a.rs").write_text('fn main() { println!("{:?}", vec![1, 2]); }')
    with contextlib.ExitStack() as stack:
        top = stack.enter_context(machines.cgroup())
        runtimes = stack.enter_context(machines.four_runtimes(top))
        build, stream = top.child("build"), top.child("jobs")
        stack.enter_context(Target(*build.command("sh", "-ec", BUILD, tmp_path, harness.ROOT)))
        jobs = stack.enter_context(Target(*stream.command(*jobs_command(tmp_path, 10**7, 0.1))))
        turns = [(group, 0.04) for group in runtimes.values()] + [(build, 0.1)]
        for group, _ in turns:
            freeze(group)
        receiver = stack.enter_context(Receiver().start())
        server = stack.enter_context(Server(tmp_path / "store", "--cgroup", top.folder,
                                            "--push-otlp", receiver.url))
        jobs.send()
        server.await_samples(1)
        before = top.cpu_seconds()
        memory, descriptors = zip(*soak(server, turns))
        used = top.cpu_seconds() - before
        peak = machines.memory_mb(server.pid, "VmHWM")
        own_ticks = sum(map(int, Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]))
        server.post("api/v1/stop")
        harness.wait_until(lambda: not server.status()["push"]["waiting"], "the last push")
        lost = int(server.get("api/v1/profile", from_=0, format="folded").headers["Symtool-Lost"])
        server.stop()

    found = harness.stacks("report", *finished_files(tmp_path / "store"))
    (tmp_path / "pushed").write_bytes(b"".join(gzip.decompress(push.body)
                                               for push in receiver.pushes))
    pushed = harness.total(harness.stacks("report", tmp_path / "pushed"))
    programs = Counter(frame["module"] for stack in of_jobs(found) for frame in own_frames(stack))
    with capsys.disabled():
        print(f"\nsoak of {SECONDS} s: {harness.total(found)} samples, {lost} lost, {pushed} pushed"
              f"\n  {machines.seconds(found):.1f} s sampled of {used:.1f} s used; "
              f"{len(programs)} new binaries sampled; symtool used {own_ticks / 100:.1f} s"
              f"\n  MB in each fifteenth: {[round(mb) for mb in medians(memory, 15)]}, "
              f"peak {peak:.0f}"
              f"\n  descriptors: {[round(n) for n in medians(descriptors, 15)]}, "
              f"peak {max(descriptors)}")
        shares = check_names(found)
        print("  shares:", {name: round(value, 4) for name, value in shares.items()})
    assert lost == 0 and pushed == harness.total(found)
    assert machines.seconds(found) == pytest.approx(used, rel=0.15)
    assert shares["named jobs"] >= 0.99 and shares["whole"] >= 0.95
    assert peak < MOST_MB
    _, middle, last = medians(memory, 3)
    assert last <= middle + 8 and max(middle, last) <= BUDGET_MB
    _, middle, last = medians(descriptors, 3)
    assert last <= 1.1 * middle + 20 and max(descriptors) < 1024
