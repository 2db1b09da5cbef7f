"""Against Debian's debuginfod, and against a server that never answers, both on loopback."""
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from cli_support import address_of, build, on_terminal
from harness import (DEBIAN_PYTHON, PATIENCE, SYMTOOL, Target, functions, gaps, need_root,
                     parse_stacks, program, run, stacks, wait_until)

WITH_LOOPBACK = """
import fcntl, os, socket, struct, sys
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
print("READY", flush=True)
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds served/app, and its stripped copy `bare`."""
    path = tmp_path_factory.mktemp("debuginfod")
    (path / "served").mkdir()
    run("strip", build(path / "served" / "app", "-g"), "-o", path / "bare")
    (path / "address").write_text(address_of(path / "served" / "app", "inside_inner"))
    return path


@pytest.fixture(scope="module")
def near_server(folder):
    """Runs a command beside debuginfod. That listens on every interface, so it gets a network
    namespace that has only loopback."""
    need_root()
    build_id = run("readelf", "-n", folder / "bare").stdout.split("Build ID:")[1].split()[0]
    with Target(program("unshare"), "--net", DEBIAN_PYTHON, "-c", WITH_LOOPBACK,
                program("debuginfod"), "-F", "-p", 8002, "-d", folder / "index", "-c", 1,
                folder / "served", stderr=subprocess.DEVNULL) as server:
        def near(*command, **options):
            with tempfile.TemporaryDirectory() as cache:
                return run("nsenter", "--net", "-t", server.pid, *command,
                           env=client(8002, Path(cache)), **options)

        find = [program("debuginfod-find"), "debuginfo", build_id]
        wait_until(lambda: near(*find, check=False).returncode == 0, "debuginfod's scan")
        yield near


@pytest.fixture
def silent():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        yield listener


def client(port, folder, **more):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
            "DEBUGINFOD_CACHE_PATH": str(folder / "cache"), **more}


def test_a_stripped_file_gets_its_names_only_when_a_server_is_set(folder, near_server):
    options = ["resolve", "-e", folder / "bare", folder / "address"]
    assert functions(*stacks(*options)) == [None]
    fetched = near_server(SYMTOOL, *options, "-f", "json").stdout
    assert functions(*parse_stacks(fetched)) == ["inner", "outer"]


def test_a_file_that_the_server_lacks_is_no_error(folder, near_server, tmp_path):
    run("strip", build(tmp_path / "other", "-O2"))
    done = near_server(SYMTOOL, "resolve", "-e", tmp_path / "other", folder / "address")
    assert "??" in done.stdout and done.stderr == ""


def test_a_silent_server_shows_progress_and_times_out(folder, silent, tmp_path):
    shown = on_terminal("resolve", "-e", folder / "bare", folder / "address",
                        env=client(silent.getsockname()[1], tmp_path, DEBUGINFOD_TIMEOUT="2"))
    assert "debuginfod: asking for bare" in shown
    assert shown.count("timed out") == 1 and "no-symbol" in shown


def test_sampling_goes_on_while_a_download_hangs(folder, silent, tmp_path):
    need_root()
    output = tmp_path / "out.jsonl"

    def times_stopped(pid):
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])

    with Target(folder / "bare", "spin") as target, Target(
            SYMTOOL, "record", "-p", target.pid, "--sampler", "ptrace", "-o", output, ready=None,
            env=client(silent.getsockname()[1], tmp_path, DEBUGINFOD_TIMEOUT="600")) as recorder:
        with silent.accept()[0]:
            before = times_stopped(target.pid)
            wait_until(lambda: times_stopped(target.pid) > before + 50, "more samples")
            silent.close()
        recorder.process.send_signal(signal.SIGINT)
        assert recorder.process.wait(PATIENCE) == 0
    found = parse_stacks(output.read_text())
    assert len(found) >= 25 and not any(map(gaps, found))
