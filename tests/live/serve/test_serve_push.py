"""Pushes to a receiver on loopback, whose bodies Go's pprof reads. No Pyroscope is run."""
import base64
import re
import socket
import ssl
import time
from collections import Counter

import pytest

import harness
from harness import wait_until
from serve_support import (HOUR, MINUTE, Receiver, finished_files, idle_server, now_ms, pprof,
                           pprof_leaves, spinner, steady, store)
from servers import Server

START = now_ms() // 1000 * 1000 - HOUR // 2
OK = (200, {}, b"")


def await_empty_queue(server):
    return wait_until(lambda: not (push := server.status()["push"])["waiting"] and push, "pushes")


def test_each_interval_of_a_live_recording_arrives_once(tmp_path):
    folder = tmp_path / "store"
    with Receiver().start() as receiver, spinner() as target, \
            Server(folder, "-p", target.pid, "--interval", 1, "--service", "shop", "--push",
                   receiver.url + "/prefix/") as server:
        began = time.time()
        wait_until(lambda: len(receiver.pushes) >= 2, "two intervals")
        server.post("api/v1/stop")
        await_empty_queue(server)
        server.stop()
    for push in receiver.pushes:
        assert push.path == "/prefix/ingest" and push.parameters["format"] == "pprof"
        assert (push.labels["service_name"], push.labels["host"]) == ("shop", socket.gethostname())
        assert began - 60 < int(push.parameters["from"]) < int(push.parameters["until"])
        assert int(push.parameters["until"]) <= time.time() + 1
        assert "Authorization" not in push.headers and "X-Scope-OrgID" not in push.headers
    bodies = [push.body for push in receiver.pushes]
    stored = harness.stacks("report", *finished_files(folder))
    assert sum(pprof_leaves(tmp_path, bodies).values()) == harness.total(stored)
    raw = pprof(tmp_path, bodies[:1], "-raw")
    assert "PeriodType: cpu nanoseconds" in raw and "samples/count cpu/nanoseconds" in raw
    assert re.search(r"\bmain \S*waits\.c:\d+", raw)
    assert set(re.findall(r"(\w+):\[", raw)) == {"process"}


def test_the_last_interval_is_sent_at_the_end(tmp_path):
    with Receiver().start() as receiver, spinner() as target, \
            Server(tmp_path, "-p", target.pid, "--interval", "1h",
                   "--push", receiver.url) as server:
        server.await_samples(5)
        assert not receiver.pushes
        server.stop()
        assert [push.labels["service_name"] for push in receiver.pushes] == ["waits"]


def test_each_service_and_container_is_a_series(tmp_path):
    one, two, pod = "1" * 64, "2" * 64, "8f3c1b2a-0000-4000-8000-123456789abc"
    samples = (steady("a", 3, container=one, pod=pod, thread="x") + steady("b", 4, container=two) +
               steady("a", 2, container=one, pod=pod, thread="y") +
               steady("c", 6, process="odd{a=b},&\r\né"))
    store(tmp_path / "store", START, sorted(samples, key=lambda sample: sample[0]), unsent=True)
    store(tmp_path / "store", START - MINUTE, steady("recorded without --push", 1))
    with Receiver().start() as receiver, \
            idle_server(tmp_path / "store", "--push", receiver.url + "/ingest") as server:
        assert await_empty_queue(server) == {"waiting": 0, "sent": 1, "dropped": 0, "error": ""}
    shop = {"service_name": "shop", "host": "web-3"}
    assert [(push.labels, pprof_leaves(tmp_path, [push.body])) for push in receiver.pushes] == [
        ({**shop, "container": one, "pod": pod}, {"a": 5}), ({**shop, "container": two}, {"b": 4}),
        ({"service_name": "odd_a_b_______", "host": "web-3"}, {"c": 6})]
    push = receiver.pushes[0]
    assert push.path == "/ingest"
    assert (int(push.parameters["from"]), int(push.parameters["until"])) == (START // 1000,
                                                                             START // 1000 + 60)
    raw = harness.run("env", "TZ=UTC", harness.program("go"), "tool", "pprof", "-raw",
                      tmp_path / "0.pb.gz").stdout
    assert time.strftime("Time: %F %T +0000", time.gmtime(START // 1000)) in raw


def test_a_large_profile_is_cut_up_and_waiting_is_labelled(tmp_path):
    samples = [(i, f"f{i}", {"host": "h", "process": "p", "state": "lock"}) for i in range(4500)]
    store(tmp_path / "store", START, samples, unsent=True)
    with Receiver().start() as receiver, \
            idle_server(tmp_path / "store", "--push", receiver.url) as server:
        await_empty_queue(server)
    raws = [pprof(tmp_path, [push.body], "-raw") for push in receiver.pushes]
    assert [raw.count("state:[lock]") for raw in raws] == [4000, 500]
    assert all("wall/nanoseconds" in raw for raw in raws)
    assert len({re.search("Time: .*", raw)[0] for raw in raws}) == 2


def test_basic_authentication_and_a_tenant(tmp_path):
    store(tmp_path / "store", START, steady("a", 1), unsent=True)
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbfpass: word\r\n")
    with Receiver().start() as receiver, \
            idle_server(tmp_path / "store", "--push", receiver.url, "--push-user", "1234",
                        "--push-password-file", tmp_path / "password", "--push-tenant",
                        "team-a") as server:
        await_empty_queue(server)
    push, = receiver.pushes
    assert push.headers["Authorization"] == "Basic " + base64.b64encode(b"1234:pass: word").decode()
    assert push.headers["X-Scope-OrgID"] == "team-a"


def test_a_wrong_token_loses_nothing_and_may_be_replaced(tmp_path):
    def answer(headers, _):
        return OK if headers["Authorization"] == "Bearer new" else (401, {}, b"who?\x1b[2J\n")

    store(tmp_path / "store", START, steady("a", 1), unsent=True)
    (tmp_path / "token").write_text("old\n")
    with Receiver(answer).start() as receiver, \
            idle_server(tmp_path / "store", "--push", receiver.url, "--push-token-file",
                        tmp_path / "token") as server:
        assert "401: who?" in wait_until(lambda: server.status()["push"]["error"], "a refusal")
        (tmp_path / "token").write_text("new\n")
        assert await_empty_queue(server) == {"waiting": 0, "sent": 1, "dropped": 0, "error": ""}
        assert "401: who?" in server.messages and "\x1b" not in server.messages


def test_profiles_wait_on_disk_within_the_limit_and_across_a_crash(tmp_path):
    folder = tmp_path / "store"
    for i in range(20):
        store(folder, START + i * MINUTE, steady(f"f{i}", 1), unsent=True)
    with Receiver() as receiver:
        with idle_server(folder, "--push", receiver.url, "--max-size", "64K") as server:
            push = wait_until(lambda: (now := server.status()["push"])["error"] and now,
                              "a failure")
            assert (push["waiting"], push["dropped"]) == (16, 4)
            assert server.messages.count("removing profiles that were not pushed") == 1
        with idle_server(folder, "--push", receiver.url) as server:
            wait_until(lambda: server.status()["push"]["error"], "a failure")
            receiver.start()
            assert await_empty_queue(server)["sent"] == 16
    assert [int(push.parameters["from"]) for push in receiver.pushes] == [
        START // 1000 + 60 * i for i in range(4, 20)]
    assert not list((folder / "unsent").iterdir()) and len(finished_files(folder)) == 16


def test_a_restart_repeats_no_part_that_was_taken(tmp_path):
    samples = [(i, "f", {"host": "h", "process": name}) for i, name in enumerate("abc")]
    store(tmp_path, START, samples, unsent=True)
    with Receiver(lambda _, number: (503, {}, b"") if number else OK).start() as receiver:
        with idle_server(tmp_path, "--push", receiver.url):
            wait_until(lambda: len(receiver.pushes) > 1, "a failure")
        receiver.answer = lambda *_: OK
        with idle_server(tmp_path, "--push", receiver.url) as server:
            await_empty_queue(server)
    assert [push.labels["service_name"] for push in receiver.taken()] == ["a", "b", "c"]


def test_retries_back_off(tmp_path):
    answers = [(429, {"Retry-After": 2}, b""), (302, {"Location": "/elsewhere"}, b""),
               (422, {}, b'{"message":"pushing failed resource_exhausted: push rate limit"}'), OK]
    store(tmp_path, START, steady("a", 1), unsent=True)
    with Receiver(lambda _, number: answers[number]).start() as receiver, \
            idle_server(tmp_path, "--push", receiver.url) as server:
        assert await_empty_queue(server)["sent"] == 1
    pushes = receiver.pushes
    assert Counter((push.path, push.body) for push in pushes) == {("/ingest", pushes[0].body): 4}
    waits = [later.at - earlier.at for earlier, later in zip(pushes, pushes[1:])]
    assert waits[0] >= 2 and waits[1] >= 1 and waits[2] >= 2


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_refused_profile_does_not_block_the_rest(tmp_path, status):
    for i in range(2):
        store(tmp_path, START + i * MINUTE, steady("a", 1), unsent=True)
    refusal = (status, {}, b"too old")
    with Receiver(lambda _, number: OK if number else refusal).start() as receiver, \
            idle_server(tmp_path, "--push", receiver.url) as server:
        push = await_empty_queue(server)
        assert (push["sent"], push["dropped"], len(receiver.pushes)) == (1, 1, 2)
        assert f"not sent again: HTTP status {status}: too old" in server.messages


def test_a_server_that_hangs_does_not_hold_up_the_end(tmp_path):
    store(tmp_path, START, steady("a", 1), unsent=True)
    with socket.create_server(("127.0.0.1", 0)) as silent, \
            idle_server(tmp_path, "--push",
                        f"http://127.0.0.1:{silent.getsockname()[1]}") as server:
        silent.settimeout(harness.PATIENCE)
        with silent.accept()[0]:
            server.stop()
        assert "timed out" not in server.messages
    assert len(list((tmp_path / "unsent").iterdir())) == 1


def test_https_checks_the_certificate(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    harness.run(harness.program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out",
                certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    store(tmp_path / "store", START, steady("a", 1), unsent=True)
    with Receiver(context=context).start() as receiver:
        with idle_server(tmp_path / "store", "--push", receiver.url) as server:
            error = wait_until(lambda: server.status()["push"]["error"], "a failure")
            assert "certificate" in error
        with idle_server(tmp_path / "store", "--push", receiver.url, "--push-ca-file",
                         certificate) as server:
            assert await_empty_queue(server)["sent"] == 1
