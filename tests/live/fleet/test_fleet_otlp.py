"""-f otlp, and report's reading of that format."""
import base64
import gzip
import json
import random
import re
import socket
import time
from collections import Counter

import pytest

import harness
import machines
from harness import stacks, symtool
from otlp_support import codec, decode, encode, sums
from spans.spans_support import EPOCH, MS, Crafted, failure, otlp, write_lines

CPU, WAITS = ("samples", "count", "cpu", "nanoseconds"), ("off_cpu", "nanoseconds")
TRACE, OTHER = "5b8efff798038103d269b633813fc60c", "ab" * 16


def export(source, *options):
    path = source.with_suffix(".otlp")
    symtool("report", source, *options, "-o", path)
    return path


def exported(source, *options):
    return decode(export(source, *options).read_bytes())


def folded(*arguments):
    return symtool("report", "-f", "folded", *arguments).stdout


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("otlp") / "all.symrec"
    with machines.cgroup() as top, machines.four_runtimes(top), machines.Recording(
            "--cgroup", top.folder, "-F", 499, "--label", "zone=eu", "-o", path) as recorder:
        def has_each():
            return {"python", "scala", "dotnet", "c", "kernel"} <= {
                frame.get("language") for stack in stacks("report", path, check=False)
                for frame in stack["frames"]}

        harness.wait_until(has_each, "a frame of each language")
        recorder.stop()
    return path


def test_a_real_recording_has_its_samples_types_and_build_ids(recording):
    ours, theirs = stacks("report", recording), exported(recording, "--show-internal")
    assert {(sample.kind, sample.period) for sample in theirs} == {
        (CPU, stack["weight_ns"]) for stack in ours}
    assert all(abs(sample.time_ns - time.time_ns()) < 3600 * 10**9 for sample in theirs)
    types = {"python": "cpython", "java": "jvm", "scala": "jvm", "dotnet": "dotnet",
             "kernel": "kernel", None: None}
    expected = Counter()
    for stack in ours:
        expected[stack["pid"], stack["tid"], stack["thread"], tuple(
            (types.get(frame.get("language"), "native"), frame.get("line", 0))
            for frame in stack["frames"])] += stack["count"]
    assert expected == sums(theirs, lambda sample: (
        sample.resource["process.pid"], sample.attributes["thread.id"],
        sample.attributes["thread.name"], tuple((f.type, f.line) for f in sample.frames)))
    assert {sample.resource["service.name"] for sample in theirs} == {
        "service", "demo.WordFilter", "HotService", "waits"}
    assert {(sample.resource["host.name"], sample.resource["zone"]) for sample in theirs} == {
        (socket.gethostname(), "eu")}
    program = machines.workload("waits")
    assert {frame.build_id for sample in theirs for frame in sample.frames
            if frame.module == str(program)} == {
        re.search(r"Build ID: (\w+)", harness.run("readelf", "-n", program).stdout)[1]}


def test_report_reads_what_it_wrote(recording, tmp_path):
    path = export(recording)
    assert folded(path) == folded(recording)
    (tmp_path / "twice").write_bytes(gzip.compress(path.read_bytes() * 2))
    assert folded(tmp_path / "twice") == folded(recording, recording)
    keys = "pid", "tid", "process", "thread", "host", "executable"
    assert {(*map(stack.get, keys), str(stack["labels"])) for stack in stacks("report", path)} == {
        (*map(stack.get, keys), str(stack["labels"])) for stack in stacks("report", recording)}


def test_rates_waits_gaps_and_marks_keep_their_meaning(tmp_path):
    def stack(function, **fields):
        return {"process": "app", **fields, "frames": [
            {"function": function, "language": "python", "kind": "interpreted", "flags": ["late"]},
            {"kind": "gap", "reason": "too-deep"}]}

    source = write_lines(tmp_path / "a.jsonl",
                         stack("slow", count=3, weight_ns=30 * MS, state="running"),
                         stack("fast", count=7, weight_ns=7 * MS, state="running"),
                         stack("nap", weight_ns=250 * MS, state="sleep"),
                         stack("blink", count=4, weight_ns=8 * MS, state="lock", estimated=True))
    assert {tuple(frame.function for frame in sample.frames):
            (sample.kind, sample.period, sample.value, sample.attributes["thread.state"])
            for sample in exported(source)} == {
        ("slow [late]", "[gap: too-deep]"): (CPU, 10 * MS, 3, "running"),
        ("fast [late]", "[gap: too-deep]"): (CPU, MS, 7, "running"),
        ("nap [late]", "[gap: too-deep]"): (WAITS, 0, 250 * MS, "sleep"),
        ("blink [late]", "[gap: too-deep]", "[estimated]"): (WAITS, 0, 8 * MS, "lock")}
    assert folded(export(source)) == folded(source)


@pytest.mark.parametrize("field, fields, kind", [
    ("weight_ns", {}, ("cpu", "nanoseconds") * 2),
    ("weight", {"unit": "page-faults", "event": "page-faults"}, ("page-faults", "count") * 2)])
def test_samples_of_many_weights_are_written_as_weights(tmp_path, field, fields, kind):
    weights = {f"f{i}": 1000 * (i + 1) for i in range(40)}
    source = write_lines(tmp_path / "a.jsonl", *(
        {field: weight, **fields, "frames": [{"function": name, "kind": "native"}]}
        for name, weight in weights.items()))
    found = exported(source)
    assert sums(found) == weights and {sample.kind for sample in found} == {kind}
    assert {stack["frames"][0]["function"]: stack[field]
            for stack in stacks("report", export(source))} == weights


def test_a_sample_is_linked_to_the_innermost_span_of_its_thread(tmp_path):
    crafted = Crafted()
    for name, at in [("before", 900), ("outer", 1100), ("inner", 1250), ("after", 1350),
                     ("either", 1700), ("later", 2100)]:
        crafted.sample(name, at, pid=7, tid=7, thread="main")
    crafted.sample("beside", 2200, pid=7, tid=8, thread="idle")
    crafted.sample("wait", 2300, 400, pid=7, tid=8, thread="idle", state="sleep")
    spans = otlp({"process.pid": 7}, *(
        ("request", trace, EPOCH + begin * MS, EPOCH + end * MS, {"thread.name": thread})
        for trace, begin, end, thread in [
            (TRACE, 1000, 1800, "main"), (TRACE, 1200, 1300, "main"), (OTHER, 1600, 2250, "main"),
            (TRACE, 2400, 2500, "idle")]))
    ids = [f"{i:02x}" * 8 for i in (0xa1, 2, 3, 4)]
    for span, id in zip(spans["resourceSpans"][0]["scopeSpans"][0]["spans"], ids):
        span["spanId"] = base64.b64encode(bytes.fromhex(id)).decode() if id == ids[1] else id
    both = tmp_path / "both.symrec"
    symtool("report", crafted.write(tmp_path / "a.symrec"), "--spans",
            write_lines(tmp_path / "spans", spans), "-o", both)
    assert sums(exported(both), lambda sample: (sample.frames[0].function, *sample.link)) == {
        ("before",): 1, ("outer", TRACE, ids[0]): 1, ("inner", TRACE, ids[1]): 1,
        ("after", TRACE, ids[0]): 1, ("either",): 1, ("later", OTHER, ids[2]): 1, ("beside",): 1,
        ("wait",): 300 * MS, ("wait", TRACE, ids[3]): 100 * MS}
    assert folded(export(both), "--label", f"span_id={ids[1]}") == "[unknown];inner 1\n"


def test_the_control_channel_gives_links(tmp_path):
    fifo, path = tmp_path / "ctl", tmp_path / "a.otlp"
    script = (f"echo begin job trace={TRACE} span=00f067aa0ba902b7 "
              f"time_ns={time.monotonic_ns()} > {fifo}; "
              "i=0; while [ $((i += 1)) -lt 100000 ]; do :; done")
    symtool("record", "-F", 999, "--control", fifo, "-o", path, "--", "sh", "-c", script)
    assert sums(decode(path.read_bytes()), lambda sample: sample.link).most_common()[0][0] == (
        TRACE, "00f067aa0ba902b7")


def foreign(*samples, program="", build_id="", address=0, types=(1, 2, 3, 4)):
    """In the manner of OpenTelemetry's eBPF profiler."""
    strings = ["", "samples", "count", "cpu", "nanoseconds", "off_cpu", "profile.frame.type",
               "process.executable.build_id.gnu", "handle", "app.py", program, "thread.name", "w-1"]
    attributes = [{}, *({"keyStrindex": key, "value": value} for key, value in [
        (6, {"stringValue": "native"}), (6, {"stringValue": "cpython"}),
        (7, {"stringValue": build_id}), (11, {"stringValueStrindex": 12})])]
    kinds = {name: {"typeStrindex": types[i], "unitStrindex": types[i + 1]}
             for i, name in [(0, "sampleType"), (2, "periodType")] if i < len(types)}
    resource = {"service.name": "shop", "k8s.namespace.name": "prod", "cloud.region": "eu",
                "process.command_line": "shop --key secret"}
    resources = [{
        "resource": {"attributes": [{"key": key, "value": {"stringValue": value}}
                                    for key, value in resource.items()]},
        "scopeProfiles": [{"profiles": [{**kinds, "period": 50 * MS, "samples": [
            {"stackIndex": 1, "attributeIndices": [4], **sample} for sample in samples]}]}]}]
    return {
        "resourceProfiles": resources,
        "dictionary": {
            "stringTable": strings, "attributeTable": attributes, "linkTable": [{}],
            "mappingTable": [{}, {"memoryStart": 0x1000, "memoryLimit": 0x9000,
                                  "fileOffset": 0x1000, "filenameStrindex": 10,
                                  "attributeIndices": [3]}],
            "functionTable": [{}, {"nameStrindex": 8, "filenameStrindex": 9}],
            "locationTable": [{}, {"mappingIndex": 1, "address": address, "attributeIndices": [1]},
                              {"lines": [{"functionIndex": 1, "line": 12}],
                               "attributeIndices": [2]}],
            "stackTable": [{}, {"locationIndices": [1, 2]}]}}


def test_another_profilers_request_is_named_and_weighed(tmp_path):
    program = machines.workload("waits")
    place = {"program": str(program),
             "build_id": re.search(r"ID: (\w+)", harness.run("readelf", "-n", program).stdout)[1],
             "address": int(re.search(r"(\w+) T main", harness.run("nm", program).stdout)[1], 16)}
    times = [EPOCH + 2000 * MS, EPOCH + 500 * MS]
    path = tmp_path / "profile"
    path.write_bytes(b"".join(encode(
        "Request", foreign({"timestampsUnixNano": times}, {"values": [3]}, **place),
        foreign({"values": [5, 6], "timestampsUnixNano": times}, types=(5, 4), **place))))
    found = stacks("report", path)
    assert [(stack["count"], stack["weight_ns"], stack.get("state")) for stack in found] == [
        (1, 50 * MS, None), (1, 50 * MS, None), (3, 150 * MS, None), (1, 5, "other"),
        (1, 6, "other")]
    assert found[0]["time_ns"] - found[1]["time_ns"] == 1500 * MS
    for stack in found:
        assert harness.functions(stack, "c") == ["main"]
        assert harness.functions(stack, "python") == ["handle"]
        assert (stack["service"], stack["namespace"], stack["thread"], stack["labels"]) == (
            "shop", "prod", "w-1", {"cloud.region": "eu"})


def test_the_json_form_is_read_as_the_protocol_buffer_is(tmp_path):
    crafted = Crafted().sample("größe", 1000, pid=7, tid=8, host="web-3").sample("b", 3000, pid=7)
    path = export(crafted.span("a", 500, 1500, TRACE, tail=b"\x07").write(tmp_path / "a.symrec"))
    request, = codec("decode", "Request", [path.read_bytes()])
    expected, saved = stacks("report", path), tmp_path / "a.json"
    assert expected[0]["labels"] == {"trace_id": TRACE, "span_id": f"{7:016x}"}
    line = json.dumps(request, ensure_ascii=False)
    in_hexadecimal = line.replace(base64.b64encode(bytes.fromhex(TRACE)).decode(), TRACE)
    pretty = json.dumps(request, indent=2, sort_keys=True).replace("\n", "\r\n")
    for content, copies in [(f"{line}\n{in_hexadecimal}\n".encode(), 2),
                            (pretty.encode("utf-8-sig"), 1), (pretty.encode("utf-16"), 1)]:
        saved.write_bytes(content)
        assert stacks("report", saved) == expected * copies
    for text, cause in [(line[:-9], "not valid OTLP JSON"),
                        (line.replace('"stackIndex": 1', '"stackIndex": "one"'), "damaged")]:
        saved.write_text(text)
        assert cause in failure("report", saved)


def test_a_damaged_request_is_refused(tmp_path):
    path = tmp_path / "profile"
    whole, *bad = encode("Request", *map(foreign, [
        {"values": [1]}, {"values": [1], "stackIndex": 2}, {"values": [1], "linkIndex": -1}, {}]))
    for content in [*bad, whole[:-3], whole[:60], whole + whole[:60]]:
        path.write_bytes(content)
        assert "OTLP profile (of version 1.10 or later) that is cut short or damaged" in failure(
            "report", path)
    choose = random.Random(1)
    for _ in range(100):
        content = bytearray(whole)
        content[choose.randrange(len(content))] = choose.choice([0, 1, 2, 5, 0x7f, 0xff])
        path.write_bytes(content)
        assert symtool("report", path, "-f", "table", check=False).returncode in (0, 1)
