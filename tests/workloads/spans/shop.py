"""Serves overlapping requests on two threads, and marks them as spans.

    shop.py ROUNDS [FIFO]

It starts at a line on standard input. Its last line of output lists the spans by its own clocks.
"""
import contextlib
import json
import os
import sys
import threading
import time
from typing import Callable, Iterator

# Read and write, so that neither opening nor writing depends on a reader.
channel = os.open(sys.argv[2] if sys.argv[2:] else os.devnull, os.O_RDWR)
account: list[dict[str, object]] = []


@contextlib.contextmanager
def span(name: str, trace: str) -> Iterator[None]:
    words = f"{name} tid={threading.get_native_id()} trace={trace}"
    begin, date = time.monotonic_ns(), time.time_ns()
    os.write(channel, f"begin {words} time_ns={begin}\n".encode())
    yield
    end = time.monotonic_ns()
    os.write(channel, f"end {words} time_ns={end}\n".encode())
    account.append({"name": name, "trace": trace, "begin": begin, "end": end, "date": date,
                    "tid": threading.get_native_id(), "thread": threading.current_thread().name})


def burn() -> None:
    until = time.thread_time() + 0.03
    while time.thread_time() < until:
        sum(range(200))


def rank_results() -> None:
    burn()


def add_prices() -> None:
    burn()


def housekeeping() -> None:
    burn()


def serve(name: str, work: Callable[[], None], digit: str) -> None:
    for number in range(int(sys.argv[1])):
        trace = f"{digit * 28}{number:04x}"
        with span(name, trace):
            work()
            with span("query", trace):
                time.sleep(0.05)
        housekeeping()


print("READY", flush=True)
sys.stdin.readline()
threads = [threading.Thread(target=serve, name=f"{title}-request-handler", args=arguments)
           for title, arguments in (("search", ("GET /search", rank_results, "a")),
                                    ("cart", ("POST /cart", add_prices, "b")))]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print("SPANS", json.dumps(account), flush=True)
