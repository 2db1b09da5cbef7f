"""Node as it is deployed: a web server under load, a cluster, and a container."""
import collections
import contextlib
import itertools
import json
import signal

import pytest

import harness
import node_tools
import nodes
from harness import Target, share
from nodes import SOURCES, script_frames

SHOP = SOURCES / "express" / "shop.js"


@contextlib.contextmanager
def shop_under_load(version, *flags, **options):
    """V8's profiler goes by the clock. It would charge the server's write with the time for which
    the client, once woken, takes the server's CPU. A batch process takes none."""
    modules = {"NODE_PATH": str(node_tools.modules(SHOP.parent))}
    with Target(nodes.binary(version), *flags, SHOP, env=modules, **options) as server, \
            Target(harness.program("chrt"), "--batch", 0, nodes.binary(), SHOP,
                   server.ready.split()[1]):
        yield server


def test_express_under_load():
    with shop_under_load(None) as server:
        found = harness.record(server.pid, 1000, hz=1999,
                               keep=lambda stack: stack["tid"] == server.pid)
    assert share(found, nodes.is_whole) >= 0.98
    assert any("/node_modules/express/" in frame.get("file", "")
               for stack in harness.holding(found, "showItem") for frame in stack["frames"])


def short_name(name):
    return name.rpartition(".")[2] or "<anonymous>"


def v8_self_times(profile, start_ns, end_ns):
    """A builtin or native function counts for the JavaScript that called it."""
    frames = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    parents = {child: node["id"] for node in profile["nodes"] for child in node.get("children", ())}
    times = collections.Counter()
    for number, offset in zip(profile["samples"], itertools.accumulate(profile["timeDeltas"])):
        while not frames[number]["url"] and number in parents:
            number = parents[number]
        if frames[number]["url"] and start_ns <= 1000 * (profile["startTime"] + offset) <= end_ns:
            times[short_name(frames[number]["functionName"])] += 1
    return times


@pytest.mark.full
@pytest.mark.parametrize("version", nodes.VERSIONS)
def test_express_against_v8s_profiler(tmp_path, version):
    """V8's profiler counts the time that the thread waits for a CPU where it lost it, which is
    mostly in the write to the socket. So perf is the judge of that one function."""
    harness.need_root()
    output = tmp_path / "stacks.json"
    with shop_under_load(version, "--cpu-prof", "--cpu-prof-name=shop.cpuprofile",
                         "--cpu-prof-interval=250", cwd=tmp_path) as server:
        command = [harness.SYMTOOL, "record", "-p", str(server.pid), "-F", "2999", "-f", "json"]
        perf = [harness.program("perf"), "record", "-qgN", "-e", "cpu-clock", "-F", "2777",
                "-t", str(server.pid), "-o", tmp_path / "perf.data"]
        with output.open("w") as file, output.open("rb") as written, \
                harness.Background(perf) as judge, \
                harness.Background(command, stdout=file) as recorder:
            counts = []
            harness.wait_until(lambda: counts.append(written.read().count(b"\n")) or
                               sum(counts) > 12000, "enough samples")
            recorder.send_signal(signal.SIGINT)
            judge.send_signal(signal.SIGINT)
        server.send()
        server.process.wait()
    found = [stack for stack in harness.parse_stacks(output.read_text())
             if stack["tid"] == server.pid]
    assert share(found, nodes.is_whole) >= 0.98

    ours = collections.Counter()
    for stack in found:
        if not any("Heap::CollectGarbage" in (name or "") for name in harness.functions(stack)):
            ours.update(short_name(frame.get("function", "")) for frame in script_frames(stack)[:1])
    theirs = v8_self_times(json.loads((tmp_path / "shop.cpuprofile").read_text()),
                           found[0]["time_ns"], found[-1]["time_ns"])
    chains = harness.run("perf", "script", "-i", tmp_path / "perf.data", "-F", "ip,sym",
                         "--no-inline").stdout.strip().split("\n\n")
    writing = harness.holding(found, "do_writev")
    assert share(writing, lambda stack: "writevGeneric" in harness.functions(stack)) > 0.98
    assert abs(len(writing) / len(found) -
               sum("do_writev" in chain for chain in chains) / len(chains)) < 0.03
    del ours["writevGeneric"], theirs["writevGeneric"]
    shares = {name: (ours[name] / ours.total(), theirs[name] / theirs.total())
              for name, _ in ours.most_common(10) + theirs.most_common(10)}
    assert not {name: pair for name, pair in shares.items() if abs(pair[0] - pair[1]) >= 0.03}


def test_cluster_workers():
    with Target(nodes.binary(), SOURCES / "scenes.js", "cluster") as primary:
        workers = [int(word) for word in primary.ready.split()[1:]]
        found = {pid: harness.record(pid, 100, keep=lambda stack: stack["tid"] == stack["pid"])
                 for pid in workers}
    for name, stacks in zip(("north", "south"), found.values()):
        assert share(stacks, lambda stack: nodes.is_whole(stack) and
                     name in harness.functions(stack, "javascript")) > 0.8


def test_in_a_container(tmp_path):
    """The script and its map are at paths that mean nothing outside."""
    harness.need_root()
    (tmp_path / "app.js").write_text(
        'function spin(){for(require("fs").writeSync(1,"READY\\n");;)Math.random()}spin()\n'
        "//# sourceMappingURL=app.map\n")
    (tmp_path / "app.map").write_text(json.dumps({"version": 3, "sections": [
        {"offset": {"line": 0, "column": 0},
         "map": {"version": 3, "sources": ["app.ts"], "mappings": "AAMA"}}]}))
    inside = tmp_path / "inside"
    inside.mkdir()
    # The map must be older than the process, and the shell's child is a new one.
    script = 'mount -t tmpfs none "$1" && cp "$1"/../app.* "$1" && "$2" "$1/app.js"; exit'
    with Target("unshare", "-pfm", "--mount-proc", "sh", "-c", script, "sh", inside,
                nodes.binary()) as target:
        pid = harness.only_child(harness.only_child(target.pid))
        found = harness.record(pid, 100, keep=lambda stack: stack["tid"] == pid)
    assert not list(inside.iterdir())
    assert share(found, lambda stack: nodes.is_whole(stack) and [
        (frame["function"], frame["file"], frame["line"]) for frame in script_frames(stack)[:1]
    ] == [("spin", str(inside / "app.ts"), 7)]) > 0.8


def test_with_python_in_the_same_process(tmp_path):
    """Both runtimes' plans must fit in one."""
    addon = tmp_path / "python.node"
    harness.run("cc", "-shared", "-fPIC", SOURCES / "python.c", "-l:libpython3.11.so.1.0",
                "-o", addon)
    with Target(nodes.binary(), SOURCES / "scenes.js", "python", addon) as target:
        found = harness.record(target.pid, 100, keep=lambda stack: stack["tid"] == target.pid)
    assert share(found, lambda stack: nodes.is_whole(stack) and
                 "spin" in harness.functions(stack, "python") and
                 "python" in harness.functions(stack, "javascript") and
                 not any("late" in frame.get("flags", ()) for frame in stack["frames"]
                         if frame["language"] == "python")) > 0.8
