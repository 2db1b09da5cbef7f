"""serve --push-otlp, to a receiver on loopback whose bodies opentelemetry-proto decodes."""
import gzip
import threading

import pytest

import harness
from harness import wait_until
from otlp_support import decode, encode, sums
from serve.serve_support import (HOUR, MINUTE, Receiver, finished_files, idle_server, now_ms,
                                 spinner, steady, store)
from servers import Server

START = now_ms() // 1000 * 1000 - HOUR // 2
PROTOBUF = {"Content-Type": "application/x-protobuf"}
OK = (200, PROTOBUF, b"")


def await_empty_queue(server):
    return wait_until(lambda: not (push := server.status()["push"])["waiting"] and push, "pushes")


def received(pushes):
    return decode(*(gzip.decompress(push.body) for push in pushes))


def test_each_sample_of_a_live_recording_arrives_once_with_the_secret(tmp_path):
    folder = tmp_path / "store"
    (tmp_path / "token").write_text("sesame\n")
    with Receiver(lambda *_: OK).start() as receiver, spinner() as target, \
            Server(folder, "-p", target.pid, "--interval", 1, "--label", "zone=eu", "--push-otlp",
                   receiver.url, "--push-token-file", tmp_path / "token") as server:
        wait_until(lambda: len(receiver.pushes) >= 2, "two intervals")
        server.post("api/v1/stop")
        await_empty_queue(server)
        download = decode(server.get("api/v1/profile", from_=0, format="otlp").body)
        server.stop()
    for push in receiver.pushes:
        assert (push.path, push.parameters) == ("/v1development/profiles", {})
        assert [push.headers[name] for name in ("Content-Type", "Content-Encoding", "Authorization")
                ] == ["application/x-protobuf", "gzip", "Bearer sesame"]
    assert sums(received(receiver.pushes), lambda sample: (
        sample.resource["service.name"], sample.resource["zone"], sample.attributes["process.pid"]
    )) == {("waits", "eu", target.pid): harness.total(
        harness.stacks("report", *finished_files(folder)))}
    assert sums(download) == sums(received(receiver.pushes))


def test_services_and_links_share_a_request(tmp_path):
    trace = "5b" * 16
    samples = steady("a", 4, service="shop", pod_name="api-0") + steady("b", 2)
    store(tmp_path, START, sorted(samples, key=lambda sample: sample[0]), unsent=True,
          spans=[("request", trace, 10_000, 20_000)])
    with Receiver(lambda *_: OK).start() as receiver, idle_server(
            tmp_path, "--push-otlp", f"{receiver.url}/otlp/v1development/profiles") as server:
        await_empty_queue(server)
    assert [push.path for push in receiver.pushes] == ["/otlp/v1development/profiles"]
    assert sums(received(receiver.pushes), lambda sample: (
        sample.frames[0].function, sample.resource.get("k8s.pod.name"), sample.link[:1],
        sample.time_ns // 10**6)) == {("a", "api-0", (), START): 3, ("b", None, (), START): 2,
                                      ("a", "api-0", (trace,), START): 1}


@pytest.mark.parametrize("answer, dropped, said", [
    ({"rejectedProfiles": 1, "errorMessage": "too old"}, 1, "1 of its profiles rejected: too old"),
    ({"rejectedProfiles": 1, "errorMessage": "x" * 100_000}, 1, "is not sent again"),
    ({"errorMessage": "mind the gap"}, 0, "taken with a warning: HTTP status 200: mind the gap"),
    (b"\x08\x03\x12\x0bno such key", 1, "HTTP status 400: no such key")], ids=range(4))
def test_what_was_refused_in_part_or_whole_is_not_sent_again(tmp_path, answer, dropped, said):
    first = ((400, PROTOBUF, answer) if isinstance(answer, bytes) else
             (200, PROTOBUF, *encode("Response", {"partialSuccess": answer})))
    store(tmp_path, START, steady("a", 3), unsent=True)
    store(tmp_path, START + MINUTE, steady("b", 2), unsent=True)
    with Receiver(lambda _, number: OK if number else first).start() as receiver, \
            idle_server(tmp_path, "--push-otlp", receiver.url) as server:
        status = await_empty_queue(server)
        assert said in server.messages
    assert (status["sent"], status["dropped"]) == (2 - dropped, dropped)
    assert sums(received(receiver.pushes)) == {"a": 3, "b": 2}


@pytest.mark.parametrize("first", [(503, {}, b""), (429, {"Retry-After": 1}, b""),
                                   (200, {"Content-Type": "text/html"}, b"<p>Sign in")])
def test_a_passing_fault_is_tried_again(tmp_path, first):
    store(tmp_path, START, steady("a", 3), unsent=True)
    with Receiver(lambda _, number: OK if number else first).start() as receiver, \
            idle_server(tmp_path, "--push-otlp", receiver.url) as server:
        assert await_empty_queue(server)["dropped"] == 0
    once, again = receiver.pushes
    assert once.body == again.body


def test_a_large_interval_goes_in_parts_and_a_restart_repeats_none(tmp_path):
    counts = {f"function_{i}": 1 + i % 3 for i in range(600)}
    store(tmp_path, START, sorted((sample for name, count in counts.items()
                                   for sample in steady(name, count)), key=lambda one: one[0]),
          unsent=True)
    is_down = True

    def answer(*_):
        if len(gzip.decompress(receiver.body)) > 8000:
            return 413, {}, b""
        return (503, {}, b"") if is_down and len(receiver.taken()) == 2 else OK

    with Receiver(answer).start() as receiver:
        with idle_server(tmp_path, "--push-otlp", receiver.url):
            wait_until(lambda: any(push.status == 503 for push in receiver.pushes), "the outage")
        is_down = False
        with idle_server(tmp_path, "--push-otlp", receiver.url) as server:
            assert await_empty_queue(server)["dropped"] == 0
    found = received(receiver.taken())
    assert sums(found) == counts
    assert len({sample.time_ns for sample in found}) == len(receiver.taken()) > 3


def test_a_receiver_that_stalls_holds_up_neither_recording_nor_the_end(tmp_path):
    asked, released = threading.Event(), threading.Event()

    def stall(*_):
        asked.set()
        released.wait(harness.PATIENCE)
        return OK

    with Receiver(stall).start() as receiver, spinner() as target, \
            Server(tmp_path, "-p", target.pid, "--interval", 1, "--push-otlp",
                   receiver.url) as server:
        try:
            assert asked.wait(harness.PATIENCE)
            wait_until(lambda: server.status()["push"]["waiting"] >= 2, "later intervals")
            server.stop()
            assert not receiver.pushes
        finally:
            released.set()
    assert len(list((tmp_path / "unsent").iterdir())) == len(finished_files(tmp_path))


def test_one_server_pushes_to_one_store(tmp_path):
    with Receiver() as receiver:
        done = harness.symtool("serve", "--dir", tmp_path, "--push", receiver.url, "--push-otlp",
                               receiver.url, "--", "true", check=False)
    assert done.returncode == 2 and "not both" in done.stderr
