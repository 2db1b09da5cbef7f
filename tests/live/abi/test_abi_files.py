"""Files from version 1.0 open whole. These are never made again.

recording.symrec is a Python program in wall mode, which computes inside a span and sleeps around
it. recording.jsonl.xz is what 1.0 printed of it. dump.jsonl has every type of event."""
import lzma

import pytest

import harness
from exports.symrec_files import usage
from harness import functions, parse_stacks, run, stacks, symtool

FOLDER = harness.ROOT / "tests" / "abi" / "1.0"
RECORDING = FOLDER / "recording.symrec"


def holds(now, then):
    """Equal, but for fields that a later version has added."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_the_recording_gives_every_sample():
    expected = parse_stacks(lzma.decompress((FOLDER / "recording.jsonl.xz").read_bytes()).decode())
    done = symtool("report", RECORDING, "-f", "json")
    assert len(expected) == 180 and holds(parse_stacks(done.stdout), expected)
    assert "warning" not in done.stderr


@pytest.mark.parametrize("choice", [("--span", "job"), ("--trace", "ab12")])
def test_the_recording_keeps_its_span(choice):
    names = {name for stack in stacks("report", RECORDING, *choice)
             for name in functions(stack, "python")}
    assert "compute" in names and "rest" not in names


def test_the_recording_keeps_its_usage(tmp_path):
    symtool("report", RECORDING, "-o", tmp_path / "copy.symrec")
    assert usage((tmp_path / "copy.symrec").read_bytes()) == usage(RECORDING.read_bytes()) != []


def test_the_raw_dump_gives_every_sample(tmp_path):
    run("cc", "-nostdlib", "-static", "-Wl,--build-id=0x0123456789abcdef,-Ttext=0x401000",
        FOLDER / "app.s", "-o", tmp_path / "app")
    done = symtool("report", FOLDER / "dump.jsonl", "--sysroot", tmp_path, "-f", "json")
    called = [{"function": name, "module": "/app"} for name in ("parse", "serve", "_start")]
    assert holds(parse_stacks(done.stdout), [
        {"pid": 7, "tid": 8, "process": "app", "thread": "worker", "time_ns": 300, "count": 3,
         "weight_ns": 30000000, "event": "cycles", "state": "running", "frames": called},
        {"tid": 10, "thread": "timer",
         "frames": [{"kind": "kernel", "address": "0xffffffff81000010"}, *called]},
        {"pid": 9, "process": "child", "frames": called[1:]},
        {"pid": 9, "frames": [{"reason": "no-mapping"}, {"reason": "incomplete-chain"}]}])
    assert "2 samples were lost" in done.stderr
