"""Pushes to a stand-in that refuses in the words of Pyroscope's source. No Pyroscope is run."""
import gzip
import hashlib
import json
import re
import time
from collections import Counter

import pytest

from exports import symrec_files as symrec
from exports.symrec_files import numbers, record
from harness import wait_until
from serve_support import (HOUR, MINUTE, MS, Receiver, idle_server, now_ms, pprof, pprof_leaves,
                           steady, store)

START = now_ms() // 1000 * 1000 - HOUR // 2
OK = (200, {}, b"")
MB = 1 << 20
RATE = "resource_exhausted: push rate limit (4.0 MiB) exceeded while adding 2.5 MiB"
SERIES = "resource_exhausted: Maximum active series limit exceeded (5000/5000), reduce the number"
SIZE = "invalid_argument: the profile with labels '{}' exceeds the size limit"


def refusal(message, status=422):
    prefix = "pushing IngestInput-pprof failed push series with index 0 and id  failed: "
    return status, {}, json.dumps({"code": "unknown", "message": prefix + message}).encode()


def pyroscope(judge):
    """`judge` takes a request's uncompressed profile, and gives the answer."""
    receiver = Receiver(lambda *_: judge(gzip.decompress(receiver.body)))
    return receiver.start()


def token_bucket(burst, per_second, refuse):
    """As golang.org/x/time/rate's AllowN."""
    state = {"tokens": burst, "at": time.monotonic()}

    def judge(profile):
        now = time.monotonic()
        state.update(tokens=min(burst, state["tokens"] + (now - state["at"]) * per_second), at=now)
        if len(profile) > state["tokens"]:
            return refuse
        state["tokens"] -= len(profile)
        return OK

    return judge


def long_names(count, length):
    labels = {"host": "h", "process": "shop"}
    return [(i, f"f{i}_" + hashlib.sha256(b"%d" % i).hexdigest() * (length // 64), labels)
            for i in range(count)]


def await_empty_queue(server):
    return wait_until(lambda: not (push := server.status()["push"])["waiting"] and push, "pushes")


def arrived(receiver):
    """How often each function of long_names() was taken."""
    profiles = [gzip.decompress(push.body) for push in receiver.taken()]
    return Counter(int(number) for profile in profiles
                   for number in re.findall(rb"f(\d+)_[0-9a-f]{64}", profile))


def test_a_profile_over_the_default_burst_arrives_whole_and_once(tmp_path):
    store(tmp_path / "store", START, long_names(3000, 960), unsent=True)
    store(tmp_path / "store", START + MINUTE, steady("later", 3), unsent=True)
    with pyroscope(token_bucket(2 * MB, 4 * MB, refusal(RATE))) as receiver, \
            idle_server(tmp_path / "store", "--push", receiver.url) as server:
        assert await_empty_queue(server) == {"waiting": 0, "sent": 2, "dropped": 0, "error": ""}
    assert max(len(gzip.decompress(push.body)) for push in receiver.pushes) <= MB
    bodies = [push.body for push in receiver.taken()]
    assert Counter(pprof_leaves(tmp_path, bodies).values()) == {1: 3000, 3: 1}
    times = {re.search("Time: .*", pprof(tmp_path, [body], "-raw"))[0] for body in bodies}
    assert len(times) == len(bodies), "Pyroscope would take some for copies"


@pytest.mark.parametrize("refuse", [refusal(RATE), refusal(RATE, 429), refusal(SIZE),
                                    (413, {}, b"")], ids=["1.x", "2.2", "size", "proxy"])
def test_a_lower_limit_is_found_by_splitting(tmp_path, refuse):
    store(tmp_path, START, long_names(500, 256), unsent=True)
    with pyroscope(lambda profile: refuse if len(profile) > 40_000 else OK) as receiver, \
            idle_server(tmp_path, "--push", receiver.url) as server:
        assert await_empty_queue(server) == {"waiting": 0, "sent": 1, "dropped": 0, "error": ""}
    assert arrived(receiver) == Counter(range(500)) and len(receiver.pushes) < 16


def test_namesakes_stay_apart_in_different_requests(tmp_path):
    samples = steady("/shop/views.py|index", 1) + steady("/blog/views.py|index", 2)
    store(tmp_path / "store", START, samples, unsent=True)
    with pyroscope(lambda profile: refusal(SIZE) if profile.count(b"/views.py") > 2 else OK) \
            as receiver, idle_server(tmp_path / "store", "--push", receiver.url) as server:
        await_empty_queue(server)
    assert [pprof_leaves(tmp_path, [push.body]) for push in receiver.taken()] == [
        {"shop/views.py:index": 1}, {"blog/views.py:index": 2}]


def test_a_restart_within_a_split_profile_repeats_no_sample(tmp_path):
    def judge(profile):
        if len(profile) > 40_000:
            return refusal(RATE)
        return (503, {}, b"") if receiver.taken() else OK

    store(tmp_path, START, long_names(500, 256), unsent=True)
    with pyroscope(judge) as receiver:
        with idle_server(tmp_path, "--push", receiver.url):
            wait_until(lambda: any(push.status == 503 for push in receiver.pushes), "an outage")
        receiver.answer = lambda *_: OK
        with idle_server(tmp_path, "--push", receiver.url) as server:
            await_empty_queue(server)
    assert arrived(receiver) == Counter(range(500)) and len(receiver.taken()) == 2


@pytest.mark.parametrize("message", [
    "unknown: at least 2 live replicas required, could only find 1", "internal: empty ring",
    "canceled: context canceled"])
def test_a_passing_fault_is_tried_again(tmp_path, message):
    store(tmp_path, START, steady("a", 1), unsent=True)
    with pyroscope(lambda _: OK if receiver.pushes else refusal(message)) as receiver, \
            idle_server(tmp_path, "--push", receiver.url) as server:
        assert await_empty_queue(server) == {"waiting": 0, "sent": 1, "dropped": 0, "error": ""}


def two_services(folder, files):
    for i in range(files):
        store(folder, START + i * MINUTE,
              steady("poison", 1, process="first") + steady("fine", 1, process="second"),
              unsent=True)


@pytest.mark.parametrize("message", [SERIES, "invalid_argument: profile is outside of ingestion"])
def test_a_lasting_refusal_costs_only_its_own_series(tmp_path, message):
    two_services(tmp_path, 2)
    with pyroscope(lambda profile: refusal(message) if b"poison" in profile else OK) as receiver, \
            idle_server(tmp_path, "--push", receiver.url) as server:
        assert await_empty_queue(server)["dropped"] == 2
    assert [push.status for push in receiver.pushes] == [422, 200] * 2


@pytest.mark.full
@pytest.mark.parametrize("refuse", [refusal(RATE), (500, {}, b"")], ids=["rate", "500"])
def test_a_request_that_always_fails_is_given_up(tmp_path, refuse):
    two_services(tmp_path, 3)
    with pyroscope(lambda profile: refuse if b"poison" in profile else OK) as receiver, \
            idle_server(tmp_path, "--push", receiver.url) as server:
        assert await_empty_queue(server)["dropped"] == 3
    assert [push.labels["service_name"] for push in receiver.taken()] == ["second"] * 3


@pytest.mark.full
def test_a_failing_request_lets_others_pass_and_is_sent_later(tmp_path):
    def judge(profile):
        return refusal("internal: panic") if b"poison" in profile and not receiver.taken() else OK

    two_services(tmp_path, 1)
    with pyroscope(judge) as receiver, idle_server(tmp_path, "--push", receiver.url) as server:
        assert await_empty_queue(server) == {"waiting": 0, "sent": 1, "dropped": 0, "error": ""}
    assert [push.labels["service_name"] for push in receiver.taken()] == ["second", "first"]


def test_a_damaged_file_counts_as_dropped(tmp_path):
    path = store(tmp_path, START, steady("a", 5), unsent=True)
    claims_more = path.name.replace("_5samples", "_9samples")
    for folder in tmp_path, tmp_path / "unsent":
        (folder / path.name).rename(folder / claims_more)
    with Receiver().start() as receiver, idle_server(tmp_path, "--push", receiver.url) as server:
        push = await_empty_queue(server)
    assert (push["dropped"], len(receiver.pushes)) == (1, 1) and "damaged" in push["error"]


def test_a_stack_that_is_too_deep_keeps_its_leaf_and_shows_a_gap(tmp_path):
    depth, path = 1500, store(tmp_path / "store", START, steady("a", 1), unsent=True)
    content = [record(symrec.STRING, numbers(i) + b"level%d\0" % i) +
               record(symrec.FRAME, numbers(i, i, 0, 0, 0, 0, 0, 0, 2, 0, 0, 7, 0))
               for i in range(1, depth + 1)]
    content += [record(symrec.STACK, numbers(1, depth, *range(1, depth + 1))),
                record(symrec.ORIGIN, numbers(1, 0, 0, 0, 0, 0)),
                record(symrec.SAMPLE, numbers(MS, 1, 1, 1, MS))]
    path.write_bytes(symrec.START + symrec.chunk(b"".join(content), 1, START * MS))
    with Receiver().start() as receiver, \
            idle_server(tmp_path / "store", "--push", receiver.url) as server:
        await_empty_queue(server)
    trace = pprof(tmp_path, [receiver.pushes[0].body], "-traces")
    frames = re.findall(r"level\d+|too-deep", trace)
    assert len(frames) <= 1000 and frames.count("too-deep") == 1
    assert (frames[0], frames[-1]) == ("level1", f"level{depth}")
