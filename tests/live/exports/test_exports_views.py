"""Every format against totals that are counted here, and against the tools that read them."""
import json
import re
from collections import Counter

import pytest

import harness
import node_tools
import symrec_files as symrec

FORMATS = ["json", "symrec", "folded", "table", "text", "svg", "pprof", "speedscope"]
VALIDATE = """
const Ajv = require('ajv'), fs = require('fs');
const check = new Ajv().compile(require('speedscope/dist/release/file-format-schema.json'));
console.log(check(JSON.parse(fs.readFileSync(process.argv[1], 'utf8'))));
"""


def native(name, **more):
    return {"function": name, "language": "c", "kind": "native", "module": "/opt/app",
            "build_id": "abc123", "file": "app.c", "line": 7, "address": "0x1000", **more}


def python(name):
    return {"function": name, "language": "python", "kind": "interpreted", "file": "app.py"}


SHAPES = [
    [native("leaf", flags=["inlined"], line=3), native("walk"), native("walk"), native("main")],
    [python("fill"), native("eval", flags=["internal"]), python("<module>"), native("main")],
    [{"module": "/lib/libz.so", "address": "0x20", "kind": "native"}, native("walk"),
     {"kind": "gap", "reason": "too-deep"}],
]
STACKS = [{"host": f"web-{i % 17}", "service": f"s{i % 2}", "container": f"c{i % 5}" * 32,
           "process": f"p{i % 4}", "thread": f"t{i % 7}", "pid": 100 + i % 4, "tid": 200 + i % 7,
           "time_ns": (i + 1) * 10**9, "count": i % 6 + 1, "weight_ns": (i % 6 + 1) * 10**7,
           "frames": SHAPES[i % 3]} for i in range(170)]
FILTERS = [
    ([], lambda stack: True),
    (["--host", "web-3"], lambda stack: stack["host"] == "web-3"),
    (["--service", "s1"], lambda stack: stack["service"] == "s1"),
    (["--container", "c2c2"], lambda stack: stack["container"].startswith("c2")),
    (["--process", "p1"], lambda stack: stack["process"] == "p1"),
    (["--thread", "t5"], lambda stack: stack["thread"] == "t5"),
    (["--from", "10", "--to", "20"], lambda stack: 11e9 <= stack["time_ns"] < 21e9),
]


def save(folder, stacks):
    path = folder / "in.symrec"
    harness.symtool("report", "-", "-o", path, input="\n".join(map(json.dumps, stacks)))
    return path


def export(source, name, *arguments):
    path = source.with_name(f"out.{name}")
    harness.symtool("report", source, "-f", name, "-o", path, *arguments)
    return path


def pprof(path, *arguments):
    return harness.run(harness.program("go"), "tool", "pprof", *arguments, path).stdout


def pprof_top(path):
    text = pprof(path, "-top", "-sample_index=samples", "-nodefraction=0", "-nodecount=0")
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+%  (.*?)(?: \((?:partial-)?inline\))?$",
                      text, re.MULTILINE)
    return {name: (int(own), int(total)) for own, total, name in rows}


def table(path):
    rows = re.findall(r"^ *\S+% +(\d+) +\S+% +(\d+)  \S+ +(.*?)(?:  \(.*\))?$", path.read_text(),
                      re.MULTILINE)
    return {name: (int(own), int(total)) for own, total, name in rows}


def count_functions(weighted_stacks):
    own, total = Counter(), Counter()
    for names, count in weighted_stacks:
        own[names[0]] += count
        total.update(dict.fromkeys(names, count))
    return {name: (own[name], total[name]) for name in total}


def speedscope(path):
    document = json.loads(path.read_text())
    names = [frame["name"] for frame in document["shared"]["frames"]]
    assert all(profile["endValue"] == sum(profile["weights"]) for profile in document["profiles"])
    return count_functions(
        ([names[i] for i in reversed(stack)], weight) for profile in document["profiles"]
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True))


def is_valid_speedscope(path):
    return json.loads(harness.run(*node_tools.node("-e", VALIDATE, path)).stdout)


def total_of(path, name):
    if name in ("json", "symrec"):
        return harness.total(harness.stacks("report", path))
    if name in ("table", "pprof", "speedscope"):
        rows = {"table": table, "pprof": pprof_top, "speedscope": speedscope}[name](path)
        return sum(own for own, _ in rows.values())
    pattern = {"folded": r" (\d+)$", "text": r"^(\d+) samples? ", "svg": r"<title>all\D*(\d+)"}
    return sum(map(int, re.findall(pattern[name], path.read_text(), re.MULTILINE)))


@pytest.mark.parametrize("name", FORMATS)
def test_totals_agree_under_every_filter(tmp_path, name):
    source = save(tmp_path, STACKS)
    for arguments, wanted in FILTERS:
        expected = harness.total(list(filter(wanted, STACKS)))
        assert total_of(export(source, name, *arguments), name) == expected, arguments


def test_functions_agree_and_recursion_counts_once(tmp_path):
    shown = [["leaf", "walk", "walk", "main"], ["fill", "<module>", "main"],
             ["[libz.so]", "walk", "[gap: too-deep]"]]
    expected = count_functions((shown[i % 3], stack["count"]) for i, stack in enumerate(STACKS))
    source = save(tmp_path, STACKS)
    assert table(export(source, "table")) == expected
    assert pprof_top(export(source, "pprof")) == expected
    assert speedscope(export(source, "speedscope")) == expected
    assert "eval" in pprof_top(export(source, "pprof", "--show-internal"))


def test_a_real_recording_is_the_same_in_pprof_and_speedscope(tmp_path):
    with harness.Target(harness.DEBIAN_PYTHON, harness.WORKLOADS / "demo.py", ready=None) as target:
        found = harness.record(target.pid, 200)
    # A table labels marked frames, and Python's namesakes of C functions, in its own way.
    in_python = {name for stack in found for name in harness.functions(stack, "python")}
    source = save(tmp_path, [stack for stack in found if not any(
        {"late", "guessed", "approximate", "ambiguous"} & {*frame.get("flags", ())}
        or (frame.get("language") != "python" and frame.get("function", "") in in_python)
        for frame in stack["frames"])])
    ours, theirs = table(export(source, "table")), pprof_top(export(source, "pprof"))
    path = export(source, "speedscope")
    assert theirs == speedscope(path) and theirs.keys() == ours.keys()
    assert all(theirs[name] == ours[name] for name in list(ours)[:3])
    assert is_valid_speedscope(path)
    path.write_text(path.read_text().replace('"unit":"none"', '"unit":"furlongs"'))
    assert not is_valid_speedscope(path)


def test_pprof_holds_mappings_lines_inlining_and_labels(tmp_path):
    raw = pprof(export(save(tmp_path, STACKS[:1]), "pprof"), "-raw")
    assert re.search(r"0x1000 M=1 leaf app.c:3\b.*\n +walk app.c:7", raw)
    assert "/opt/app abc123" in raw and "samples/count cpu/nanoseconds" in raw
    for label in "host", "service", "container", "process", "thread", "pid", "tid":
        assert f"{label}:[{STACKS[0][label]}]" in raw


def test_waiting_is_weighed_by_time_and_labelled(tmp_path):
    source = save(tmp_path, [
        {"process": "p", "state": state, "count": count, "weight_ns": milliseconds * 10**6,
         "frames": [native("work")]}
        for state, count, milliseconds in [("running", 10, 100), ("lock", 1, 300)]])
    assert export(source, "folded").read_text() == (
        "p;[lock];work 300000\np;[running];work 100000\n")
    assert re.findall(r"^\[(\w+)\] (\S+) s\n.*\n *(\S+)%", export(source, "table").read_text(),
                      re.MULTILINE) == [("lock", "0.300", "75.0"), ("running", "0.100", "25.0")]
    assert re.match(r"0.300 s \(75.0%\).*\(lock\)", export(source, "text").read_text())
    assert speedscope(export(source, "speedscope"))["[lock]"] == (0, 300 * 10**6)
    top = pprof(export(source, "pprof"), "-top")
    assert "Type: wall" in top and re.search(r"300ms 75.00%  \[lock\]", top)


def test_several_events_stay_apart(tmp_path):
    source = save(tmp_path, [{"process": "p", "event": event, "count": count,
                              "frames": [native("work")]}
                             for event, count in [("cycles", 3), ("page-faults", 5)]])
    both = "--event", "cycles", "--event", "page-faults"
    assert export(source, "folded").read_text() == "p;work 3\n"
    assert export(source, "folded", *both).read_text() == (
        "p;[cycles];work 3\np;[page-faults];work 5\n")
    assert export(source, "table", *both).read_text().count("100.0%") == 4
    assert pprof_top(export(source, "pprof", *both))["[page-faults]"] == (0, 5)
    assert speedscope(export(source, "speedscope", *both))["[cycles]"] == (0, 3)


def test_hostile_names_stay_text(tmp_path):
    names = [b"</script><img onerror=x>", b"\"'\\;%s%n", b"a\nb\r", b"\x1b[2J\x9b", b"\xff\xc3",
             b"x" * 70_000]
    source = tmp_path / "in.symrec"
    source.write_bytes(symrec.START + b"".join(
        symrec.chunk(symrec.one_stack(name, name)) for name in names))
    for name in FORMATS:
        path = export(source, name)
        assert total_of(path, name) == len(names), name
        if name != "symrec":
            text = pprof(path, "-raw") if name == "pprof" else path.read_bytes().decode()
            assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", text), name
    assert len(export(source, "table").read_text().splitlines()) == len(names) + 1
    assert is_valid_speedscope(export(source, "speedscope"))
    assert "a\nb\r" in speedscope(export(source, "speedscope"))
