"""Generated code is named by its own process's perf map or jitdump, and by no other file."""
import os
import struct
import subprocess
from pathlib import Path

import pytest

from harness import (SYMTOOL, Target, functions, gaps, need_root, only_child, parse_stacks, program,
                     record, run, share, stacks, total, with_own_tmp)
from situations import SOURCES


def contained(script):
    """Runs a script as PID 1, with a /tmp of its own. Its first folder stays its current one."""
    need_root()
    return ["unshare", "-pfm", "--mount-proc", *with_own_tmp("sh", "-c", script)]


def leaf(target):
    pid = only_child(target.pid)
    return stacks("resolve", "-p", pid, input=target.ready.split()[1])[0]["frames"][0]


def test_the_map_is_found_inside_the_container(built, sampler):
    with Target(*contained("exec ./situations jit 'inner name'"), cwd=built) as target:
        found = record(only_child(target.pid), 50, sampler=sampler)
    assert share(found, lambda stack: "inner name" in functions(stack)) == 1


@pytest.mark.parametrize("trap", ["none", "stale", "foreign", "fifo", "symlink"])
def test_a_map_that_is_not_the_targets_is_not_used(built, tmp_path, trap):
    line = "0 7fffffffffff covers everything"
    (tmp_path / "host.map").write_text(line + "\n")
    write = f"echo {line} >/tmp/perf-1.map"
    set_up = {
        "none": write,
        "stale": f"{write}; touch -d '1 hour ago' /tmp/perf-1.map",
        "foreign": f"{write}; chown 65534 /tmp/perf-1.map",
        "fifo": "mkfifo /tmp/perf-1.map",
        "symlink": f"ln -s {tmp_path}/host.map /tmp/perf-1.map",
    }[trap]
    with Target(*contained(f"{set_up}; exec ./situations jit -"), cwd=built) as target:
        os.utime(tmp_path / "host.map")
        frame = leaf(target)
    if trap == "none":
        assert frame["function"] == "covers everything"
    else:
        assert "function" not in frame and frame["reason"] == "unknown-code"


def test_millions_of_lines_take_little_memory(tmp_path, full):
    rounds = 5000 if full else 1000
    with open(tmp_path / "big.map", "w") as file:
        for turn in range(rounds):
            file.write("".join(f"{0x10000 + 64 * i:x} 40 f{i}_{turn}\n" for i in range(1000)))
        file.write("10040 40 half a li")
    (tmp_path / "maps").write_text("10000-30000 rwxp 00000000 00:00 0\n")
    with subprocess.Popen([SYMTOOL, "resolve", "-f", "json", "--maps", tmp_path / "maps",
                           "--perf-map", tmp_path / "big.map"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as resolver:
        resolver.stdin.write("0x10041\n")
        resolver.stdin.flush()
        answer, = parse_stacks(resolver.stdout.readline())
        status = Path(f"/proc/{resolver.pid}/status").read_text()
    assert functions(answer) == [f"f1_{rounds - 1}"]
    assert int(status.split("VmHWM:")[1].split()[0]) < 20 * 1024


def record_node(tmp_path, flag):
    """Node's builtins lie in its own binary, and keep frame pointers instead of unwind data."""
    script = (f"exec {SYMTOOL} record -f json -F 499 -- {program('node')} {flag} "
              f"--interpreted-frames-native-stack --no-turbo-inlining {SOURCES}/hot.js")
    found = parse_stacks(run(*contained(script), cwd=tmp_path).stdout)
    hot = [stack for stack in found if functions(stack, "javascript")[:1] == ["hotLeaf"]]
    assert total(hot) > 100
    assert share(hot, lambda s: functions(s, "javascript")[1:2] == ["outerLoop"]) > 0.95
    assert share(hot, gaps) < 0.02
    return [frame for stack in hot for frame in stack["frames"]
            if frame.get("function") == "hotLeaf"]


def test_node_with_a_perf_map(tmp_path):
    frames = record_node(tmp_path, "--perf-basic-prof")
    assert {frame["file"] for frame in frames} == {str(SOURCES / "hot.js")}


def test_node_with_a_jitdump(tmp_path):
    """V8 writes its dump in large blocks, so the samples are resolved after it has exited."""
    script = f"exec {program('node')} --perf-prof --no-turbo-inlining {SOURCES}/hot.js"
    run(*contained(script), cwd=tmp_path)
    start, size = last_load(tmp_path / "jit-1.dump", b"*hotLeaf")
    (tmp_path / "maps").write_text(f"{start:x}-{start + size:x} rwxp 00000000 00:00 0\n")
    found = stacks("resolve", "--maps", tmp_path / "maps", "--perf-map", tmp_path / "jit-1.dump",
                   input="".join(f"{start + i:#x}\n" for i in range(size)))
    frames = [frame for stack in found for frame in stack["frames"]]
    assert {(frame["function"], frame["language"]) for frame in frames} == {
        ("hotLeaf", "javascript")}
    assert 3 in {frame.get("line") for frame in frames} <= {None, 2, 3, 4, 5}


def last_load(path, name):
    data, found = path.read_bytes(), None
    at = struct.unpack_from("<I", data, 8)[0]
    while at < len(data):
        kind, size = struct.unpack_from("<II", data, at)
        if kind == 0 and name in data[at + 56:data.index(0, at + 56)]:
            found = struct.unpack_from("<QQ", data, at + 32)
        at += size
    return found
