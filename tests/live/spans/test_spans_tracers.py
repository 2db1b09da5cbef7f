"""report --spans: the files of OpenTelemetry and SkyWalking."""
import base64
import gzip
import json

import pytest

import harness
import node_tools
from harness import DEBIAN_PYTHON, Target, stacks
from machines import Recording
from serve.serve_support import Handler, Receiver
from spans_support import (EPOCH, MS, SHOP, Crafted, Span, failure, names_in, otlp, segment,
                           stored_spans, write_lines)

WORK = {"rank_results", "add_prices", "housekeeping"}
TRACE = "5b8efff798038103d269b633813fc60c"
BOX = "c0ffee" * 10 + "abcd"
START, END = EPOCH + 1500 * MS, EPOCH + 2500 * MS


def test_spans_by_the_time_of_day_find_a_real_recordings_threads(tmp_path):
    output = tmp_path / "shop.symrec"
    with Target(DEBIAN_PYTHON, SHOP, 3) as shop, Recording(
            "-p", shop.pid, "-F", 999, "--service", "shop", "-o", output) as recording:
        shop.send()
        account = json.loads(shop.expect("SPANS").partition(" ")[2])
        recording.wait()
    spans = [(one["name"], one["trace"], one["date"], one["date"] + one["end"] - one["begin"],
              {"thread.name": one["thread"]}) for one in account]
    for file in (
            write_lines(tmp_path / "otlp", *(otlp({"process.pid": shop.pid}, s) for s in spans)),
            write_lines(tmp_path / "skywalking", [segment("shop", *span) for span in spans])):
        found = stacks("report", output, "--spans", file, "--span", "GET /search")
        assert harness.share(found, lambda stack: "rank_results" in names_in([stack])) > 0.8
        assert {stack["tid"] for stack in found} == {
            one["tid"] for one in account if one["name"] == "GET /search"}


def test_a_perf_data_that_knows_its_clock_takes_spans(tmp_path):
    harness.need_root()
    printed = harness.run(harness.program("perf"), "record", "-k", "mono", "-e", "cpu-clock", "-F",
                          999, "-N", "-o", tmp_path / "perf.data", "--", DEBIAN_PYTHON, SHOP, 1)
    one, = (one for one in json.loads(printed.stdout.partition("SPANS")[2])
            if one["name"] == "GET /search")
    dates = one["date"], one["date"] + one["end"] - one["begin"]
    file = write_lines(tmp_path / "otlp", otlp({}, ("a", TRACE, *dates, {"thread.id": one["tid"]})))
    own = {stack["time_ns"] for stack in stacks("report", tmp_path / "perf.data")
           if stack["tid"] == one["tid"]}
    inside = {time for time in own if one["begin"] <= time < one["end"]}
    found = stacks("report", tmp_path / "perf.data", "--spans", file, "--span", "a")
    assert len(inside ^ {stack["time_ns"] for stack in found}) < len(own - inside) / 2


@pytest.mark.full
def test_the_spans_of_opentelemetrys_own_sdk(tmp_path):
    python = harness.conda("python=3.12", "opentelemetry-sdk",
                           "opentelemetry-exporter-otlp-proto-common") / "bin" / "python"
    output, file = tmp_path / "traced.symrec", tmp_path / "spans.jsonl"
    printed = harness.symtool("record", "-F", 499, "-o", output, "--", python,
                              harness.WORKLOADS / "spans" / "traced.py", file).stdout.split()
    assert len(printed) == 4
    for work, trace in zip(printed[::2], printed[1::2]):
        found = stacks("report", output, "--spans", file, "--trace", trace)
        assert names_in(found) & WORK == {work}
        assert harness.share(found, lambda stack, work=work: work in names_in([stack])) > 0.9


@pytest.mark.full
def test_the_spans_that_opentelemetrys_exporter_sends_twice(tmp_path):
    """Node's own SDK posts OTLP JSON. The collector keeps each request, and fails the first."""
    workload = harness.WORKLOADS / "spans" / "node"
    requests = []

    class Collector(Handler):
        def do_POST(self):
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
            requests.append(body)
            self.send_response(200 if len(requests) > 1 else 503)
            self.send_header("Content-Length", 0)
            self.end_headers()

    output, file = tmp_path / "node.symrec", tmp_path / "spans.jsonl"
    with Receiver() as collector:
        collector.RequestHandlerClass = Collector
        printed = harness.symtool(
            "record", "-F", 499, "-o", output, "--", harness.program("node"),
            workload / "traced.js", f"{collector.start().url}/v1/traces",
            env={"NODE_PATH": str(node_tools.modules(workload)), "no_proxy": "*",
                 "OTEL_RESOURCE_ATTRIBUTES": f"container.id={'e' * 64}"}).stdout
    file.write_bytes(b"\n".join(requests))
    assert len(requests) == 2 and b"e" * 64 in requests[0]
    done = harness.symtool("report", output, "--spans", file, "-o", tmp_path / "both.symrec")
    assert "2 of 2 spans" in done.stderr and "2 duplicates" in done.stderr
    assert "warning" not in done.stderr
    recorded = stacks("report", output)
    for trace, begin, end in map(str.split, printed.splitlines()):
        # The SDK rounds a span's start down to a millisecond, and the truth lies just within it.
        inside = {s["time_ns"] for s in recorded if int(begin) <= s["time_ns"] < int(end) - 2 * MS}
        found = {s["time_ns"] for s in stacks("report", output, "--spans", file, "--trace", trace)}
        assert inside and inside <= found and len(found) < len(recorded) / 2


@pytest.fixture
def machine(tmp_path):
    """Each function is named after the thread that runs it during the span."""
    threads = {
        "init": dict(pid=1, tid=1, process="init"),
        "main": dict(pid=20, tid=20, process="app", thread="main"),
        "worker": dict(pid=20, tid=23, process="app", thread="worker"),
        "cut": dict(pid=20, tid=24, process="app", thread="a-very-long-nam"),
        "boxed": dict(pid=30, tid=30, thread="main", container=BOX, service="pay"),
    }
    crafted = Crafted().sample("before", 1000, host="web", **threads["main"])
    for name, origin in threads.items():
        crafted.sample(name, 2000, host="web", **origin)
    return crafted.sample("after", 3000, host="web", **threads["main"]).write(tmp_path / "m.symrec")


def chosen(machine, file, *options):
    done = harness.symtool("report", machine, "--spans", file, "--trace", TRACE, "-f", "json",
                           *options)
    return names_in(harness.parse_stacks(done.stdout)), done.stderr


APP = {"main", "worker", "cut"}
PID = {"process.pid": 20}
WRONG_BOX = {"container.id": "e" * 64}


@pytest.mark.parametrize("resource, own, expected, warning", [
    (PID, {}, APP, ""),
    ({**PID, "host.name": "WEB.example.org"}, {"thread.name": "main"}, {"main"}, ""),
    (PID, {"thread.id": 23}, {"worker"}, ""),
    (PID, {"thread.id": 23, "thread.name": "main"}, {"main"}, ""),
    (PID, {"thread.name": "a-very-long-name-7"}, {"cut"}, ""),
    ({**PID, "telemetry.sdk.language": "java"}, {"thread.id": 23}, APP, "set thread.name"),
    (PID, {"thread.id": 140_000_000_000_000}, APP, "set thread.name"),
    ({"process.pid": 1, "container.id": BOX}, {}, {"boxed"}, ""),
    ({"process.pid": 1, "host.name": BOX[:12]}, {}, {"boxed"}, ""),
    ({"service.name": "pay"}, {}, {"boxed"}, ""),
    ({**WRONG_BOX, **PID}, {}, APP, ""),
    ({**WRONG_BOX, "process.pid": 1, "host.name": BOX[:12]}, {}, {"boxed"}, ""),
    ({**WRONG_BOX, "process.pid": 1, "host.name": "pod-7", "service.name": "pay"}, {}, {"boxed"},
     ""),
    ({**WRONG_BOX, "process.pid": 1}, {}, APP | {"init", "boxed"}, "--process"),
    ({"service.name": "unknown"}, {"thread.name": "worker"}, {"worker"}, ""),
    ({"service.name": "unknown"}, {}, APP | {"init", "boxed"}, "--process"),
    ({"process.pid": 1, "host.name": "pod-7"}, {}, APP | {"init", "boxed"}, "--process"),
])
def test_a_span_takes_the_samples_that_its_attributes_prove(machine, tmp_path, resource, own,
                                                            expected, warning):
    file = write_lines(tmp_path / "spans", otlp(resource, ("a", TRACE, START, END, own)))
    found, messages = chosen(machine, file)
    assert found == expected
    assert warning in messages if warning else "warning" not in messages


def test_other_machines_and_idle_threads_take_nobodys_samples(machine, tmp_path):
    span = ("a", TRACE, START, END)
    file = write_lines(tmp_path / "spans", otlp(PID, (*span, {"thread.name": "worker"})),
                       otlp(PID, (*span, {"thread.name": "idle"})),
                       otlp({"process.pid": 1, "host.name": "db"}, (*span, {})),
                       otlp({"process.pid": 99}, (*span, {})),
                       otlp({"container.id": "d" * 64}, (*span, {})))
    found, messages = chosen(machine, file)
    assert found == {"worker"} and "2 of 5 spans" in messages and "such as 'idle'" in messages
    assert "no sample lies within" in failure("report", machine, "--spans", file, "--span", "a",
                                              "--process", "init")


def test_a_replica_that_was_not_recorded_takes_no_samples(machine, tmp_path):
    """Its container's ID is true, though its service or its PID is that of a recorded process."""
    pay = {"service.name": "pay"}
    file = write_lines(
        tmp_path / "spans", otlp({**pay, "container.id": BOX}, ("ours", TRACE, START, END, {})),
        otlp(PID, ("ours", TRACE, START, END, {})),
        otlp({**pay, **WRONG_BOX}, ("theirs", TRACE, START, END, {})),
        otlp({**PID, "container.id": "f" * 64}, ("theirs", TRACE, START, END, {})))
    harness.symtool("report", machine, "--spans", file, "-o", tmp_path / "both.symrec")
    assert [span.name for span in stored_spans(tmp_path / "both.symrec")] == ["ours", "ours"]


DOCUMENT = otlp(PID, ("a", TRACE, START, END, {"thread.name": "worker"}))
TEXT = json.dumps(DOCUMENT)
SEGMENT = segment("app", "a", TRACE, START, END, {"thread.name": "worker"})
FORMS = {
    "indented": json.dumps(DOCUMENT, indent=2).encode(),
    "numbers": TEXT.replace(f'"{START}"', str(START)).replace('"20"', "20").encode(),
    "base64": TEXT.replace(TRACE, base64.b64encode(bytes.fromhex(TRACE)).decode()).encode(),
    "among metrics": f'{{"resourceMetrics": []}}\n{TEXT}\n'.encode(),
    "a long line": TEXT.replace("shop", '{\\"' * 500_000).encode(),
    "a logger's": f"INFO exporter - {json.dumps(DOCUMENT['resourceSpans'][0])}\n".encode(),
    "Jaeger's": json.dumps({"result": DOCUMENT}).encode(),
    "Tempo's": TEXT.replace("resourceSpans", "batches").encode(),
    "UTF-16": TEXT.encode("utf-16"),
    "gzip": gzip.compress(TEXT.encode()),
    "a segment": json.dumps(SEGMENT).encode(),
    "a list of segments": json.dumps([SEGMENT], indent=1).encode(),
    "a segment collection": json.dumps({"segments": [SEGMENT]}).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_span_and_a_recording_keeps_it(machine, tmp_path, form):
    (tmp_path / "spans").write_bytes(FORMS[form])
    done = harness.symtool("report", machine, "--spans", tmp_path / "spans", "-o",
                           tmp_path / "both.symrec")
    assert stored_spans(tmp_path / "both.symrec") == [Span("a", 1500 * MS, 2500 * MS, 23, TRACE)]
    assert "warning" not in done.stderr and "7 samples" in done.stderr


def test_duplicates_count_once(machine, tmp_path):
    """The twin is another span: it differs in its ID alone."""
    own_id = "eee19b7ec3c1b174"
    copies = [TEXT, TEXT, TEXT.replace(TRACE, TRACE.upper()),
              TEXT.replace(own_id, base64.b64encode(bytes.fromhex(own_id)).decode()),
              json.dumps(otlp({**PID, "host.name": "web"},  # as a collector adds
                              ("a", TRACE, START, END, {"thread.name": "worker"})))]
    file, both, again = tmp_path / "spans", tmp_path / "both.symrec", tmp_path / "again.symrec"
    file.write_text("\n".join([*copies, TEXT.replace(own_id, "1" * 16)]))
    done = harness.symtool("report", machine, "--spans", file, "--spans", file, "-o", both)
    assert "2 of 2 spans" in done.stderr and "10 duplicates" in done.stderr
    harness.symtool("report", both, "--spans", file, "-o", again)
    assert len(stored_spans(both)) == len(stored_spans(again)) == 2


def test_a_line_that_was_cut_costs_only_itself(machine, tmp_path):
    (tmp_path / "spans").write_text(f"{TEXT[:10]}\n{TEXT[:-1]}\n{TEXT}\n{TEXT[:50]}")
    found, messages = chosen(machine, tmp_path / "spans")
    assert found == {"worker"} and "skipped 3 broken JSON objects, from line 1" in messages


def test_files_that_cannot_be_used_say_why(machine, tmp_path):
    def why(text, recording=machine):
        (tmp_path / "spans").write_text(text)
        return failure("report", recording, "--spans", tmp_path / "spans")

    assert "no spans were found" in why("")
    assert "no spans were found" in why('{"data": [{"traceID": "1", "spans": []}]}')
    assert "not valid JSON: line 2" in why('{"resourceSpans":\n[,]}')
    assert "nanoseconds since 1970" in why(TEXT.replace(str(START), str(START // MS)))
    assert "2023-11-14 22:13:21.000 to 2023-11-14 22:13:23.000 UTC" in why(
        TEXT.replace('"17000', '"18000'))
    assert "time of day" in why(TEXT, Crafted().sample("f", 1).write(tmp_path / "undated", 0))
    assert "both an input and the output" in failure(
        "report", machine, "--spans", tmp_path / "spans", "-f", "json", "-o", tmp_path / "spans",
        status=2)
