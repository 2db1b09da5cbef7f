"""Ranges, filters, comparisons and downloads, of files whose contents are known."""
import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import harness
from harness import wait_until
from serve_support import HOUR, MINUTE, idle_server, leaves, now_ms, pprof_leaves, steady, store

START = now_ms() // MINUTE * MINUTE - HOUR
PROFILE, DIFF = "api/v1/profile", "api/v1/diff"
CONTAINER = "c0ffee" + "0" * 58


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    store(folder, START, steady("calm", 60))
    store(folder, START + MINUTE, steady("spike", 600, thread="worker"), uptime_ms=HOUR + MINUTE)
    store(folder, START + 3 * MINUTE, steady("tidy", 30, process="cron", container=CONTAINER),
          uptime_ms=HOUR + 3 * MINUTE)
    with idle_server(folder) as server:
        yield server


def test_status_and_overview(server):
    status = server.status()
    assert (status["first_ms"], status["last_ms"]) == (START, START + 4 * MINUTE)
    assert (status["files"], status["recording"], status["push"]) == (3, False, None)
    assert server.get("api/v1/overview", to=START + 4 * MINUTE, buckets=8).json() == {
        "from_ms": START, "to_ms": START + 4 * MINUTE, "step_ms": 30_000,
        "cpu_ms": [300, 300, 3000, 3000, 0, 0, 150, 150],
        "recorded_ms": [30_000] * 4 + [0, 0] + [30_000] * 2}


def test_files_that_overlap_make_no_spike(tmp_path):
    """As they do in wall mode, where a wait is written when it ends."""
    store(tmp_path, START, steady("f", 100, 10_000), length_ms=10_000)
    store(tmp_path, START + 8000, steady("f", 100, 12_000), length_ms=12_000)
    with idle_server(tmp_path) as server:
        overview = server.get("api/v1/overview", to=START + 20_000, buckets=10).json()
    assert overview["cpu_ms"] == [200] * 10


def test_the_overview_keeps_peaks_and_a_brief_file_makes_none(tmp_path):
    """A tenth of a CPU, but for 15 s of a whole one. SIGKILL and SIGTERM each left a brief file."""
    for i in range(8):
        store(tmp_path, START + i * 15_000, steady("f", 1500 if i == 5 else 150, 15_000),
              length_ms=15_000)
    store(tmp_path, START + 2 * MINUTE, steady("f", 2, 5), length_ms=5)
    store(tmp_path, START + 30 * MINUTE, steady("f", 1, 1), length_ms=1)
    with idle_server(tmp_path) as server:
        coarse = server.get("api/v1/overview", to=START + HOUR, buckets=3, peaks=1).json()
        fine = server.get("api/v1/overview", from_=START + 119_000, to=START + 121_000,
                          buckets=2000, peaks=1).json()
    assert coarse["peak_cpus"] == [1, 0.01, 0] and coarse["peak_at_ms"][0] == START + 82_500
    assert coarse["cpu_ms"] == [25_520, 10, 0]
    assert max(fine["peak_cpus"]) == pytest.approx(0.1, abs=0.002)


def test_a_snapshot_leaves_out_what_was_stored_later(tmp_path):
    """The later waits began before the first answer's end, as long ones do."""
    def wait(function):
        return 9500, function, {"state": "sleep"}, 5000

    store(tmp_path, START, steady("first", 60))
    with idle_server(tmp_path) as server:
        begun, current = steady("second", 10, 10_000), tmp_path / "current.symrec"
        store(tmp_path, START + MINUTE, begun).rename(current)
        snapshot = server.get(PROFILE, from_=0).headers["Symtool-Snapshot"]

        def check():
            reply = server.get(PROFILE, from_=0, format="json", snapshot=snapshot)
            assert leaves(harness.parse_stacks(reply.body.decode())) == {"first": 60, "second": 10}
            assert reply.headers["Symtool-Lost"] == "0" and "late" in leaves(server.stacks())

        store(tmp_path, START + MINUTE, [*begun, wait("late")]).rename(current)
        check()
        current.unlink()
        store(tmp_path, START + MINUTE, [*begun, wait("late")])
        store(tmp_path, START + MINUTE - 1, [wait("later")], length_ms=2 * MINUTE)
        store(tmp_path, START + 5 * MINUTE, [wait("latest")]).rename(current)
        check()


def test_exact_filters_measures_and_decimals(tmp_path):
    store(tmp_path, START, [
        (0.25, "star", {"process": "a*", "state": "running"}),
        (0.75, "plain", {"process": "ab", "state": "running", "pod": "p"}),
        (1, "doze", {"process": "ab", "state": "sleep"}), (2, "bell", {"process": "a\a"})])
    with idle_server(tmp_path) as server:
        for parameters, expected in [
                ({"exact": "process:a*"}, {"star"}), ({"exact": "process:a\\x07"}, {"bell"}),
                ({"exact": ["process:ab", "pod:"]}, {"doze"}), ({"measure": "waiting"}, {"doze"}),
                ({"measure": "cpu", "process": "ab"}, {"plain"}),
                ({"from_": f"{START}.251", "to": f"{START}.750001"}, {"plain"})]:
            assert set(leaves(server.stacks(**parameters))) == expected, parameters


def test_a_range_cuts_across_files(server):
    found = server.stacks(from_=START + 50_000, to=START + 61_000)
    assert leaves(found) == {"calm": 10, "spike": 10}
    assert leaves(server.stacks(from_="now-9h", to="now")) == {"calm": 60, "spike": 600, "tidy": 30}
    page = server.get(PROFILE, from_=START + 50_000, to=START + 61_000)
    assert page.json()["started"] == START + 50_000 and page.headers["Symtool-Thinning"] == "1"
    assert "tidy" not in page.json()["strings"] and "Content-Disposition" not in page.headers
    assert not server.stacks(from_="now")
    empty = server.get(PROFILE, from_=START + 2 * MINUTE, to=START + 3 * MINUTE)
    assert empty.status == 404 and "no samples" in empty.json()["error"]


def test_filters(server):
    assert leaves(server.stacks(process="cr*")) == {"tidy": 30}
    assert leaves(server.stacks(container="c0ffee")) == {"tidy": 30}
    assert leaves(server.stacks(process=["cron", "shop"], thread="worker")) == {"spike": 600}
    assert "filters" in server.get(PROFILE, from_=0, process="--help").json()["error"]


def test_a_wait_counts_for_its_part_in_the_range(tmp_path):
    store(tmp_path, START, [(1000, "doze", {"state": "sleep"}, 2000)])
    with idle_server(tmp_path) as server:
        wait, = server.stacks(from_=START + 2500, to=START + 9000)
        assert wait["weight_ns"] == 500 * 10**6


def test_a_span_picks_samples_from_the_file_before_its_own(tmp_path):
    waiting = [(59_000, "doze", {"state": "sleep"}, 1000)]
    store(tmp_path, START, steady("early", 60) + waiting,
          spans=[("GET /", "aa", 0, 3000), ("step", "", 59_100, 59_200)])
    store(tmp_path, START + MINUTE, steady("late", 60), uptime_ms=HOUR + MINUTE,
          spans=[("GET /slow", "bb", -2000, 5000), ("step", "", -700, -500)])
    with idle_server(tmp_path) as server:
        assert leaves(server.stacks(trace="BB")) == {"early": 2, "doze": 1, "late": 5}
        assert leaves(server.stacks(span="GET *", to=START + 58_500)) == {"early": 4}
        assert [piece["weight_ns"] // 10**6 for piece in server.stacks(span="step")] == [100, 200]
        assert not server.stacks(span="GET /", trace="bb")
        download = tmp_path / "slow"
        download.write_bytes(server.get(PROFILE, from_=0, trace="bb", format="symrec").body)
    assert leaves(harness.stacks("report", download, "--span", "step")) == {"doze": 2}


def test_a_comparison(server):
    ranges = {"before_from": START, "before_to": START + MINUTE, "from_": START + 30_000,
              "to": START + 69_000}
    rows = harness.parse_stacks(server.get(DIFF, format="json", **ranges).body.decode())
    assert {row["function"]: (row["own_before"], row["own_after"]) for row in rows} == {
        "calm": (1, 0.25), "spike": (0, 0.75)}
    origins = server.get(DIFF, **ranges).json()["origins"]
    assert {each["before"] for each in origins} == {True, False}
    for name in "html", "svg", "table":
        assert b"spike" in server.get(DIFF, format=name, **ranges).body


def test_a_comparison_with_a_side_that_has_no_samples(server):
    def ask(before, after, **more):
        return server.get(DIFF, before_from=START + before * MINUTE,
                          before_to=START + (before + 1) * MINUTE, from_=START + after * MINUTE,
                          to=START + (after + 1) * MINUTE, **more)

    row, = harness.parse_stacks(ask(2, 1, format="json").body.decode())
    assert (row["total_after"], row["significant"]) == (1, False) and "cores_before" not in row
    assert ask(1, 2, format="table").body.startswith(b"Nothing was recorded after")
    for sides in (1, 3), (3, 1):
        row, = harness.parse_stacks(ask(*sides, format="json", process="cron").body.decode())
        assert sorted([row["cores_before"], row["cores_after"]]) == [0, 0.005]
        assert row["significant"]
        picture = ask(*sides, format="svg", process="cron").body
        assert b"0.5% " in picture and b" before, " in picture and b"nan" not in picture
    assert b"+0.300" in ask(1, 3, format="table", process="cron", compare="total").body
    assert ask(2, 5).status == 404


def test_rates_count_overlapping_files_once_and_the_cpu_of_unlike_modes(tmp_path):
    """The later two are of wall mode, and the last reaches back for a wait."""
    store(tmp_path, START, steady("f", 600))
    store(tmp_path, START + MINUTE, steady("f", 300, 30_000, state="running"), length_ms=30_000)
    store(tmp_path, START + 70_000, [(0, "doze", {"state": "sleep"}, 25_000), *(
        (20_000 + at, *rest) for at, *rest in steady("f", 300, 30_000, state="running"))],
        length_ms=50_000)
    with idle_server(tmp_path) as server:
        row = server.get(DIFF, before_from=START, before_to=START + MINUTE, from_=START + MINUTE,
                         format="json").json()
    assert (row["function"], row["cores_before"], row["cores_after"]) == ("f", 0.1, 0.1)


def test_downloads(server, tmp_path):
    def download(name):
        reply = server.get(PROFILE, from_=START + 50_000, format=name)
        assert reply.status == 200 and reply.headers.get_content_disposition() == "attachment"
        path = tmp_path / reply.headers.get_filename()
        path.write_bytes(reply.body)
        return path

    expected = {"calm": 10, "spike": 600, "tidy": 30}
    for name in "symrec", "json", "folded":
        done = harness.symtool("report", download(name), "-f", "json")
        assert leaves(harness.parse_stacks(done.stdout)) == expected
        assert "warning" not in done.stderr
    assert pprof_leaves(tmp_path, [download("pprof").read_bytes()]) == expected
    assert len(json.loads(download("speedscope").read_text())["profiles"]) == 3
    for name in "html", "svg", "table", "text":
        assert "spike" in download(name).read_text()


@pytest.mark.parametrize("path, complaint", [
    ("profile?from=yesterday", "not 'yesterday'"), ("profile?from=-1", "A time is"),
    ("profile?to=99999999999999999999", "A time is"), ("profile?from=now-nanh", "A time is"),
    ("profile?from=5&to=5", "end after"), ("profile?from=1&from=2", "too often"),
    ("profile?format=exe", "one of page, html"), ("profile?proces=a", "no parameter 'proces'"),
    ("profile?%22%0a%ff=1", "no parameter '\"\n\ufffd'"), ("profile?process=a%00b", "NUL"),
    ("profile?" + "process=a&" * 40, "too often"), ("profile?" + "a=b&" * 100, "too many"),
    ("diff", "before_from"), ("diff?before_from=1&before_to=2&format=pprof", "one of"),
    ("profile?exact=java", "process:java"), ("profile?measure=wall", "all|cpu|waiting"),
    ("profile?snapshot=1.2", "earlier answer"), ("profile?from=1.5x", "A time is"),
    ("profile?by=class", "function|line"), ("profile?compare=rate", "no parameter"),
    ("overview?buckets=0", "buckets"), ("overview?buckets=2001", "buckets"),
], ids=lambda value: value[:30])
def test_a_bad_query_says_what_is_wrong(server, path, complaint):
    reply = server.get(f"api/v1/{path}")
    assert reply.status == 400 and complaint in reply.json()["error"]


def test_a_long_range_is_thinned_and_says_so(tmp_path):
    samples = sorted(steady("common", 15_000) + steady("rare", 5_000, process="cron"),
                     key=lambda sample: sample[0])
    first = store(tmp_path, START, samples)
    for i in range(1, 30):
        os.link(first, str(first).replace("_60000ms", f"_{MINUTE + i}ms"))
    with idle_server(tmp_path) as server:
        whole = server.get(PROFILE, from_=0, format="speedscope")
        assert whole.headers["Symtool-Thinning"] == "3" and "1 in 3" in whole.json()["name"]
        assert [sum(thread["weights"]) for thread in whole.json()["profiles"]] == pytest.approx(
            [450_000, 150_000], rel=0.02)
        assert server.get(PROFILE, from_=0, process="cron").headers["Symtool-Thinning"] == "1"
        assert b"common_[p] 450000\n" in server.get(PROFILE, from_=0, format="folded").body


def test_queries_are_few_at_a_time_and_cannot_harm_the_server(tmp_path):
    """A named pipe among the files keeps each query waiting for as long as the test likes."""
    def workers():
        found = []
        for children in Path(f"/proc/{server.pid}/task").glob("*/children"):
            try:
                found += [int(pid) for pid in children.read_text().split()
                          if Path(f"/proc/{pid}/comm").read_text() == "symtool-query\n"]
            except OSError:  # it has just ended
                continue
        return found

    store(tmp_path, START, steady("calm", 60))
    stuck = store(tmp_path, START + 10 * MINUTE, steady("never", 1))
    stuck.unlink()
    os.mkfifo(stuck)
    with ThreadPoolExecutor(2) as pool, idle_server(tmp_path) as server:
        with socket.create_connection(("127.0.0.1", server.port)) as impatient:
            impatient.sendall(b"GET /api/v1/profile?from=0 HTTP/1.1\r\nHost: localhost\r\n" +
                              f"Authorization: Bearer {server.token}\r\n\r\n".encode())
            abandoned, = wait_until(workers, "a query to start")
            doomed = pool.submit(server.get, PROFILE, from_=0)
            wait_until(lambda: len(workers()) == 2, "a second query")
            third = pool.submit(server.stacks, to=START + MINUTE)
            assert server.status()["files"] == 2
            with pytest.raises(TimeoutError):
                third.result(0.5)
        assert leaves(third.result()) == {"calm": 60}
        wait_until(lambda: abandoned not in workers(), "the abandoned query to end")
        os.kill(workers()[0], signal.SIGKILL)
        assert doomed.result().status == 500 and "killed" in doomed.result().json()["error"]
        pool.submit(server.get, PROFILE, from_=0)
        wait_until(workers, "a query to start")
        os.kill(server.pid, signal.SIGTERM)
        assert server.process.wait(60) == 0
