"""Against Debian's debuginfod, and against a server that never answers, both on loopback."""
import signal
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest

from cli_support import address_of, build, on_terminal
from harness import (PATIENCE, SYMTOOL, Target, functions, gaps, need_root, parse_stacks, program,
                     run, stacks, symtool, wait_until)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds served/app, and its stripped copy `bare`."""
    path = tmp_path_factory.mktemp("debuginfod")
    (path / "served").mkdir()
    run("strip", build(path / "served" / "app", "-g"), "-o", path / "bare")
    (path / "address").write_text(address_of(path / "served" / "app", "inside_inner"))
    return path


@pytest.fixture(scope="module")
def server(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    notes = run("readelf", "-n", folder / "bare").stdout

    def serves_the_file():
        try:
            build_id = notes.split("Build ID:")[1].split()[0]
            with direct.open(f"{url}/buildid/{build_id}/debuginfo", timeout=PATIENCE) as response:
                return response.read()
        except OSError:
            return None

    with Target(program("debuginfod"), "-F", "-p", port, "-d", folder / "index", "-c", 1,
                folder / "served", ready=None, stderr=subprocess.DEVNULL):
        wait_until(serves_the_file, "debuginfod's scan")
        yield url


@pytest.fixture
def silent():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        yield listener


def client(url, cache, **more):
    if isinstance(url, socket.socket):
        url = f"http://127.0.0.1:{url.getsockname()[1]}"
    return {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": str(cache / "cache"),
            "no_proxy": "127.0.0.1", **more}


def test_a_stripped_file_gets_its_names_only_when_a_server_is_set(folder, server, tmp_path):
    options = ["resolve", "-e", folder / "bare", folder / "address"]
    assert functions(*stacks(*options)) == [None]
    assert functions(*stacks(*options, env=client(server, tmp_path))) == ["inner", "outer"]


def test_a_file_that_the_server_lacks_is_no_error(folder, server, tmp_path):
    run("strip", build(tmp_path / "other", "-O2"))
    done = symtool("resolve", "-e", tmp_path / "other", folder / "address",
                   env=client(server, tmp_path))
    assert "??" in done.stdout and done.stderr == ""


def test_a_silent_server_shows_progress_and_times_out(folder, silent, tmp_path):
    shown = on_terminal("resolve", "-e", folder / "bare", folder / "address",
                        env=client(silent, tmp_path, DEBUGINFOD_TIMEOUT="2"))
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
            env=client(silent, tmp_path, DEBUGINFOD_TIMEOUT="600")) as recorder:
        with silent.accept()[0]:
            before = times_stopped(target.pid)
            wait_until(lambda: times_stopped(target.pid) > before + 50, "more samples")
            silent.close()
        recorder.process.send_signal(signal.SIGINT)
        assert recorder.process.wait(PATIENCE) == 0
    found = parse_stacks(output.read_text())
    assert len(found) >= 25 and not any(map(gaps, found))
