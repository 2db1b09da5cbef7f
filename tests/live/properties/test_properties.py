"""Seeded random cases: formats round-trip, and table look-ups equal a linear search."""
import json
import random
import struct
from collections import Counter

import pytest

import harness

LETTERS = "abcXYZ019_.:<>,()& /\\\"'é☃𝄞"
KINDS = {"c": "native", "python": "interpreted", "java": "jit", "dotnet": "jit", "kernel": "kernel"}


@pytest.fixture(params=range(3))
def chance(request):
    return random.Random(request.param)


def text(chance):
    return "f" + "".join(chance.choices(LETTERS, k=chance.randrange(24))) + "x"


def number(chance, bits):
    """Of any width, so that each length of a variable-length number occurs."""
    return 1 + chance.getrandbits(chance.randrange(1, bits))


def some(chance, **fields):
    return {key: value for key, value in fields.items() if chance.random() < 0.7}


def random_stacks(chance):
    frames = [{"function": text(chance), "language": language, "kind": KINDS[language],
               **some(chance, module=text(chance), address=hex(number(chance, 64)),
                      raw="_" + text(chance), flags=["late"]),
               **chance.choice([{}, {"file": text(chance), "line": number(chance, 31)}])}
              for language in chance.choices(list(KINDS), k=60)]
    frames.append({"kind": "gap", "reason": "bad-frame"})
    names = [text(chance) for _ in range(4)]
    return [{"pid": number(chance, 22), "tid": number(chance, 22), "process": chance.choice(names),
             "time_ns": number(chance, 62), "count": number(chance, 30),
             "weight_ns": number(chance, 40),
             **some(chance, thread=chance.choice(names), host=chance.choice(names), gil=True),
             "frames": chance.choices(frames, k=chance.randrange(1, 40))} for _ in range(200)]


def lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def through(tmp_path, stacks, name):
    harness.symtool("report", "-", "-o", tmp_path / name, input=lines(stacks))
    found = harness.stacks("report", tmp_path / name)
    for frame in (frame for stack in found for frame in stack["frames"]):
        frame.pop("color", None)
    return found


def totals(stacks, describe):
    counts = Counter()
    for stack in stacks:
        counts[describe(stack)] += stack["count"]
    return counts


@pytest.mark.parametrize("name", ["a.symrec", "a.jsonl"])
def test_a_recording_keeps_every_field(tmp_path, chance, name):
    stacks = random_stacks(chance)
    assert through(tmp_path, stacks, name) == stacks


def named(stack):
    return [frame for frame in stack["frames"] if "function" in frame and frame["kind"] != "gap"
            and not frame["function"].startswith("[gap")]


def test_pprof_keeps_totals_lines_and_labels(tmp_path, chance):
    def describe(stack):
        return (stack["process"], stack.get("thread"), stack["pid"], stack["tid"],
                *((frame["function"], frame.get("file"), frame.get("line"))
                  for frame in named(stack)))

    stacks = random_stacks(chance)
    assert totals(through(tmp_path, stacks, "a.pb.gz"), describe) == totals(stacks, describe)


def test_folded_stacks_keep_totals_and_languages(tmp_path, chance):
    def describe(stack):
        return (stack["process"], *((frame.get("function"), frame["kind"])
                                    for frame in stack["frames"]))

    # Folded stacks give counts only if all samples weigh the same, and qualify names that collide.
    stacks = [{**stack, "weight_ns": stack["count"]} for stack in random_stacks(chance)]
    frames = {id(frame): frame for stack in stacks for frame in named(stack)}
    for index, frame in enumerate(frames.values()):
        frame["function"] += f"{index}x"
    assert totals(through(tmp_path, stacks, "a.folded"), describe) == totals(stacks, describe)


def test_a_jitdump_gives_the_last_load_before_each_sample(tmp_path, chance):
    loads = [(0x1000 + chance.randrange(4000), chance.choice([8, 60, 900]), time)
             for time in range(1, 1000)]
    dump = struct.pack("<6IQQ", 0x4a695444, 1, 40, 62, 0, 1, 0, 0)
    for start, size, time in loads:
        body = struct.pack("<5Q8s", 1, start, start, size, time, b"f%d" % time)
        dump += struct.pack("<IIQ", 0, 16 + len(body), time) + body
    (tmp_path / "jit.dump").write_bytes(dump)
    samples = [(0xff0 + chance.randrange(5000), time) for time in range(1, 1100)]
    events = [{"format": "libsym-raw", "version": 1, "arch": "x86_64"},
              *({"type": "sample", "pid": 1, "time_ns": time, "chain": [address]}
                for address, time in samples)]
    found = harness.stacks("resolve", "--perf-map", tmp_path / "jit.dump", input=lines(events))
    assert [stack["frames"][0].get("function") for stack in found] == \
        [next((f"f{loaded}" for start, size, loaded in reversed(loads)
               if loaded <= time and start <= address < start + size), None)
         for address, time in samples]


def test_a_symbol_table_gives_the_innermost_function(tmp_path, chance):
    symbols, end = [], 0
    for _ in range(150):
        start, size = end + chance.choice([0, 0, 3, 300]), chance.choice([1, 7, 32, 33, 200])
        end = start + size
        while size > 0:
            symbols.append((start, size))
            start, size = start + 2, size // 2 - 3 if chance.random() < 0.5 else 0
    (tmp_path / "a.s").write_text(f".text\n.Lbase: .fill {end + 64}\n" + "".join(
        f".set f{start}, .Lbase + {start}\n.type f{start}, %function\n.size f{start}, {size}\n"
        for start, size in chance.sample(symbols, len(symbols))))
    harness.run("gcc", "-shared", "-nostdlib", "-Wl,-Ttext=0x10000", tmp_path / "a.s",
                "-o", tmp_path / "a.so")
    found = harness.stacks("resolve", "-e", tmp_path / "a.so",
                           input="".join(f"{0x10000 + at:#x}\n" for at in range(end + 64)))
    assert [stack["frames"][0].get("function") for stack in found] == \
        [next((f"f{start}" for start, size in reversed(symbols) if start <= at < start + size),
              None) for at in range(end + 64)]
