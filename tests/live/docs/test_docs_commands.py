"""Runs every line of the manual's shell blocks that calls symtool, among the files and processes
that such lines speak of. Only durations, PIDs and places outside the test's own are replaced.

The blocks that build and install are run by `tools/dev release-check`, and the code of linking.md
and plugins.md by tests/live/abi."""
import http.server
import json
import re
import shutil
import threading
from pathlib import Path

import pytest

import machines
import manual
from harness import DEBIAN_PYTHON, ROOT, SYMTOOL, Target, program, run, symtool

HERE = Path(__file__).parent
LINES = {line: manual.name(page) for page in manual.PAGES for line in manual.command_lines(page)
         if manual.RUNS_SYMTOOL.search(line)}
# A line that starts anything else fails, rather than do something unforeseen as root.
COMPANIONS = {"symtool", "echo", "./app", "examples/sampler.py", "perf", "gdb", "jq", "sort",
              "uniq", "head"}
RECORDINGS = ["profile.symrec", "before.symrec", "after.symrec", "slow.symrec", "fast.symrec",
              "web-1.symrec", "web-2.symrec", "web1.data"]


class Collector(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def collector():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def write_recordings(folder):
    """Half a minute of a service, with something for each filter that the manual shows."""
    samples = [{"pid": 7, "tid": 7, "process": "java", "thread": "main", "service": "shop",
                "host": "web-3", "time_ns": (100 + second) * 10 ** 9, "weight_ns": 10 ** 7,
                "frames": [{"function": f"step{second % 3}", "language": "c", "kind": "native"}]}
               for second in range(30)]
    symtool("report", "-", "-o", folder / RECORDINGS[0],
            input="".join(json.dumps(sample) + "\n" for sample in samples))
    for name in RECORDINGS[1:]:
        shutil.copy(folder / RECORDINGS[0], folder / name)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    shutil.copy(HERE / "app.py", folder)
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "symbols").mkdir()
    (folder / "copy-of-that-machine").symlink_to("/")
    run(program("gcc"), "-O1", "-g", HERE / "app.c", "-o", folder / "app")
    (folder / "crash.log").write_text(run("./app", cwd=folder).stderr)
    run(program("perf"), "record", "--no-buildid-cache", "--no-bpf-event", "-g", "-o", "perf.data",
        "./app", cwd=folder)
    with Target(folder / "app", "READY") as target:
        run(program("gcore"), target.pid, cwd=folder)
        (folder / f"core.{target.pid}").rename(folder / "core")
        shutil.copy(f"/proc/{target.pid}/maps", folder / "saved-maps")
    (folder / "addresses.txt").write_text("0x7010\n")
    (folder / "jit.map").write_text("7000 100 compiled\n")
    (folder / "secret").write_text("0123456789abcdef0123456789abcdef\n")
    (folder / "secret").chmod(0o600)
    write_recordings(folder)
    return folder


@pytest.fixture(scope="module")
def machine():
    with machines.cgroup() as cgroup, machines.Namespace() as namespace:
        yield cgroup, namespace


@pytest.fixture
def service(machine, line):
    """Its arguments are there for the manual's --target patterns. Returns its PID."""
    cgroup, namespace = machine
    if not re.search(r"4242|PID|\$!|--cgroup|--target| -a\b", line):
        yield None
        return
    with namespace.start(*cgroup.command(DEBIAN_PYTHON, HERE / "app.py", "type=renderer", "java",
                                         "orders")) as target:
        yield target.ready.split()[1]


def localize(line, pid, cgroup, collector, seconds):
    ends_by_itself = " -- " in line and "app.py" not in line
    for pattern, replacement in [
        (r"\bsudo ", ""),
        (r" &$", ""),
        (r"/tmp/perf-\w+\.map", "jit.map"),
        (r"\bcore\.4242", "core"),
        (r"4242 500", "4242 20"),
        (r"\b4242\b|\bPID\b|\$!", str(pid)),
        (r"--cgroup \S+", f"--cgroup {cgroup.folder}"),
        (r" --(dir|listen) \S+", ""),
        (r"(--[\w-]*(token|password)-file) \S+", r"\1 secret"),
        (r"\bhttps?://[^/\s'\"]+", collector),
        (r"--push (?!http)\S+", f"--push {collector}"),
        (r" -d \d\S*", ""),
        (r"\bsymtool serve", "symtool serve --dir kept --listen 127.0.0.1:0"),
        (r"\bsymtool (record|top|serve)", r"\g<0>" if ends_by_itself else rf"\g<0> -d {seconds}"),
    ]:
        line = re.sub(pattern, replacement, line)
    return line


def test_the_manual_shows_every_command():
    assert {word for line in LINES for word in re.findall(r"symtool ([\w-]+)", line)} >= set(
        manual.options())


@pytest.mark.parametrize("line", LINES, ids=lambda line: f"{LINES[line]}: {line}"[:90])
def test_a_line_of_the_manual(line, files, machine, service, collector, tmp_path):
    cgroup, namespace = machine
    unquoted = re.sub(r"'[^']*'|\"[^\"]*\"|\bsudo |2>&1| &$", "", line)
    assert {part.split()[0] for part in re.split(r"[|&;]+|\$\(", unquoted)} <= COMPANIONS
    work = shutil.copytree(files, tmp_path / "work", symlinks=True)
    for seconds in 0.2, 1, 5, 25:  # a busy machine may give the target no time at first
        done = run(*namespace.prefix, "env", "-C", work, "bash", "-o", "pipefail", "-c",
                   localize(line, service, cgroup, collector, seconds), check=False,
                   errors="replace", env={"PATH": f"{SYMTOOL.parent}:/usr/bin", "HOME": str(work)})
        if "no samples" not in done.stderr:
            break
    assert done.returncode == 0, done.stderr
    written = re.findall(r"(?:-o|>) ([\w.-]+\.\w+)", line)
    assert all((work / name).stat().st_size for name in written)
    assert written or done.stdout or done.stderr
