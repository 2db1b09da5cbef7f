"""Spans in .symrec, OTLP and SkyWalking files, read and written from their specifications."""
import json
from typing import NamedTuple

import harness
from exports import symrec_files as symrec
from exports.symrec_files import numbers, record, take_number

SHOP = harness.WORKLOADS / "spans" / "shop.py"
SPAN, UNENDED = 7, 1
MS = 10**6
EPOCH = 1_700_000_000 * 10**9


class Span(NamedTuple):
    name: str
    begin: int
    end: int
    tid: int = 0
    trace: str = ""
    flags: int = 0


def records(path):
    for chunk in symrec.chunks(path.read_bytes()):
        at = 0
        while at < len(chunk.content):
            kind, at = take_number(chunk.content, at)
            length, at = take_number(chunk.content, at)
            yield kind, chunk.content[at:at + length]
            at += length


def take_numbers(body, count):
    """And then the text that follows them."""
    values, at = [], 0
    for _ in range(count):
        value, at = take_number(body, at)
        values.append(value)
    return *values, body[at:].partition(b"\0")[0].decode(errors="replace")


def stored_spans(path):
    strings, tids, found = {}, {}, []
    for kind, body in records(path):
        if kind == symrec.STRING:
            number, strings[number] = take_numbers(body, 1)
        elif kind == symrec.ORIGIN:
            number, _, tids[number], _ = take_numbers(body, 3)
        elif kind == SPAN:
            begin, length, scope, flags, name, trace = take_numbers(body, 5)
            found.append(Span(strings[name], begin, begin + length, tids[scope], trace, flags))
    return sorted(found, key=lambda span: (span.begin, span.name))


class Crafted:
    """A recording in which each sample's only frame has a given name. Times are in ms."""

    def __init__(self):
        self.content, self.count, self.time = bytearray(), 0, 0

    def define(self, kind, body):
        self.count += 1
        self.content += record(kind, numbers(self.count) + body)
        return self.count

    def string(self, text):
        return self.define(symrec.STRING, text.encode() + b"\0")

    def origin(self, pid=0, tid=0, **labels):
        pairs = [self.string(text) for pair in labels.items() for text in pair]
        return self.define(symrec.ORIGIN, numbers(pid, tid, 0, 0, len(labels), *pairs))

    def sample(self, function, time, length=1, count=1, **origin):
        frame = self.define(symrec.FRAME, numbers(self.string(function), *[0] * 11))
        body = numbers(time * MS - self.time, self.origin(**origin),
                       self.define(symrec.STACK, numbers(1, frame)), count, count * length * MS)
        self.content += record(symrec.SAMPLE, body)
        self.time = time * MS
        return self

    def span(self, name, begin, end, trace="", tail=b"", **scope):
        body = numbers(begin * MS, (end - begin) * MS, self.origin(**scope), 0, self.string(name))
        self.content += record(SPAN, body + trace.encode() + b"\0" + tail)
        return self

    def write(self, path, epoch_ns=EPOCH):
        path.write_bytes(symrec.START + symrec.chunk(bytes(self.content), epoch_ns=epoch_ns))
        return path


def attributes(values):
    return [{"key": key, "value": {"intValue": str(value)} if isinstance(value, int)
             else {"stringValue": value}} for key, value in values.items()]


def otlp(resource, *spans):
    """Each span is (name, trace, start, end, attributes), in nanoseconds since 1970."""
    return {"resourceSpans": [{"resource": {"attributes": attributes(resource)}, "scopeSpans": [{
        "scope": {"name": "shop"},
        "spans": [{"traceId": trace, "spanId": "eee19b7ec3c1b174", "name": name, "kind": 2,
                   "startTimeUnixNano": str(start), "endTimeUnixNano": str(end),
                   "attributes": attributes(own)} for name, trace, start, end, own in spans]}]}]}


def segment(service, name, trace, start, end, tags):
    return {"traceId": trace, "traceSegmentId": "1.2.3", "service": service,
            "serviceInstance": "one", "spans": [{
                "spanId": 0, "parentSpanId": -1, "operationName": name, "spanType": "Entry",
                "startTime": start // MS, "endTime": end // MS,
                "tags": [{"key": key, "value": value} for key, value in tags.items()]}]}


def write_lines(path, *objects):
    path.write_text("".join(json.dumps(one) + "\n" for one in objects))
    return path


def write_renamed_requests(folder, count):
    """A recording and its spans. Eight threads serve requests that all overlap in time, each under
    a name of its own, so only that name says whose a sample is."""
    crafted, spans = Crafted(), []
    for i in range(count):
        kind, name = ("even", "odd")[i % 2], f"request-{i}"
        crafted.sample(kind, 1000 + i, pid=7, tid=10 + i % 8, process="app", thread=name)
        spans.append((kind, f"{i + 1:032x}", EPOCH + (995 + i) * MS, EPOCH + (1003 + i) * MS,
                      {"thread.name": name}))
    return (crafted.write(folder / "requests.symrec"),
            write_lines(folder / "requests.jsonl", otlp({"process.pid": 7}, *spans)))


def names_in(found):
    return {name for stack in found for name in harness.functions(stack)}


def failure(*arguments, status=1):
    done = harness.symtool(*arguments, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr
