"""Stored files written from their descriptions, and a stand-in for Pyroscope's ingest API."""
import http.server
import re
import threading
import time
import zlib
from collections import Counter
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import harness
import machines
from exports import symrec_files as symrec
from exports.symrec_files import numbers, record
from servers import Server

MS = 10**6
PERIOD_MS = 10
SPAN = 7
MINUTE, HOUR = 60_000, 3_600_000


def now_ms():
    return time.time_ns() // MS


def store(folder, start_ms, samples, length_ms=MINUTE, uptime_ms=HOUR, unsent=False,
          spans=()):
    """A finished file. A sample is (milliseconds from the start, function, labels), and perhaps its
    weight in milliseconds. A function may be given as "FILE|NAME". A span is (name, trace, begin,
    end), and covers every thread."""
    content, strings, stacks, origins, previous = [], {}, {}, {}, 0

    def string(text):
        if text not in strings:
            strings[text] = len(strings) + 1
            content.append(record(symrec.STRING, numbers(strings[text]) + text.encode() + b"\0"))
        return strings[text]

    def origin(labels):
        key = tuple(labels.items())
        if key not in origins:
            pairs = [string(text) for pair in key for text in pair]
            origins[key] = number = len(origins) + 1
            ids = [zlib.crc32(repr(key).encode()) % 10**6 + 1 if key else 0] * 2
            content.append(record(symrec.ORIGIN, numbers(number, *ids, 0, 0, len(key), *pairs)))
        return origins[key]

    for at, function, labels, *weight in samples:
        if function not in stacks:
            stacks[function] = number = len(stacks) + 1
            file, _, name = function.rpartition("|")
            names = string(name), 0, string(file) if file else 0, 0, 0, string("python"), 0
            content.append(record(symrec.FRAME, numbers(number, *names, 2, 0, 0, 7, 0)))
            content.append(record(symrec.STACK, numbers(number, 1, number)))
        who, time_ns = origin(labels), int((uptime_ms + at) * MS)
        content.append(record(symrec.SAMPLE, numbers(time_ns - previous, who, stacks[function], 1,
                                                     (*weight, PERIOD_MS)[0] * MS)))
        previous = time_ns
    for name, trace, begin, end in spans:
        fields = (uptime_ms + begin) * MS, (end - begin) * MS, origin({}), 0, string(name)
        content.append(record(SPAN, numbers(*fields) + trace.encode() + b"\0"))
    folder.mkdir(exist_ok=True, mode=0o700)
    stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(start_ms // 1000))
    path = folder / (f"{stamp}.{start_ms % 1000:03}Z_{length_ms}ms_{len(samples)}samples_"
                     f"{len(samples) * PERIOD_MS}cpu.symrec")
    path.write_bytes(symrec.START + symrec.chunk(b"".join(content), len(samples),
                                                 (start_ms - uptime_ms) * MS))
    if unsent:
        (folder / "unsent").mkdir(exist_ok=True)
        (folder / "unsent" / path.name).touch()
    return path


def steady(function, count, length_ms=MINUTE, **labels):
    labels = {"host": "web-3", "process": "shop", **labels}
    return [(i * length_ms / count, function, labels) for i in range(count)]


def idle_server(folder, *arguments, **options):
    """One that adds nothing to what is stored."""
    return Server(folder, "--paused", "--sampler", "ptrace", *arguments, "--", "sleep", "1000",
                  **options)


def spinner():
    return harness.Target(machines.workload("waits"), "spin")


def leaves(stacks):
    found = Counter()
    for stack in stacks:
        found[stack["frames"][0].get("function")] += stack["count"]
    return found


def finished_files(folder):
    return sorted(folder.glob("2*.symrec"))


class Push(NamedTuple):
    at: float
    path: str
    parameters: dict
    headers: object
    body: bytes
    status: int

    @property
    def labels(self):
        """By the grammar of Pyroscope's labelset package."""
        service, pairs = re.fullmatch(r"([\w./-]+)\{(.*)\}", self.parameters["name"], re.A).groups()
        labels = dict(re.fullmatch(r"([\w.]+)=([^{},]*)", pair, re.A).groups()
                      for pair in pairs.split(","))
        return {"service_name": service, **labels}


class Receiver(http.server.HTTPServer):
    """`answer` takes a request's headers and number, and gives a status, headers and a body.
    The request's own is in `body` meanwhile."""

    def __init__(self, answer=lambda headers, number: (200, {}, b""), context=None):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.answer, self.context, self.pushes, self.is_up = answer, context, [], False
        self.url = f"http{'s' if context else ''}://127.0.0.1:{self.server_port}"

    def start(self):
        """Until then, connections to its port are refused."""
        self.server_activate()
        if self.context:
            self.socket = self.context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        self.is_up = True
        return self

    def __exit__(self, *_):
        if self.is_up:
            self.shutdown()
        self.server_close()

    def taken(self):
        return [push for push in self.pushes if push.status == 200]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body, url = self.rfile.read(int(self.headers["Content-Length"])), urlsplit(self.path)
        self.server.body = body
        status, headers, text = self.server.answer(self.headers, len(self.server.pushes))
        self.server.pushes.append(Push(time.monotonic(), url.path, dict(parse_qsl(url.query)),
                                       self.headers, body, status))
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


def pprof(folder, bodies, *arguments):
    """What Go's pprof makes of these profiles together."""
    paths = [folder / f"{i}.pb.gz" for i in range(len(bodies))]
    for path, body in zip(paths, bodies):
        path.write_bytes(body)
    return harness.run(harness.program("go"), "tool", "pprof", "-symbolize=none", *arguments,
                       *paths).stdout


def pprof_leaves(folder, bodies):
    text = pprof(folder, bodies, "-top", "-sample_index=samples", "-nodefraction=0", "-nodecount=0")
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +\d+ +\S+%  (.*?)(?: \(.*inline\))?$", text, re.M)
    return {name: int(own) for own, name in rows if int(own)}
