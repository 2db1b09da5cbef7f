"""OTLP profiles as opentelemetry-proto decodes them, checked against the format's rules."""
import base64
import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import harness

CODEC = harness.WORKLOADS / "fleet" / "otlp_codec.py"
ZERO_LINK = {"traceId": base64.b64encode(bytes(16)).decode(),
             "spanId": base64.b64encode(bytes(8)).decode()}


def codec(verb, name, contents):
    python = harness.conda("python=3.12", "opentelemetry-proto") / "bin" / "python"
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(i)) for i in range(len(contents))]
        for path, content in zip(paths, contents):
            path.write_bytes(content)
        printed = harness.run(python, CODEC, verb, name, *paths).stdout
        return harness.parse_stacks(printed) or [path.read_bytes() for path in paths]


def encode(name, *messages):
    return codec("encode", name, [json.dumps(message).encode() for message in messages])


class Frame(NamedTuple):
    function: str  # empty for a location with no lines
    type: str
    file: str
    line: int
    module: str
    build_id: str


class Sample(NamedTuple):
    resource: dict
    kind: tuple  # the sample type and unit, and the period's
    period: int
    time_ns: int
    attributes: dict
    frames: list
    link: tuple
    value: int


def plain(value):
    (kind, content), = value.items()
    return int(content) if kind == "intValue" else content


def as_dict(pairs):
    assert len(dict(pairs)) == len(pairs), "a key comes twice"
    return dict(pairs)


class Request:
    """Every table begins with its zero entry, and has no entry twice or unused."""

    def __init__(self, message):
        self.tables = {name.removesuffix("Table"): table
                       for name, table in message["dictionary"].items()}
        assert len(self.tables) == 7
        self.used = {name: {0} for name in self.tables}
        self.samples = [
            self.sample(resource, profile, sample) for resource in message["resourceProfiles"]
            for scope in resource["scopeProfiles"] for profile in scope["profiles"]
            for sample in profile["samples"]]
        for name, table in self.tables.items():
            assert table[0] == {"string": "", "link": ZERO_LINK}.get(name, {})
            assert len(set(map(repr, table))) == len(table) == len(self.used[name]), name

    def entry(self, table, message, field):
        self.used[table].add(message.get(field, 0))
        return self.tables[table][message.get(field, 0)]

    def string(self, message, field):
        return self.entry("string", message, f"{field}Strindex")

    def entries(self, table, message):
        return [self.entry(table, {"at": at}, "at") for at in message.get(f"{table}Indices", [])]

    def attributes(self, message):
        return as_dict([(self.string(one, "key"), plain(one["value"]))
                        for one in self.entries("attribute", message)])

    def frames(self, location):
        mapping = self.entry("mapping", location, "mappingIndex")
        for line in location.get("lines", [{}]):
            function = self.entry("function", line, "functionIndex")
            self.string(function, "systemName")
            yield Frame(self.string(function, "name"),
                        self.attributes(location).get("profile.frame.type"),
                        self.string(function, "filename"), int(line.get("line", 0)),
                        self.string(mapping, "filename"),
                        self.attributes(mapping).get("process.executable.build_id.gnu"))

    def sample(self, resource, profile, sample):
        value, = sample["values"]
        link = self.entry("link", sample, "linkIndex")
        return Sample(
            as_dict([(pair["key"], plain(pair["value"]))
                     for pair in resource["resource"].get("attributes", [])]),
            tuple(self.string(profile[name], part) for name in ("sampleType", "periodType")
                  if name in profile for part in ("type", "unit")),
            int(profile.get("period", 0)), int(profile.get("timeUnixNano", 0)),
            self.attributes(sample),
            [frame for location in self.entries("location", self.entry("stack", sample,
                                                                       "stackIndex"))
             for frame in self.frames(location)],
            tuple(base64.b64decode(id).hex() for id in link.values() if link != ZERO_LINK),
            int(value))


def decode(*bodies):
    return [sample for message in codec("decode", "Request", bodies)
            for sample in Request(message).samples]


def sums(samples, key=lambda sample: sample.frames[0].function):
    found = Counter()
    for sample in samples:
        found[key(sample)] += sample.value
    return found
