"""The recording: what it holds, and what is left of it after harm."""
import gzip
import json
import random
import resource
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

import harness
import symrec_files as symrec
from symrec_files import SECOND, START


def read(path, *arguments):
    done = harness.symtool("report", path, "-f", "json", *arguments, check=False)
    assert done.returncode in (0, 1), done.stderr
    return harness.parse_stacks(done.stdout), done.stderr


def write(path, data):
    path.write_bytes(data)
    return path


def recorder(pid, output, *arguments):
    command = [harness.SYMTOOL, "record", "-p", pid, "-F", 499, "-o", output, *arguments]
    return harness.Background([str(word) for word in command], stderr=subprocess.PIPE, text=True)


def partial_file(process):
    line = next(line for line in process.stderr if "recording to " in line)
    return Path(line.split("recording to ")[1].split(",")[0])


def chunks_in(path):
    return symrec.chunks(path.read_bytes()) if path.exists() else []


@pytest.fixture(scope="module")
def long_recording(tmp_path_factory):
    """Its bytes, and the times of its samples. Names come and go, so chunks depend on others."""
    choose = random.Random(1)
    lines = [json.dumps({"pid": 1, "tid": i // 9000 + 1, "time_ns": i + 1, "frames": [
        {"function": name, "kind": "native"}
        for name in (f"f{i // 400 + choose.randrange(60)}", "main")]})
        for i in range(150_000)]
    path = tmp_path_factory.mktemp("long") / "long.symrec"
    harness.symtool("report", "-", "-o", path, input="\n".join(lines))
    assert len(chunks_in(path)) >= 5
    return path.read_bytes(), harness.symtool("report", path, "-f", "json").stdout.splitlines()


def test_a_recording_gives_back_every_field_without_the_program(tmp_path, busy):
    stacks = harness.record(busy.pid, 30, "--service", "shop", sampler="ptrace")
    assert {(stack["host"], stack["service"]) for stack in stacks} == {
        (socket.gethostname(), "shop")}
    path = tmp_path / "copy.symrec"
    harness.symtool("report", "-", "-o", path, input="\n".join(map(json.dumps, stacks)))
    again, messages = read(path, "--sysroot", tmp_path)
    assert again == stacks and "warning" not in messages
    assert read(write(tmp_path / "zipped", gzip.compress(path.read_bytes())))[0] == stacks
    joined, messages = read(write(tmp_path / "joined", path.read_bytes() * 2))
    assert joined == stacks * 2 and "warning" not in messages


def test_it_holds_the_time_of_day_and_each_seconds_cpu_and_memory(tmp_path, busy):
    def cpu_ns():
        return sum(int((task / "schedstat").read_text().split()[0])
                   for task in Path(f"/proc/{busy.pid}/task").iterdir())

    path, before = tmp_path / "a.symrec", cpu_ns()
    with recorder(busy.pid, path) as process:
        harness.wait_until(lambda: len(chunks_in(path)) >= 4, "four chunks")
        process.terminate()
    used, rows = cpu_ns() - before, symrec.usage(path.read_bytes())
    assert len(rows) >= 3 and all(64 << 20 < memory < 80 << 20 for _, _, memory in rows)
    assert all(interval > 0.85 * SECOND for interval, _, _ in rows[:-1])
    assert 0.3 * used < sum(cpu for _, cpu, _ in rows) <= used
    assert abs(chunks_in(path)[0].epoch_ns - (time.time_ns() - time.monotonic_ns())) < SECOND


def test_sigkill_keeps_the_old_output_and_all_but_two_seconds(tmp_path, busy):
    old = write(tmp_path / "a.symrec", b"precious")
    with recorder(busy.pid, old) as process:
        partial = partial_file(process)
        harness.wait_until(lambda: len(chunks_in(partial)) >= 3, "three chunks")
        time.sleep(0.9)  # the worst moment is just before the next chunk
        killed_ns = time.monotonic_ns()
        process.send_signal(signal.SIGKILL)
    stacks, messages = read(partial)
    assert killed_ns - max(stack["time_ns"] for stack in stacks) < 2 * SECOND
    assert "cut short" in messages and old.read_bytes() == b"precious"


def test_a_full_disk_keeps_whole_chunks_and_the_old_output(tmp_path, busy):
    old = write(tmp_path / "a.symrec", b"precious")
    with recorder(busy.pid, old) as process:
        partial = partial_file(process)
        whole = harness.wait_until(lambda: chunks_in(partial), "a chunk")
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (whole[-1].end + 50,) * 2)
        messages = process.communicate(timeout=harness.PATIENCE)[1]
    if "is kept in " in messages:
        Path(messages.split("is kept in ")[1].split(",")[0]).unlink()
    assert process.returncode == 1 and f"first samples are in {partial}" in messages
    assert harness.total(read(partial)[0]) >= sum(chunk.samples for chunk in whole) > 0
    assert old.read_bytes() == b"precious"


def test_damage_costs_only_the_chunks_that_it_touches(tmp_path, long_recording):
    data, lines = long_recording
    chunks = symrec.chunks(data)
    spans = [(len(START), 4096), (chunks[2].end - 1, 4096), (chunks[2].start + 9, 1),
             (chunks[1].start, chunks[1].end - chunks[1].start), (chunks[-1].end - 1, 1), (0, 1)]
    for start, length in spans:
        end = start + length
        path = write(tmp_path / "a", data[:start] + bytes(b ^ 0xff for b in data[start:end])
                     + data[end:])
        expected = [line for chunk in chunks if end <= chunk.start or chunk.end <= start
                    for line in lines[chunk.first_ns - 1:chunk.last_ns]]
        done = harness.symtool("report", path, "-f", "json")
        assert done.stdout.splitlines() == expected, (start, length)
        assert done.stderr.count("is damaged") == 1
        if 0 < start < chunks[-1].start:
            assert f"{len(lines) - len(expected)} samples are missing" in done.stderr


def test_a_cut_or_a_missing_chunk_is_reported(tmp_path, long_recording):
    data, lines = long_recording
    first, second, *_ = symrec.chunks(data)
    for end in first.end, first.end + 3, second.end - 1:
        done = harness.symtool("report", write(tmp_path / "a", data[:end]), "-f", "table")
        assert "cut short" in done.stderr and f" {first.samples} samples:" in done.stderr
    path = write(tmp_path / "a", data[:first.end] + data[second.end:])
    messages = harness.symtool("report", path, "-f", "table").stderr
    assert f"{second.samples} samples are missing" in messages
    assert f" {len(lines) - second.samples} samples:" in messages


def test_a_newer_version_is_refused_by_name_and_newer_records_are_skipped(tmp_path):
    body = symrec.chunk(symrec.record(99, b"a span") + symrec.one_stack(b"work")
                        + symrec.record(symrec.SAMPLE, symrec.numbers(5, 1, 1, 2, 0) + b"more"))
    stacks, messages = read(write(tmp_path / "a", START + body))
    assert [(harness.functions(stack), stack["count"]) for stack in stacks] == [
        (["work"], 1), (["work"], 2)]
    assert "warning" not in messages
    old = write(tmp_path / "old.html", b"precious")
    newer = write(tmp_path / "b", START[:8] + struct.pack("<I", 2) + body)
    done = harness.symtool("report", newer, "-o", old, check=False)
    assert done.returncode == 1 and "version 2" in done.stderr and done.stderr.count("\n") == 1
    assert old.read_bytes() == b"precious"


def test_flags_of_a_newer_symtool_are_ignored(tmp_path):
    body = symrec.record(symrec.STRING, symrec.numbers(1) + b"work\0")
    for number, flag in (1, 0), (2, 1):
        body += symrec.record(symrec.FRAME, symrec.numbers(number, 1, *[0] * 7, flag << 7, 0, 0, 0))
        body += symrec.record(symrec.STACK, symrec.numbers(number, 1, number))
        body += symrec.record(symrec.ORIGIN, symrec.numbers(number, 7, 7, flag << 16, 0, 0))
        body += symrec.record(symrec.SAMPLE, symrec.numbers(5, number, number, 1, 0))
    path = write(tmp_path / "a", START + symrec.chunk(body))
    picture = harness.symtool("report", path, "-f", "svg").stdout
    assert "2 samples (100.00%)" in picture and "shrank" not in picture


def test_a_cpu_percentage_that_cannot_be_costs_no_sample(tmp_path):
    line = b'{"cpu_percent": %s, "frames": [{"function": "work", "kind": "native"}]}\n'
    path = write(tmp_path / "a.jsonl", line % b"-1" + line % b"1e300" + line % b"98")
    harness.symtool("report", path, "-o", tmp_path / "a.symrec")
    stacks, _ = read(tmp_path / "a.symrec")
    assert [stack.get("cpu_percent") for stack in stacks] == [None, None, 98]


def test_seventeen_hosts_merge_onto_one_clock(tmp_path):
    noon, paths = 1_800_000_000 * SECOND, []
    for i in range(17):
        uptime = (i * 7 % 17 + 1) * 1000 * SECOND
        content = symrec.one_stack(b"work", b"web-%d" % i, uptime, i + 1)
        epoch = noon - i * 100 * SECOND - uptime  # some recorded before the first had booted
        paths.append(write(tmp_path / f"{i}", START + symrec.chunk(content, i + 1, epoch)))
    merged = tmp_path / "all.symrec"
    harness.symtool("report", *paths, "-o", merged)
    chunks = chunks_in(merged)
    assert min(chunk.first_ns + chunk.epoch_ns for chunk in chunks) == noon - 1600 * SECOND
    assert max(chunk.last_ns + chunk.epoch_ns for chunk in chunks) == noon + 1000
    assert {stack["host"]: stack["count"] for stack in read(merged)[0]} == {
        f"web-{i}": i + 1 for i in range(17)}
    assert len(symrec.usage(merged.read_bytes())) == 17
    harness.symtool("report", merged, "--host", "web-3", "-o", tmp_path / "one.symrec")
    assert len(symrec.usage((tmp_path / "one.symrec").read_bytes())) == 1


@pytest.mark.parametrize("name", ["json", "html", "svg", "table", "text", "folded", "pprof",
                                  "speedscope", "symrec"])
def test_bad_records_under_good_checksums_crash_no_format(tmp_path, name):
    choose, parts = random.Random(2), [START]
    for _ in range(3000):
        content = bytearray(symrec.one_stack(b"work"))
        for _ in range(choose.randrange(1, 4)):
            content[choose.randrange(len(content))] = choose.choice([0, 1, 2, 5, 0x7f, 0x80, 0xff])
        parts.append(symrec.chunk(bytes(content), epoch_ns=choose.getrandbits(64)))
    done = harness.symtool("report", write(tmp_path / "a", b"".join(parts)), "-f", name, "-o",
                           tmp_path / "out")
    assert "bad records" in done.stderr


def test_samples_name_their_container_and_pod(named_threads):
    harness.need_root()
    roots = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()
             if line.split()[2] == "cgroup2"]
    harness.need(roots, "needs cgroup v2")
    identifier, uid = random.randbytes(32).hex(), "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
    own = Path("/proc/self/cgroup").read_text().split("0::/")[1].strip()
    pod = Path(roots[0], own, f"kubepods-{identifier[:8]}-pod{uid.replace('-', '_')}.slice")
    container = pod / f"cri-containerd-{identifier}.scope"
    container.mkdir(parents=True)
    try:
        with harness.Target(named_threads) as target:
            (container / "cgroup.procs").write_text(str(target.pid))
            stacks = harness.record(target.pid, 5)
    finally:
        container.rmdir()
        pod.rmdir()
    assert {(stack["container"], stack["pod"]) for stack in stacks} == {(identifier, uid)}


@pytest.mark.full
@pytest.mark.parametrize("suffix", ["symrec", "jsonl"])
def test_names_and_the_summary_survive_emptying_the_tables(tmp_path, suffix):
    """Each round calls 60 new functions with long names, which soon fills the tables."""
    script = """if True:
        import time
        for number in range(350):
            names, scope = [f"f{number}_{'x' * 240}{i}" for i in range(60)], {"time": time}
            code = "".join(f"def {a}(end): {b}(end)\\n" for a, b in zip(names, names[1:]))
            code += f"def {names[-1]}(end):\\n while time.thread_time() < end: sum(range(999))"
            exec(compile(code, f"{number}.py", "exec"), scope)
            scope[names[0]](time.thread_time() + 0.006)"""
    path = tmp_path / f"a.{suffix}"
    done = harness.symtool("record", "-F", 199, "-o", path, "--", harness.DEBIAN_PYTHON, "-c",
                           script)
    stacks, messages = read(path)
    assert f" {harness.total(stacks)} samples:" in done.stderr and "warning" not in messages
    named = [(frame["function"].split("_")[0], frame["file"]) for stack in stacks
             for frame in stack["frames"] if "_xxx" in frame.get("function", "")]
    assert len(set(named)) > 200 and all(file == f"{name[1:]}.py" for name, file in named)
    if suffix == "symrec":
        data = path.read_bytes()
        assert len({data[chunk.start + 16:chunk.start + 24] for chunk in chunks_in(path)}) > 1
