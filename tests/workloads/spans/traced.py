"""Two threads under OpenTelemetry's own SDK, which writes a line of JSON for each span.

    traced.py FILE
"""
import os
import sys
import threading
import time
from typing import Any, Callable

from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import ProcessResourceDetector, get_aggregated_resources
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

exporter = InMemorySpanExporter()
provider: Any = TracerProvider(resource=get_aggregated_resources([ProcessResourceDetector()]))
provider.add_span_processor(SimpleSpanProcessor(exporter))
tracer = provider.get_tracer("shop")


def burn() -> None:
    until = time.thread_time() + 0.2
    while time.thread_time() < until:
        sum(range(200))


def rank_results() -> None:
    burn()


def add_prices() -> None:
    burn()


def serve(work: Callable[[], None]) -> None:
    thread = threading.current_thread()
    place = {"thread.id": thread.ident, "thread.name": thread.name}
    burn()
    with tracer.start_as_current_span(work.__name__, attributes=place) as span:
        os.write(1, f"{work.__name__} {span.get_span_context().trace_id:032x}\n".encode())
        work()
    burn()


threads = [threading.Thread(target=serve, args=[work]) for work in (rank_results, add_prices)]
for each in threads:
    each.start()
for each in threads:
    each.join()
with open(sys.argv[1], "w") as file:
    for finished in exporter.get_finished_spans():
        print(MessageToJson(encode_spans([finished]), indent=None), file=file)
