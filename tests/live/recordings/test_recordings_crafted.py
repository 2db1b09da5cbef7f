"""perf.data written by hand, for what perf can't be made to do on demand."""
import os
import pty
import re
import struct
import subprocess

import pytest

import harness
from recordings_support import PerfPipe, refusal, report

TEXT = 0xffffffff81000000
MODULE = 0xffffffffc0100000


def modules(stack):
    *frames, gap = stack["frames"]
    assert gap["reason"] == "incomplete-chain"
    return [frame.get("module") for frame in frames]


def test_records_wait_a_round_for_earlier_ones(tmp_path):
    pipe = PerfPipe()
    pipe.map(7, 0x1000, 0x1000, "/absent/old", time=10)
    pipe.sample(7, 40, [0x1100])
    pipe.end_round()
    pipe.sample(7, 20, [0x1100])
    pipe.map(7, 0x1000, 0x1000, "/absent/new", time=30)
    pipe.end_round()
    assert [(stack["time_ns"], modules(stack)) for stack in report(pipe.save(tmp_path))] == \
        [(20, ["/absent/old"]), (40, ["/absent/new"])]


def test_forks_and_execs(tmp_path):
    pipe = PerfPipe()
    for pid, name in (1, "parent"), (2, "older"):
        pipe.name(pid, name)
        pipe.map(pid, 0x1000, 0x1000, f"/absent/{name}")
    pipe.fork(1, 2, time=0)
    pipe.fork(1, 3, time=5)
    pipe.sample(2, 10, [0x1100])
    pipe.sample(3, 11, [0x1100])
    pipe.name(3, "fresh", time=12, execs=True)
    pipe.sample(3, 13, [0x1100])
    assert [(stack["process"], *modules(stack)) for stack in report(pipe.save(tmp_path))] == \
        [("older", "/absent/older"), ("parent", "/absent/parent"), ("fresh", None)]


def test_losses_that_perf_counts_again_count_once(tmp_path):
    pipe = PerfPipe()
    pipe.sample(1, 10, [0x1100])
    pipe.event(2, 0, struct.pack("<QQ", 0, 3), time=11)
    pipe.event(13, 0, struct.pack("<Q", 3), time=0)
    assert "3 samples were lost" in harness.symtool("report", pipe.save(tmp_path)).stderr


def test_a_chain_at_the_kernels_limit_ends_in_a_gap(tmp_path):
    pipe = PerfPipe()
    pipe.sample(1, 10, [0x1100] * 126)
    pipe.sample(1, 11, [0x1100] * 127)
    assert list(map(harness.gaps, report(pipe.save(tmp_path)))) == [
        ["incomplete-chain"], ["too-deep"]]


def test_calls_from_the_branch_records(tmp_path):
    pipe = PerfPipe(fields=1 << 11, branches=1 << 11)
    pipe.sample(1, 10, [0x1100], tail=struct.pack("<7Q", 2, 0x2000, 0x1000, 0, 0x3000, 0x1f00, 0))
    stack, = report(pipe.save(tmp_path))
    assert [frame.get("address") for frame in stack["frames"]] == [
        "0x1100", "0x2001", "0x3001", None]
    assert harness.gaps(stack) == ["incomplete-chain"]


def test_a_32_bit_stack_copy_is_not_unwound_as_64_bit(tmp_path):
    pipe = PerfPipe(fields=3 << 12, registers=3 << 7)
    pipe.sample(1, 10, kernel=[TEXT], tail=struct.pack("<6Q", 1, 0xff00, 0x8048000, 8, 0, 8))
    done = harness.symtool("report", "-f", "json", pipe.save(tmp_path))
    stack, = harness.parse_stacks(done.stdout)
    assert [frame.get("address") for frame in stack["frames"]] == [hex(TEXT), "0x8048000", None]
    assert harness.gaps(stack) and "not unwound" in done.stderr


def test_an_arm64_stack_copy_is_unwound(tmp_path):
    source, program = tmp_path / "a.c", tmp_path / "a"
    source.write_text("void leaf(void) {} void middle(void) { leaf(); } "
                      "void _start(void) { middle(); }")
    harness.run(harness.program("aarch64-linux-gnu-gcc"), "-nostdlib", "-static", source,
                "-o", program)
    at = {name: int(address, 16)
          for address, name in re.findall(r"(\w+) T (\w+)", harness.run("nm", program).stdout)}
    registers = [0] * 29 + [0x7000, at["middle"] + 12, 0x7000, at["leaf"]]
    pipe = PerfPipe(fields=3 << 12, registers=2**33 - 1, arch="aarch64")
    pipe.map(1, 0x400000, 0x1000, program)
    pipe.sample(1, 10, tail=struct.pack("<38Q", 2, *registers, 16, 0x7010, at["_start"] + 12, 16))
    stack, = report(pipe.save(tmp_path), "--sysroot", "/")
    assert harness.functions(stack) == ["leaf", "middle", "_start"]


def kallsyms(path, text=TEXT, module=MODULE):
    rows = [(text, "T _text"), (text + 0x100, "T first"), (text + 0x200, "T second"),
            (text + 0x9000, "T _etext"), (module, "t inside\t[snd_pcm]"),
            (module + 0x1800, "t later\t[snd_pcm]")]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{address:x} {rest}\n" for address, rest in rows))
    return path


@pytest.fixture
def kernel_recording(tmp_path):
    pipe = PerfPipe()
    pipe.kernel_build_id("ab" * 20)
    pipe.map(-1, TEXT, 0x9000, "[kernel.kallsyms]_text", offset=TEXT)
    pipe.map(-1, MODULE, 0x2000, "/lib/modules/x/snd-pcm.ko.xz")
    pipe.event(17, 0, struct.pack("<QIHH16s", MODULE + 0x8000, 64, 1, 0, b"bpf_prog_1_x"), time=5)
    pipe.sample(0, 10, kernel=[MODULE + 0x8000, MODULE + 0x1010, TEXT + 0x200, TEXT + 0x201])
    return pipe.save(tmp_path)


@pytest.mark.parametrize("source", ["option", "cache"])
@pytest.mark.parametrize("layout, expected", [
    ({}, ["inside", "first", "second"]),
    ({"text": TEXT - 0x100}, [None, None, None]),
    ({"module": MODULE - 0x1000}, [None, "first", "second"]),
    ({"module": MODULE + 0x1000}, [None, "first", "second"]),
], ids=["same boot", "another boot", "module below", "module above"])
def test_kernel_names_need_the_same_layout(tmp_path, kernel_recording, source, layout, expected):
    listed = kallsyms(tmp_path / "cache" / ".build-id" / "ab" / ("ab" * 19) / "kallsyms", **layout)
    options = ["--kallsyms", listed] if source == "option" else []
    done = harness.symtool("report", "-f", "json", kernel_recording, *options,
                           env={"PERF_BUILDID_DIR": str(tmp_path / source)})
    stack, = harness.parse_stacks(done.stdout)
    assert harness.functions(stack) == ["bpf_prog_1_x", *expected]
    assert stack["process"] == "swapper"
    assert ("does not have _text" in done.stderr) == (source == "option" and "text" in layout)


def test_the_running_kernel_does_not_name_another_builds_addresses(kernel_recording):
    assert harness.functions(*report(kernel_recording))[1:] == [None] * 3


def test_damage_keeps_what_came_before(tmp_path):
    pipe = PerfPipe()
    pipe.sample(1, 10, [0x1100])
    pipe.record(9, 2, struct.pack("<QiiQQ", 0, 1, 1, 11, 2**61))
    pipe.record(200, 0, bytes(8))
    pipe.sample(1, 12, [0x1100])
    pipe.bytes += bytes(64)
    done = harness.symtool("report", "-f", "json", pipe.save(tmp_path))
    assert [stack["time_ns"] for stack in harness.parse_stacks(done.stdout)] == [10, 12]
    assert "is damaged" in done.stderr and "skipped 1 damaged record" in done.stderr


def test_recordings_that_cannot_be_used(tmp_path):
    assert "no samples" in refusal(PerfPipe().save(tmp_path))
    assert "big-endian" in refusal("-", input="2ELIFREP" + "\0" * 100)
    assert "cut short" in refusal("-", input="PERFILE2")


def test_a_long_job_shows_progress_on_a_terminal():
    pipe, more = PerfPipe(), PerfPipe()
    more.bytes.clear()
    for _ in range(300):
        more.sample(1, 0, [0x1100])
    terminal, its_end = pty.openpty()
    os.set_blocking(terminal, False)
    shown = bytearray()
    with subprocess.Popen([harness.SYMTOOL, "report", "-"], stdin=subprocess.PIPE, bufsize=0,
                          stdout=subprocess.DEVNULL, stderr=its_end) as tool:
        tool.stdin.write(pipe.bytes)

        def feed():
            tool.stdin.write(more.bytes)
            try:
                shown.extend(os.read(terminal, 4096))
            except BlockingIOError:
                pass
            return re.search(rb"reading standard input: \d+ samples", shown)

        harness.wait_until(feed, "progress")
    os.close(terminal)
    os.close(its_end)
    assert tool.returncode == 0
