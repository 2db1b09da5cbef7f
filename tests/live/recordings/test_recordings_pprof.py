"""pprof profiles: Go's own, and ones that hold only addresses."""
import gzip
import json
import re

import pytest

import harness
from recordings_support import compile_busy, refusal, report


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields):
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int)
                    else varint(number << 3 | 2) + varint(len(value)) + value
                    for number, value in fields)


def bare_profile(program, build_id):
    """Five samples in `multiply`, with the program loaded at 0x555000."""
    address = int(re.search(r"(\w+) t multiply", harness.run("nm", program).stdout)[1], 16)
    strings = ["", "samples", "count", str(program), build_id, "thread", "worker"]
    return message(
        (1, message((1, 1), (2, 2))),
        (2, message((1, varint(1)), (2, varint(5)), (3, message((1, 5), (2, 6))))),
        (3, message((1, 1), (2, 0x556000), (3, 0x558000), (4, 0x1000), (5, 3), (6, 4))),
        (4, message((1, 1), (2, 1), (3, 0x555000 + address))),
        *((6, string.encode()) for string in strings))


def test_addresses_are_named_from_the_right_build_only(tmp_path):
    program = compile_busy(tmp_path / "app", "-Wl,--build-id=0x" + "12" * 20)
    path = tmp_path / "profile"
    for build_id, expected in (("12" * 20, {"function": "multiply", "flags": None}),
                               ("", {"function": "multiply", "flags": ["guessed"]}),
                               ("34" * 20, {"function": None, "reason": "build-id-mismatch"})):
        path.write_bytes(bare_profile(program, build_id))
        stack, = report(path)
        assert (stack["count"], stack["process"], stack["thread"]) == (5, "app", "worker")
        assert {key: stack["frames"][0].get(key) for key in expected} == expected
    path.write_bytes(bare_profile(program, "")[:-3])
    assert "cut short" in refusal(path)


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    source = harness.WORKLOADS / "recordings" / "profiled.go"
    harness.run(harness.program("go"), "run", source, folder)
    return folder


def own_counts_by_go(path, index):
    text = harness.run("go", "tool", "pprof", "-raw", "-symbolize=none", path).stdout
    leaves = dict(re.findall(r"^ +(\d+): 0x\w+ M=\d+ (\S+)", text, re.M))
    counts = {}
    for values, first in re.findall(r"^((?: +\d+)+): (\d+) ", text, re.M):
        if count := int(values.split()[index]):
            counts[leaves[first]] = counts.get(leaves[first], 0) + count
    return counts


@pytest.mark.parametrize("name, options, index", [("cpu", [], 0),
                                                  ("heap", ["--event", "alloc_space"], 1)])
def test_gos_own_profiles(go_profiles, name, options, index):
    path = go_profiles / name
    stacks, counts = report(path, *options), {}
    for stack in stacks:
        leaf = stack["frames"][0]["function"]
        counts[leaf] = counts.get(leaf, 0) + stack["count"]
    assert counts == own_counts_by_go(path, index)
    assert any("main.main" in harness.functions(stack, "go") for stack in stacks)
    plain = go_profiles / "plain"
    plain.write_bytes(gzip.decompress(path.read_bytes()))
    assert report(plain, *options) == stacks


@pytest.mark.parametrize("types, default, shown", [
    (["inuse_objects", "alloc_space", "inuse_space"], "inuse_objects", {"a": 2, "b": 1}),
    (["inuse_objects", "alloc_space", "inuse_space"], "", {"a": 30, "b": 10}),
    (["samples", "alloc_space", "inuse_space"], "alloc_space", {"a": 100, "b": 900}),
    (["samples", "alloc_space", "inuse_space"], "samples", {"a": 2, "b": 1})])
def test_a_view_shows_the_sample_type_that_pprof_does(tmp_path, types, default, shown):
    strings = ["", *types, "count", "a", "b"]
    path = tmp_path / "profile"
    path.write_bytes(message(
        *((1, message((1, i), (2, 4))) for i in (1, 2, 3)),
        (2, message((1, varint(1)), (2, b"".join(map(varint, (2, 100, 30)))))),
        (2, message((1, varint(2)), (2, b"".join(map(varint, (1, 900, 10)))))),
        *((4, message((1, i), (4, message((1, i))))) for i in (1, 2)),
        *((5, message((1, i), (2, 4 + i))) for i in (1, 2)),
        *((6, string.encode()) for string in strings), (14, strings.index(default))))
    top = harness.run(harness.program("go"), "tool", "pprof", "-top", path).stdout
    assert {name: int(own) for own, name in re.findall(r"^ *(\d+) .* (\w)$", top, re.M)} == shown
    assert harness.symtool("report", path, "-f", "folded").stdout == "".join(
        f"[unknown];{name} {value}\n" for name, value in shown.items())


@pytest.mark.parametrize("label, first", [(None, "app"), ("/bin/launcher", "launcher")])
def test_the_program_is_the_first_mapping_and_pprof_names_what_has_no_name(tmp_path, label, first):
    program = compile_busy(tmp_path / "app", "-no-pie")
    address = re.search(r"(\w+) t multiply", harness.run("nm", program).stdout)[1]
    frames = [{"function": "memset", "module": "/lib/libc.so.6", "address": "0x10"},
              {"module": str(program), "address": f"0x{address}"},
              {"function": "caller", "module": str(program), "address": f"0x{address}"}]
    source, path = tmp_path / "a.jsonl", tmp_path / "a.pb.gz"
    source.write_text(json.dumps({"executable": label, "frames": [
        {**frame, "kind": "native"} for frame in frames]}) + "\n")
    harness.symtool("report", source, "-o", path)
    pprof = harness.program("go"), "tool", "pprof"
    raw = harness.run(*pprof, "-raw", "-symbolize=none", path).stdout
    named = {id for id in re.findall(r"^(\d+): 0x.*\[FN\]", raw, re.M)}
    assert [id in named for id in re.findall(r" M=(\d+)", raw)] == [True, False, True]
    traces = harness.run(*pprof, "-traces", "-symbolize=local", path).stdout
    assert f"File: {first}\n" in traces
    assert re.findall(r"memset|multiply|caller", traces) == ["memset", "multiply", "caller"]
