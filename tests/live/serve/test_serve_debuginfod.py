"""Debug files from a stand-in for debuginfod, on loopback, that is slow or fails at first."""
import contextlib
import http.server
import shutil
import threading

import pytest

from cli.cli_support import address_of, build
from harness import Target, functions, program, run, stacks, symtool, wait_until
from serve_support import now_ms
from servers import Server

INLINED_LOOP = """static volatile long counter;
static inline __attribute__((always_inline)) void inlined_loop(void) { for (;;) counter++; }
int main(void) { inlined_loop(); }"""


def build_id(path):
    return run("readelf", "-n", path).stdout.split("Build ID:")[1].split()[0]


class Debuginfod(http.server.ThreadingHTTPServer):
    """It holds each request back until `is_awake` is set, or for `delay` seconds."""

    def __init__(self, folder, *files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {f"/buildid/{build_id(file)}/debuginfo": file.read_bytes() for file in files}
        self.is_awake, self.delay, self.breaks_off, self.asked = threading.Event(), None, False, []
        self.cache = folder / "cache"
        self.env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{self.server_port}", "no_proxy": "*",
                    "DEBUGINFOD_CACHE_PATH": str(self.cache)}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.is_awake.set()
        self.shutdown()
        self.server_close()

    def cached_as_absent(self, binary):
        entry = self.cache / build_id(binary) / "debuginfo"
        return entry.exists() and not entry.stat().st_size


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.files.get(self.path)
        if body:
            self.server.asked.append(self.path)
            self.server.is_awake.wait(self.server.delay)
        with contextlib.suppress(ConnectionError):
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", len(body or b""))
            self.end_headers()
            self.wfile.write((body or b"")[:1000 if self.server.breaks_off else None])

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds `app`, and its stripped copy `bare`."""
    path = tmp_path_factory.mktemp("debuginfod")
    run("strip", build(path / "app", "-g"), "-o", path / "bare")
    (path / "address").write_text(address_of(path / "app", "inside_inner"))
    return path


def serve(tmp_path, target, env):
    return Server(tmp_path / "store", "-p", target.pid, "--interval", "1h", "--no-cache", env=env)


def await_function(server, name):
    wait_until(lambda: any(name in functions(stack) for stack in server.stacks()), name)


def test_serve_gets_the_file_after_a_time_out(folder, tmp_path):
    with Debuginfod(tmp_path, folder / "app") as source, \
            Target(folder / "bare", "spin") as target, \
            serve(tmp_path, target, {**source.env, "DEBUGINFOD_TIMEOUT": "1"}) as server:
        wait_until(lambda: "timed out" in server.messages, "a time-out")
        assert not any("main" in functions(stack) for stack in server.await_samples(5))
        source.is_awake.set()
        await_function(server, "main")


def test_serve_records_on_while_it_waits_and_its_end_leaves_the_cache_clean(folder, tmp_path):
    with Debuginfod(tmp_path, folder / "app") as source, \
            Target(folder / "bare", "spin") as target, \
            serve(tmp_path, target, source.env) as server:
        wait_until(lambda: source.asked, "a request")
        server.await_samples(5, from_=now_ms())
        server.stop()
        assert "debuginfod" not in server.messages and not source.cached_as_absent(folder / "bare")


def test_serve_gets_the_file_that_dwz_split_off_later_too(tmp_path):
    """The name of the inlined function is only there."""
    one, two = tmp_path / "one", tmp_path / "two"
    run(program("gcc"), "-g", "-O2", "-xc", "-", "-o", one, input=INLINED_LOOP)
    shutil.copy(one, two)
    run(program("dwz"), "-m", tmp_path / "shared", "-M", "/nowhere/shared.debug", one, two)
    with Debuginfod(tmp_path, tmp_path / "shared") as source, Target(one, ready=None) as target, \
            serve(tmp_path, target, source.env) as server:
        await_function(server, "main")
        assert not any("inlined_loop" in functions(stack) for stack in server.stacks())
        source.is_awake.set()
        await_function(server, "inlined_loop")


@pytest.mark.parametrize("fault", ["time-out", "broken transfer"])
def test_a_fault_is_not_cached_as_not_found(folder, tmp_path, fault):
    resolve = ["resolve", "-e", folder / "bare", folder / "address"]
    with Debuginfod(tmp_path, folder / "app") as source:
        if fault == "broken transfer":
            source.breaks_off, source.delay = True, 0
        done = symtool(*resolve, env={**source.env, "DEBUGINFOD_TIMEOUT": "1"})
        assert not source.cached_as_absent(folder / "bare") and "debuginfod failed" in done.stderr
        source.breaks_off, source.delay = False, 0
        assert functions(*stacks(*resolve, env=source.env)) == ["inner", "outer"]


@pytest.mark.full
def test_a_server_may_take_50_seconds_for_its_first_byte(folder, tmp_path):
    with Debuginfod(tmp_path, folder / "app") as source:
        source.delay = 50
        found = stacks("resolve", "-e", folder / "bare", folder / "address", env=source.env)
    assert functions(*found) == ["inner", "outer"]
