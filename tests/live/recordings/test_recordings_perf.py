"""Recordings that perf makes here, against perf's own reading of them."""
import collections
import functools
import gzip
import os
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

import harness
from recordings_support import (compile_busy, perf_record, perf_samples, perf_script, refusal,
                                report)
from subjects import SYSTEM_DEBUG_DIR, build_id_path


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PERF_BUILDID_DIR", raising=False)
    return tmp_path


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    return compile_busy(tmp_path_factory.mktemp("a (b) [c]") / "busy")


@pytest.fixture(scope="module")
def chains(tmp_path_factory, busy):
    return perf_record(tmp_path_factory.mktemp("chains"), "-g", busy, 100)


@functools.cache
def addresses_by_name(module):
    if module == "[kernel.kallsyms]":
        listing = Path("/proc/kallsyms").read_text()
    else:
        debug = build_id_path(SYSTEM_DEBUG_DIR, module)
        listing = "".join(harness.run("nm", *words, check=False).stdout
                          for words in ([module], ["-D", module], [debug]))
    found = collections.defaultdict(set)
    for address, name in re.findall(r"^(\w+) \w ([^\s@]+)", listing, re.M):
        found[name].add(int(address, 16))
    return found


def same_function(frame, symbol, module):
    """One function may have several names, and its copies have suffixes."""
    ours = {frame.get("function"), frame.get("raw")} - {None}
    if symbol == "[unknown]" or module == "[vdso]" or "plt" in symbol:
        return module != "[vdso]" or frame["module"] == module
    if ours & {symbol, symbol.split(".")[0]}:
        return True
    known = addresses_by_name(module)
    return any(known[name] & known[symbol.split("@")[0]] for name in ours)


def perf_names_the_next_function(frame, symbol, module):
    """perf looks a return address up as it is, so after a call that ends its function it gives the
    function that begins at that address."""
    return int(frame["address"], 16) in addresses_by_name(module)[symbol]


def assert_equals_perfs(data, stacks):
    theirs = perf_samples(data)
    assert len(stacks) == len(theirs) > 100
    stacks = sorted(stacks, key=lambda stack: (stack["time_ns"], stack["tid"]))
    theirs.sort(key=lambda sample: (sample[3], sample[2]))
    shorter = 0
    for stack, (thread, pid, tid, time, frames) in zip(stacks, theirs):
        assert [stack[key] for key in ("thread", "pid", "tid", "time_ns")] == \
            [thread, pid, tid, time]
        ours = [frame for frame in stack["frames"]
                if frame["kind"] != "gap" and "inlined" not in frame.get("flags", [])]
        for depth, (frame, named) in enumerate(zip(ours, frames)):
            assert same_function(frame, *named) or \
                (depth and perf_names_the_next_function(frame, *named)), (frame, named)
        shorter += len(ours) < len(frames)
        assert len(ours) >= len(frames) or harness.gaps(stack)
    assert shorter <= len(stacks) / 50


@pytest.mark.parametrize("options", [[], ["-g"], ["--call-graph", "dwarf"], ["-g", "-z"],
                                     ["--call-graph", "dwarf", "-z"], ["-g", "--buildid-mmap"]],
                         ids=" ".join)
def test_frames_equal_perfs(home, busy, options):
    data = perf_record(home, *options, busy, 100)
    stacks = report(data)
    assert_equals_perfs(data, stacks)
    names = {name for stack in stacks for name in harness.functions(stack)}
    assert "multiply" in names and names & {"msort_with_tmp", "clock_gettime"}
    assert {stack["host"] for stack in stacks} == {os.uname().nodename}
    assert len({stack["pid"] for stack in stacks}) == 2
    assert harness.share(stacks, lambda stack: any(harness.functions(stack, "kernel"))) > 0.01


def test_stack_copies_reach_their_roots_without_frame_pointers(home):
    program = compile_busy(home / "bare", "-fomit-frame-pointer")
    stacks = report(perf_record(home, "--call-graph", "dwarf", program, 100))
    working = [stack for stack in stacks if "descend" in harness.functions(stack)]
    assert len(working) > 0.8 * len(stacks)
    for stack in working:
        assert not harness.gaps(stack) and {"main", "run_thread"} & set(harness.functions(stack))
    assert any(stack["frames"][0].get("module") == "[vdso]" for stack in working)


def test_a_pipe_from_perf_ends_with_ctrl_c(home, busy):
    harness.need_root()
    harness.program("perf")
    output = home / "out.jsonl"
    pipeline = (f"trap : INT; perf record -q -e cpu-clock -F 997 -m 16 --call-graph dwarf,2048 "
                f"-o - '{busy}' 100000 | {harness.SYMTOOL} report - -f json > {output}")
    with harness.Target("sh", "-c", pipeline, ready=None) as shell:
        harness.wait_until(lambda: output.exists() and output.stat().st_size > 300000, "samples")
        os.killpg(shell.pid, signal.SIGINT)
        assert shell.process.wait(harness.PATIENCE) == 0
    stacks = harness.parse_stacks(output.read_text())
    assert harness.share(stacks, lambda stack: "descend" in harness.functions(stack)) > 0.5
    assert any(any(harness.functions(stack, "kernel")) for stack in stacks)


def test_a_file_gives_the_same_from_a_pipe_and_through_gzip(home, chains):
    packed = home / "perf.data.gz"
    packed.write_bytes(gzip.compress(chains.read_bytes()))
    with subprocess.Popen(["cat", chains], stdout=subprocess.PIPE) as cat:
        assert report("-", stdin=cat.stdout) == report(packed) == report(chains)


def test_perf_scripts_text_gives_the_same_samples(home, chains):
    text = home / "script.txt"
    text.write_text(perf_script(chains, "--header", "--ns", "-F", "+pid"))
    keys = "host", "pid", "tid", "thread", "time_ns", "weight_ns", "event"

    def essence(stack):
        return [stack[key] for key in keys] + [
            frame["function"].split(".")[0] for frame in stack["frames"]
            if frame.get("module", "").endswith("/busy")
            and "plt" not in frame.get("function", "plt")
            and "inlined" not in frame.get("flags", [])]

    assert list(map(essence, report(text))) == list(map(essence, report(chains)))


def test_several_events(home, busy):
    data = perf_record(home, "-e", "page-faults/period=1/,cpu-clock", "-g", busy, 50)
    counts = collections.Counter(stack["event"] for stack in report(data))
    assert counts == collections.Counter(perf_script(data, "-F", "event").replace(":", "").split())
    for options, events in (([], ["cpu-clock"]), (["--event", "page-faults*"], ["page-faults"]),
                            (["--event", "page-*", "--event", "cpu-clock"], ["page-", "cpu-"])):
        done = harness.symtool("report", data, "-f", "folded", *options)
        assert sum(int(line.split()[-1]) for line in done.stdout.splitlines()) == \
            sum(count for name, count in counts.items() if name.startswith(tuple(events)))
        assert ("--event picks another: page-faults" in done.stderr) == (not options)


def test_a_cut_file_gives_every_whole_sample(home, busy):
    # On one CPU, since another's mappings could come after the cut.
    cpu = min(os.sched_getaffinity(0))
    whole = perf_record(home, "-g", "taskset", "-c", cpu, busy, 100).read_bytes()
    position, size = struct.unpack_from("<QQ", whole, 40)
    start, end, sample_ends = position, position + size, []
    while position < end:
        kind, _, length = struct.unpack_from("<IHH", whole, position)
        position += length
        sample_ends += [position] * (kind == 9)
    cut = home / "cut.data"
    killed = whole[:48] + bytes(8) + whole[56:end]
    for part in whole[:sample_ends[60]], whole[:sample_ends[60] - 1], whole[:end + 20], killed:
        cut.write_bytes(part)
        done = harness.symtool("report", "-f", "json", cut)
        stacks = harness.parse_stacks(done.stdout)
        assert len(stacks) == sum(place <= len(part) for place in sample_ends)
        assert "cut short" in done.stderr
        assert any("multiply" in harness.functions(stack) for stack in stacks)
    cut.write_bytes(whole[:start - 50])
    assert "cut short" in refusal(cut)


def own_frames(stacks, program):
    frames = [frame for stack in stacks for frame in stack["frames"]
              if frame.get("module") == str(program)]
    assert frames
    return frames


def test_a_rebuilt_binary_is_named_from_the_cache_or_not_at_all(home):
    program = compile_busy(home / "app")
    data = perf_record(home, "-g", program, 50)
    before = report(data)
    compile_busy(program, "-DSEED=2", "-O0")
    assert report(data) == before
    shutil.rmtree(home / ".debug")
    done = harness.symtool("report", "-f", "json", data)
    frames = own_frames(harness.parse_stacks(done.stdout), program)
    assert {(frame.get("function"), frame["reason"]) for frame in frames} == \
        {(None, "build-id-mismatch")}
    assert re.search(f"warning: {program} .*another build", done.stderr)


def test_a_rebuilt_binary_with_no_recorded_build_id_gives_no_names(home):
    program = compile_busy(home / "app")
    data = perf_record(home, "-g", "--no-buildid", program, 50)
    assert any(frame.get("function") == "multiply" for frame in own_frames(report(data), program))
    shutil.copy(program, home / "copy")
    os.replace(home / "copy", program)
    done = harness.symtool("report", "-f", "json", data)
    assert not any("function" in frame
                   for frame in own_frames(harness.parse_stacks(done.stdout), program))
    assert "--sysroot /" in done.stderr
    assert any(frame.get("function") == "multiply"
               for frame in own_frames(report(data, "--sysroot", "/"), program))


def test_the_caches_list_names_the_kernel_without_proc(home, busy):
    data = perf_record(home, "-g", busy, 50)
    cached, = home.glob(".debug/*kernel.kallsyms*/*/kallsyms")
    cached.write_text(re.sub(r" vfs_read$", " cached_read", cached.read_text(), flags=re.M))
    assert "cached_read" in {name for stack in report(data) for name in harness.functions(stack)}
