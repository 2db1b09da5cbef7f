"""otlp_codec.py decode|encode MESSAGE FILE...: OpenTelemetry's own classes, between bytes and JSON.

Decoding prints a line for each file. Encoding replaces each file's JSON with its bytes.
"""
import json
import sys
from pathlib import Path

from google.protobuf import json_format
from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2

verb, name, *paths = sys.argv[1:]
kind = getattr(profiles_service_pb2, f"ExportProfilesService{name}")
for path in map(Path, paths):
    if verb == "encode":
        path.write_bytes(json_format.Parse(path.read_text(), kind()).SerializeToString())
        continue
    message = kind.FromString(path.read_bytes())
    size = message.ByteSize()
    message.DiscardUnknownFields()
    assert message.ByteSize() == size, f"{path} has fields that the format doesn't"
    print(json.dumps(json_format.MessageToDict(message)))
