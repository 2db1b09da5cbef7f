"""A file system that hangs costs only the processes that run from it, and a dead program's volume
is let go. Every mount is in a namespace of the test's own."""
import contextlib
import json
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

import harness
import nodes
from harness import DEBIAN_PYTHON, Target, functions, gaps, run, total, wait_until
from machines import SOURCES, Namespace, Recording, inner_pid

STALLED = "file-stalled"


class Volume:
    """`back` as a FUSE server shows it at `front`."""

    def __init__(self, inside, server, back, front):
        self.inside, self.back, self.front = inside, back, front
        self.server_pid = harness.only_child(server.pid)

    def hang(self):
        harness.suspend(self.server_pid)

    def answer(self):
        os.kill(self.server_pid, signal.SIGCONT)


@pytest.fixture
def volume(mirror, tmp_path):
    back, front = tmp_path / "back", tmp_path / "front"
    back.mkdir()
    front.mkdir()
    with Namespace() as inside, inside.start(mirror, front, back) as server:
        yield Volume(inside, server, back, front)


@pytest.fixture
def other(hosted, volume):
    """The same program under another build ID, on the volume."""
    run("gcc", "-O1", "-g", "-pthread", harness.WORKLOADS / "isolation" / "hosted.c", "-o",
        volume.back / "other")
    return volume.front / "other"


def pid_of(target):
    return inner_pid(harness.only_child(target.pid))


def of(found, target):
    pid = pid_of(target)
    return [stack for stack in found if stack["pid"] == pid]


def is_whole(stack):
    return "main" in functions(stack) and not gaps(stack)


def await_more(recording, target, test, count=10):
    def seen():
        return total(list(filter(test, of(recording.stacks(), target))))

    before = seen()
    wait_until(lambda: seen() >= before + count, f"{count} more samples")


def test_a_hung_mount_costs_only_its_own_program_and_only_while_it_hangs(volume, hosted, other):
    inside = volume.inside
    with inside.start(other, "spin") as unlucky, inside.start(hosted, "spin") as lucky:
        volume.hang()
        with Recording("-a", "-F", 499, prefix=inside.prefix) as recording:
            await_more(recording, lucky, is_whole)
            await_more(recording, unlucky, lambda stack: gaps(stack) == [STALLED])
            assert all(gaps(stack) == [STALLED] for stack in of(recording.stacks(), unlucky))
            volume.answer()
            await_more(recording, unlucky, is_whole)
            found = recording.stop()
            assert "doesn't answer" in recording.messages and " 0% lost" in recording.messages
        assert all(map(is_whole, of(found, lucky)))


@pytest.mark.parametrize("method", ["bpf", "perf", "ptrace"])
def test_a_recording_ends_while_a_mount_hangs(volume, hosted, other, method):
    """symtool has the program's file open by then, and the server wants to hear of its closing."""
    script = f"{other} spin <&3 >/dev/null & {hosted} spin <&3 & wait"
    with volume.inside.start("sh", "-c", f"exec 3<&0; {script}") as shell, \
            contextlib.ExitStack() as endings:
        recording = endings.push(Recording("-p", pid_of(shell), "-F", 499, "--sampler", method,
                                           prefix=volume.inside.prefix))

        def count(name):
            return total([stack for stack in recording.stacks()
                          if stack["process"] == name and is_whole(stack)])

        wait_until(lambda: count("other") >= 5, "samples from the volume")
        recording.pid = harness.only_child(recording.process.pid)
        volume.hang()
        before = count("hosted")
        wait_until(lambda: count("hosted") >= before + 30, "the other program's samples")
        recording.stop()
        volume.answer()


def test_a_local_copy_of_a_program_on_a_hung_mount_is_whole(volume, hosted):
    shutil.copy(hosted, volume.back)
    inside = volume.inside
    with inside.start(volume.front / "hosted", "spin") as remote, \
            Recording("-a", "-F", 499, prefix=inside.prefix) as recording:
        await_more(recording, remote, is_whole, 1)
        volume.hang()
        with inside.start(hosted, "spin") as local:
            await_more(recording, local, is_whole, 30)
            found = of(recording.stop(), local)
        volume.answer()
    assert not [frame for stack in found for frame in stack["frames"]
                if frame.get("reason") == STALLED]


def test_an_interpreter_on_a_hung_mount_is_a_gap_and_then_has_its_frames(volume):
    shutil.copy(DEBIAN_PYTHON, volume.back / "python3")
    inside = volume.inside
    run(*inside.prefix, "cksum", volume.front / "python3")  # so that it runs on without its server
    with inside.start("env", "PYTHONHOME=/usr", volume.front / "python3", SOURCES / "service.py",
                      "busy") as python:
        volume.hang()
        with Recording("-a", prefix=inside.prefix) as recording:
            await_more(recording, python, lambda stack: gaps(stack) == [STALLED], 3)
            volume.answer()
            await_more(recording, python,
                       lambda stack: "serve" in functions(stack, "python") and not gaps(stack), 3)
            recording.stop()


def test_a_plugin_does_not_wait_for_a_slow_file(volume, tmp_path):
    """The source map opens at once, and only its reading is slow."""
    script = tmp_path / "min.js"
    script.write_text('function a(){for(;;)Date.now()}require("fs").writeSync(1,"READY\\n");a()\n'
                      f"//# sourceMappingURL={volume.front}/min.map\n")
    (volume.back / "min.map").write_text(json.dumps(
        {"version": 3, "sources": ["/src/shop.js"], "names": [], "mappings": "AAAA"}))
    (volume.back / "slow").touch()
    inside = volume.inside
    with inside.start(nodes.binary(), script) as node, \
            Recording("-p", pid_of(node), prefix=inside.prefix) as recording:
        await_more(recording, node, lambda stack: any(
            frame.get("file") == "/src/shop.js" for frame in stack["frames"]), 1)
        assert any(gaps(stack) == [STALLED] for stack in recording.stop())


@pytest.mark.parametrize("trouble", ["hung", "slow"])
def test_symbols_serve_until_a_debug_file_can_be_read(volume, hosted, tmp_path, trouble):
    stripped = tmp_path / "stripped"
    run("objcopy", "--only-keep-debug", hosted, volume.back / "hosted.debug")
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={volume.back}/hosted.debug", hosted,
        stripped)

    def has_compute(stack, with_line):
        return is_whole(stack) and any(
            frame.get("function") == "compute" and ("line" in frame) == with_line and
            frame.get("reason") == (None if with_line else STALLED) for frame in stack["frames"])

    inside = volume.inside
    (volume.back / "slow").touch()
    with Recording("-a", "-F", 499, "--debug-dir", volume.front, prefix=inside.prefix) as recording:
        if trouble == "hung":
            volume.hang()
        with inside.start(stripped, "spin") as target:
            await_more(recording, target, lambda stack: has_compute(stack, False))
            (volume.back / "slow").unlink()
            volume.answer()
            await_more(recording, target, lambda stack: has_compute(stack, True))
        recording.stop()


@pytest.mark.parametrize("output", [[], ["-o", "profile.folded"]], ids=["streamed", "at-the-end"])
def test_a_silent_debuginfod_server_holds_nothing_up(hosted, tmp_path, monkeypatch, output):
    run("objcopy", "--strip-debug", hosted, tmp_path / "stripped")
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server, \
            Target(tmp_path / "stripped", "spin") as target:
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "100000")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        server.settimeout(harness.PATIENCE)
        with Recording("-p", target.pid, "-F", 499, *output) as recording, server.accept()[0]:
            if not output:
                wait_until(lambda: any(map(is_whole, recording.stacks())), "named samples")
            recording.stop()
            assert "debuginfod was still fetching" in recording.messages
    assert not output or ";main;" in (tmp_path / output[1]).read_text()


def held_paths(pid):
    paths = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            paths.append(os.readlink(link))
    return paths


@pytest.mark.parametrize("kind", ["alone", "copy-runs-on", "chroot"])
def test_a_dead_programs_volume_can_be_unmounted(hosted, tmp_path, kind):
    with Namespace() as inside, contextlib.ExitStack() as others:
        run(*inside.prefix, "mount", "-t", "tmpfs", "none", tmp_path)
        command = [tmp_path / "hosted"]
        if kind == "chroot":
            run(*inside.prefix, "gcc", "-static", "-pthread",
                harness.WORKLOADS / "isolation" / "hosted.c", "-o", *command)
            command = ["chroot", tmp_path, "/hosted"]
        else:
            run(*inside.prefix, "cp", hosted, tmp_path)
        with Recording("-a", "-F", 499, prefix=inside.prefix) as recording:
            with inside.start(*command, "spin") as target:
                await_more(recording, target, is_whole, 3)
                assert str(tmp_path / "hosted") in held_paths(recording.pid)
                if kind == "copy-runs-on":
                    copy = others.enter_context(inside.start(hosted, "spin"))
                    await_more(recording, copy, is_whole, 3)
            wait_until(lambda: not any(str(tmp_path) in path for path in held_paths(recording.pid)),
                       "symtool to let go")
            run(*inside.prefix, "umount", tmp_path)
            with inside.start(hosted, "spin") as again:
                await_more(recording, again, is_whole, 3)
            recording.stop()
