"""Who may ask, how much, and with which privileges the server runs."""
import contextlib
import json
import os
import re
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

import harness
import machines
from harness import Target, functions, wait_until
from serve_support import idle_server
from servers import Server

STATUS, START = "api/v1/status", "api/v1/start"
TOKEN = "correct-horse/battery+staple"
UNIT = harness.BUILD / "tools" / "symtool" / "serve" / "symtool.service"

# Runs a command in a network of its own, which has only a loopback device.
OWN_NETWORK = ["unshare", "-n", harness.DEBIAN_PYTHON, "-c", """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
os.execv(sys.argv[1], sys.argv[1:])"""]
ASK = """import http.client, json, sys
connection = http.client.HTTPConnection("127.0.0.1", 9504)
connection.request("GET", "/api/v1/status", headers=json.loads(sys.argv[1]))
print(connection.getresponse().status)"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with idle_server(folder, "--allow-host", "profiles.example") as server:
        yield server


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text(TOKEN + " \n\n")
    return tmp_path / "token"


def exchange(server, request):
    with socket.create_connection(("127.0.0.1", server.port), harness.PATIENCE) as connection:
        with contextlib.suppress(ConnectionError):
            connection.sendall(request)
            return connection.recv(4096)
    return b""


@pytest.mark.parametrize("host, status", [
    ("localhost:1234", 200), ("LOCALHOST", 200), ("[::1]:9504", 200), ("127.0.0.1", 200),
    ("profiles.example", 200), ("rebound.example", 403), ("127.0.0.1.example", 403),
    ("localhost.example:80", 403), ("localhost:80@x.example", 403), ("192.0.2.1", 403), ("", 403),
    ("[::1", 403)])
def test_the_host_is_checked(server, host, status):
    for path in "", STATUS:
        assert server.request("GET", path, {"Host": host}).status == status


def test_other_sites_get_nothing_and_change_nothing(server):
    foreign = [{"Origin": origin} for origin in (
        "http://other.example", "null", "http://127.0.0.1:1", f"{server.url[:-1]}.example",
        "https://profiles.example:8443")]
    for headers in [*foreign, {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}]:
        assert server.request("GET", STATUS, headers).status == 403
        assert server.request("POST", START, headers).status == 403
    assert b" 403 " in exchange(server, b"GET /api/v1/status HTTP/1.0\r\n\r\n")
    assert not server.status()["recording"]
    for origin in server.url[:-1], "https://profiles.example":
        assert server.request("POST", "api/v1/stop", {"Origin": origin}).status == 200
    page = server.request("GET", "", {"Sec-Fetch-Site": "cross-site"})  # a link from elsewhere
    assert page.status == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_changes_need_post(server):
    for method in "GET", "HEAD", "PUT", "OPTIONS":
        reply = server.request(method, START)
        assert (reply.status, reply.headers["Allow"]) == (405, "POST")
    assert not server.status()["recording"]
    assert server.post(STATUS).status == 405
    assert server.get("current.symrec").status == 404


def test_requests_are_bounded_in_size_and_number(server):
    known = f"Host: localhost\r\nAuthorization: Bearer {server.token}\r\n".encode()
    head = b"POST /api/v1/start HTTP/1.1\r\n" + known
    assert b" 413 " in exchange(server, head + b"Content-Length: 99999999999\r\n\r\n")
    assert b" 413 " in exchange(server, head + b"Transfer-Encoding: chunked\r\n\r\n")
    assert b" 200 " not in exchange(server, head + b"X: " + b"x" * 40_000 + b"\r\n\r\n")
    assert not server.status()["recording"]
    ask = b"GET /api/v1/status HTTP/1.1\r\n" + known + b"\r\n"
    with contextlib.ExitStack() as held:
        answers = []
        for _ in range(70):
            connection = held.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            with contextlib.suppress(ConnectionError):
                connection.sendall(ask)
                answers.append(connection.recv(4096))
        assert 32 < sum(b" 200 " in answer for answer in answers) <= 64
    wait_until(lambda: b" 200 " in exchange(server, ask), "room for a connection")


def test_a_token_guards_all_data(tmp_path, token_file):
    token_file.chmod(0o644)
    with idle_server(tmp_path / "store", "--token-file", token_file) as server:
        assert "every user may read the token" in server.messages and TOKEN not in server.messages
        for offered in "", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN * 2}", TOKEN:
            for method, path in ("GET", STATUS), ("GET", "api/v1/profile"), ("POST", START):
                assert server.request(method, path, {"Authorization": offered}).status == 401
        assert server.get("").status == 200 and server.get(STATUS).status == 401
        server.token = TOKEN
        assert server.status()["recording"] is False


def test_loopback_is_the_default_and_other_addresses_need_the_token(tmp_path, token_file):
    harness.need_root()

    def serve(*arguments):
        return Target(*OWN_NETWORK, harness.program("sh"), "-c", 'exec "$@" 2>&1', "sh",
                      harness.SYMTOOL, "serve", "--dir", tmp_path / "store", "--paused",
                      "--sampler", "ptrace", *arguments, "--", "sleep", 1000,
                      ready="symtool: serving")

    def ask(**headers):
        return int(harness.run("nsenter", "-n", "-t", server.pid, harness.DEBIAN_PYTHON, "-c", ASK,
                               json.dumps(headers)).stdout)

    with serve() as server:
        assert " http://127.0.0.1:9504/ " in server.ready and ask() == 401
        assert ask(Authorization="Bearer " + (tmp_path / "store/token").read_text().strip()) == 200
    bearer = f"Bearer {TOKEN}"
    with serve("--listen", "0.0.0.0:9504", "--token-file", token_file) as server:
        assert ask(Host="192.0.2.1:9504") == 401
        assert ask(Host="192.0.2.1:9504", Authorization=bearer) == 200
        assert ask(Host=socket.gethostname(), Authorization=bearer) == 200
        assert ask(Host="rebound.example", Authorization=bearer) == 403


@pytest.mark.parametrize("arguments, status, complaint", [
    ("--listen 0.0.0.0:0", 2, "needs --token-file"), ("--listen [::]:0", 2, "needs --token-file"),
    ("--listen 9504", 2, "an IP address and a port"), ("--listen 127.0.0.1:65536", 2, "and a port"),
    ("--token-file missing", 1, "No such file"), ("--token-file /dev/null", 1, "it is empty"),
    ("--token-file short", 1, "16 or more"), ("--token-file lines", 1, "not one line"),
    ("--max-size 1K", 2, "64K or more"), ("--max-size 2X", 2, "--max-size"),
    ("--max-age soon", 2, "--max-age"), ("--interval 2h", 2, "1s to 1h"),
    ("--dir short", 1, "Not a directory"), ("--allow-host a.example:80", 2, "name alone"),
    ("--push 127.0.0.1:1", 2, "begins with http"), ("--push-tenant a", 2, "need --push URL"),
    ("--push http://me:hunter2@127.0.0.1:1", 2, "--push-password-file"),
    ("--push http://127.0.0.1:1 --push-user me", 2, "go together"),
    ("--push http://127.0.0.1:1 --push-token-file lines", 1, "not one line"),
])
def test_wrong_options_start_nothing(tmp_path, arguments, status, complaint):
    (tmp_path / "short").write_text("short\n")
    (tmp_path / "lines").write_text(f"{TOKEN}\nX-Other: header\n")
    done = harness.symtool("serve", "--dir", "store", "--listen", "127.0.0.1:0", *arguments.split(),
                           "--", "touch", "ran", check=False, cwd=tmp_path)
    assert done.returncode == status and complaint in done.stderr and "hunter2" not in done.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"short", "lines"}


def test_a_port_in_use_is_named(server, tmp_path):
    done = harness.symtool("serve", "--dir", tmp_path, "--listen", f"127.0.0.1:{server.port}", "--",
                           "true", check=False)
    assert done.returncode == 1 and f"{server.port}: Address already in use" in done.stderr


def test_other_commands_do_not_load_the_http_libraries():
    assert not re.search("curl|microhttpd|gnutls", harness.run("ldd", harness.SYMTOOL).stdout)


def unit_capabilities():
    names = re.search(r"^CapabilityBoundingSet=(.*)", UNIT.read_text(), re.M)[1].split()
    return [name.removeprefix("CAP_").lower() for name in names]


@pytest.fixture(scope="module")
def strangers():
    """A cgroup of another user's processes: Python, and a program whose file has been replaced."""
    nobody = [harness.program("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    python = "import os\nprint('READY', flush=True)\ndef fill():\n os.urandom(1 << 16)\n" \
             "while True: fill()"
    with machines.cgroup() as group, tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder).chmod(0o755)
        library = Path(folder) / "libgone.so"
        harness.run(harness.program("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", library,
                    input="void was_replaced(void) { for (;;); }")
        load = f"import ctypes\nspin = ctypes.CDLL('{library}').was_replaced\n" \
               "print('READY', flush=True)\nspin()"
        with Target(*group.command(*nobody, harness.DEBIAN_PYTHON, "-c", python)), \
                Target(*group.command(*nobody, harness.DEBIAN_PYTHON, "-c", load)):
            shutil.rmtree(folder)
            yield group


def is_real_time(task):
    with contextlib.suppress(ProcessLookupError):
        return os.sched_getscheduler(int(task.name)) & ~os.SCHED_RESET_ON_FORK == os.SCHED_FIFO


def shortcomings(folder, group, capabilities):
    """What the profile lacks if root has only those capabilities, as under the unit."""
    prefix = ["setpriv", "--no-new-privs", "--inh-caps=-all",
              "--bounding-set=-all" + "".join(f",+{name}" for name in capabilities)]
    try:
        with Server(folder, "--cgroup", group.folder, "-F", 499, "--no-debug-info",
                    prefix=prefix) as server:
            found = wait_until(
                lambda: len({stack["pid"] for stack in server.await_samples(200)}) > 1
                and server.stacks(), "samples of both processes")
            is_prompt = any(map(is_real_time, Path(f"/proc/{server.pid}/task").iterdir()))
    except AssertionError as refusal:
        assert re.search("permission|forbidden", str(refusal))
        return ["a sampler"]
    shown = {
        "a prompt thread": is_prompt,
        "Python": any("fill" in functions(stack, "python") for stack in found),
        "the kernel": any(any(functions(stack, "kernel")) for stack in found),
        "a replaced file": any("was_replaced" in functions(stack) and not harness.gaps(stack)
                               and stack["frames"][0].get("module") for stack in found),
    }
    return [name for name, is_there in shown.items() if not is_there]


def test_the_unit_has_enough_capabilities(tmp_path, strangers):
    assert shortcomings(tmp_path, strangers, unit_capabilities()) == []


@pytest.mark.full
def test_the_unit_has_no_capability_to_spare(tmp_path, strangers):
    """CAP_SYS_ADMIN is for Debian's kernel alone, and would stand in for some of the others."""
    specific = [name for name in unit_capabilities() if name != "sys_admin"]
    assert shortcomings(tmp_path / "all", strangers, specific) == []
    for name in specific:
        others = [other for other in specific if other != name]
        missing = shortcomings(tmp_path / name, strangers, others)
        assert missing, name


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(re.sub(r"ExecStart=\S+", f"ExecStart={harness.SYMTOOL}", UNIT.read_text()))
    done = harness.run(harness.program("systemd-analyze"), "verify", "--man=no", unit)
    assert UNIT.name not in done.stderr
