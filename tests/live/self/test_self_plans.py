"""Each plugin's capture plan covers what its walker reads. See tests/replay/coverage.c."""
import collections
from pathlib import Path

import pytest

import dotnets
import harness
import jvms
import nodes
import phps
import rubies
from harness import BUILD, WORKLOADS, Target, run
from python import pythons


def replay(plugin, target, *threads):
    """For each of the threads with these names, or the main one, the lines of each pass."""
    tids = [stack["tid"] for stack in harness.stacks("dump", "-p", target.pid, "--no-debug-info")
            if stack.get("thread") in threads and "tid" in stack] if threads else [target.pid]
    assert len(tids) == max(len(threads), 1)
    lines = run(BUILD / "tests/unit/self/plan-coverage", BUILD / plugin, target.pid, *tids).stdout
    found = collections.defaultdict(lambda: collections.defaultdict(list))
    for tid, name, kind, text in (line.split(" ", 3) for line in lines.splitlines()):
        found[tid][name, kind].append(text)
    return list(found.values())


def check(plugin, target, language, *threads, needs_plan=True, probes=False):
    for passes in (found := replay(plugin, target, *threads)):
        truth = passes["walk", "frame"]
        assert any(frame.startswith(f"{language}|") for frame in truth), truth
        assert not [frame for frame in truth if frame.startswith("gap|")]
        for name in "cold", "warm":
            assert passes[name, "frame"] == truth
            assert probes or "volatile" not in passes[name, "missed"]
        assert not needs_plan or passes["bare", "frame"] != truth
    return found


def cases(quick, everything):
    return [pytest.param(case, marks=[] if case == quick else [pytest.mark.full])
            for case in everything]


@pythons.builds("debian", where=pythons.plain)
def test_python(build):
    script = harness.ROOT / "tests/replay/python/parked.py"
    with pythons.start(build.executable(), script) as target:
        pythons.wait_until_parked(target)
        check("plugins/python.so", target, "python")


@pytest.mark.parametrize("version", cases(phps.DEBIAN, phps.VERSIONS))
def test_php(version):
    with phps.park(version, "plain", "3" if version < "8.1" else "fiber") as target:
        check("plugins/php.so", target, "php")


@pytest.mark.parametrize("build", cases("debian", ["debian", "3.2", "3.3", "3.4 --yjit", "4.0"]))
def test_ruby(build):
    with rubies.launch(build, "parked.rb") as target:
        passes, = check("plugins/ruby.so", target, "ruby", "every kind of frame, größer")
    assert int(passes["warm", "bytes"][0]) < 128 << 10  # a megabyte of VM stack is left out


@pytest.mark.parametrize("version", cases(None, [None, *nodes.VERSIONS]))
def test_node(version):
    script = nodes.SOURCES / "parked.js"
    with nodes.Parked(nodes.binary(version), "--allow-natives-syntax", script) as target:
        check("plugins/node.so", target, "javascript")


@pytest.mark.parametrize("version", cases(17, [17, 25]))
def test_jvm(version):
    with jvms.Jvm(version, "-Xbatch", "-XX:CompileCommand=dontinline,Parked$Door::pass",
                  "Parked") as target:
        check("plugins/jvm.so", target, "java", "deoptimised", needs_plan=False)


@pytest.mark.parametrize("version", cases("8", ["8", "10"]))
def test_dotnet(version):
    with dotnets.launch(dotnets.root("runtime", version) / "dotnet",
                        dotnets.build("Parked")) as target:
        target.send("parked")
        target.expect("END")
        check("plugins/dotnet.so", target, "dotnet", "parked", needs_plan=False)


def test_the_lua_example(tmp_path):
    run("cc", "-shared", "-fPIC", WORKLOADS / "lua" / "bridge.c", "-o", tmp_path / "bridge.so")
    with Target(harness.program("lua5.4"), "scenes.lua", "coroutines", "park",
                cwd=WORKLOADS / "lua", env={"LUA_CPATH": f"{tmp_path}/?.so"}) as target:
        call = Path(f"/proc/{target.pid}/syscall")
        harness.wait_until(lambda: call.read_text().split()[1:2] == ["0x0"], "the target to read")
        check("examples/lua.so", target, "lua", probes=True)  # it tries each register as a state


@pytest.mark.full
def test_go(tmp_path):
    (tmp_path / "paused.go").write_text("""package main
        // #include <stdio.h>
        // #include <unistd.h>
        // static void rest(void) { puts("READY"); fflush(stdout); for (;;) pause(); }
        import "C"
        import "runtime"
        func init() { runtime.LockOSThread() }
        func main() { C.rest() }""")
    run(harness.program("go"), "build", "paused.go", cwd=tmp_path,
        env={"GOCACHE": str(harness.CACHE / "go"), "CC": "gcc", "CGO_ENABLED": "1"})
    with Target(tmp_path / "paused") as target:
        check("plugins/go.so", target, "go")
