"""The page of a real `symtool serve`, in Chromium."""
import gzip
import time

import pytest

import harness
from harness import wait_until
from page_support import address, shows
from serve.serve_support import HOUR, MINUTE, idle_server, now_ms, spinner, steady, store
from servers import Server

NIGHT = (now_ms() - 5 * HOUR) // HOUR * HOUR
ZONE = {"timezoneId": "Asia/Kolkata"}  # five and a half hours ahead, all year
HOSTILE = "<img src=x onerror=alert(1)>"


def together(*lists):
    return sorted((sample for some in lists for sample in some), key=lambda sample: sample[0])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A calm minute, an hour later a busy one, and an hour after that the last."""
    folder = tmp_path_factory.mktemp("served") / "store"
    store(folder, NIGHT, together(steady("parse", 300), steady("vacuum", 100, process=HOSTILE)))
    store(folder, NIGHT + HOUR, together(steady("parse", 300), steady("retry", 900)),
          spans=[("deploy", "ab12", 30_000, 45_000)])
    store(folder, NIGHT + 2 * HOUR, steady("parse", 60))
    with idle_server(folder) as started:
        yield started


def period(start, length=MINUTE, side=""):
    return f"{side}since={start}&{side}until={start + length}"


def type_moment(browser, field, ms):
    local = time.gmtime(ms // 1000 + 330 * 60)
    browser.fill(field, time.strftime("%Y-%m-%dT%H:%M:%S", local).removesuffix(":00"))


def test_picking_a_period(browser, server):
    browser.visit(server.link, **ZONE)
    shows(browser, "CPU: 60 samples")
    assert int(address(browser)["until"]) == pytest.approx(NIGHT + 2 * HOUR + MINUTE, abs=2)

    browser.click(".quick button:text-is('15 min')")
    shows(browser, "There are no samples in that time range.")
    browser.click("#report .link")
    shows(browser, "CPU: 60 samples")
    browser.click(".quick button:text-is('All')")
    shows(browser, "CPU: 1,660 samples")

    type_moment(browser, "#since", NIGHT)
    type_moment(browser, "#until", NIGHT - MINUTE)
    browser.press("Enter")
    assert browser.text(".after .problem") == "Give a start, and a later end."
    type_moment(browser, "#until", NIGHT + 30_000)
    browser.press("Enter")
    shows(browser, "CPU: 200 samples, 2.00 s over 30.0 s")
    browser.choose("process", HOSTILE)
    shows(browser, "CPU: 50 samples")
    assert browser.evaluate("document.images.length") == 0
    browser.click("#clear-filters")

    stored = server.get("api/v1/overview").json()
    box = browser.call("locator", "#overview", "boundingBox")
    browser.drag(*((box["x"] + 62 + (box["width"] - 68) * (NIGHT + at - stored["from_ms"])
                    / (stored["to_ms"] - stored["from_ms"]), box["y"] + 20)
                   for at in (0.7 * HOUR, 1.3 * HOUR)))
    shows(browser, "CPU: 1,200 samples")
    browser.call("page", "goBack")
    shows(browser, "CPU: 200 samples")


@pytest.mark.full
def test_a_span_a_shared_link_and_downloads(browser, server, tmp_path):
    browser.visit(f"{server.link}&{period(NIGHT, 2 * HOUR)}&view=spans",
                  permissions=["clipboard-read", "clipboard-write"])
    browser.click(".row:has-text('deploy')")
    shows(browser, "CPU: 300 samples")
    browser.click("#narrow")
    shows(browser, "CPU: 300 samples, 3.00 s over 15.0 s")
    assert address(browser)["since"] == str(NIGHT + HOUR + 30_000)
    browser.click("#copy-link")
    shows(browser, "Copied", "#copy-link")
    copied = browser.evaluate("navigator.clipboard.readText()")
    assert server.token not in copied
    browser.visit(f"{copied}&token={server.token}")
    shows(browser, "deploy", "#open-span")

    def download(name):
        browser.click("#download")
        browser.call("download", f"#download-{name}", tmp_path / name)
        return (tmp_path / name).read_bytes()

    assert sorted(download("folded").decode().splitlines()) == [
        "shop;parse_[p] 75", "shop;retry_[p] 225"]
    assert b"retry" in gzip.decompress(download("pprof"))
    for name in ("svg", "speedscope", "json", "table", "text", "shown", "html"):
        assert b"retry" in download(name), name
    download("symrec")
    assert harness.total(harness.stacks("report", tmp_path / "symrec")) == 300


def test_comparing_two_periods(browser, server, tmp_path):
    browser.visit(f"{server.link}&{period(NIGHT + HOUR)}&view=functions", **ZONE)
    shows(browser, "CPU: 1,200 samples")
    browser.click("#compare")
    shows(browser, "0 samples before, 1,200 samples after")
    assert browser.text("#change") == "Nothing was recorded before, so no change is known."
    type_moment(browser, "#before_since", NIGHT)
    browser.press("Enter")
    shows(browser, "400 samples before, 1,200 samples after")
    assert browser.text("#change") == (
        "CPU: 6.7% → 20.0% of one CPU (+200.0%), recorded for 1.00 min and 1.00 min")
    browser.choose("compare", "share")
    assert browser.texts(".row")[0].startswith("+75.0 0.0% 75.0% +75.0 retry")
    browser.click("#download")
    assert not browser.call("locator", "#download-pprof", "count")
    browser.call("download", "#download-json", tmp_path / "diff.jsonl")
    changes = {row["function"]: row["total_after"] - row["total_before"]
               for row in harness.parse_stacks((tmp_path / "diff.jsonl").read_text())}
    assert changes == {"retry": 0.75, "parse": -0.5, "vacuum": -0.25}
    browser.click("#compare")
    shows(browser, "CPU: 1,200 samples")


def test_comparing_with_an_idle_period_or_one_without_the_process(browser, tmp_path):
    """From NIGHT on, a minute each: not recorded, idle, with only cron, and with only the shop."""
    def changes():
        browser.click("#download")
        browser.call("download", "#download-json", tmp_path / "diff.jsonl")
        return {row["function"]: (row["cores_before"], row["cores_after"], row["significant"])
                for row in harness.parse_stacks((tmp_path / "diff.jsonl").read_text())}

    def compare(before, after, more=""):
        browser.evaluate(f"location.hash = '{period(NIGHT + after * MINUTE)}&view=functions&"
                         f"{period(NIGHT + before * MINUTE, side='before_')}&{more}'")

    store(tmp_path / "store", NIGHT - MINUTE, [])
    store(tmp_path / "store", NIGHT + MINUTE, [])
    store(tmp_path / "store", NIGHT + 2 * MINUTE, steady("tidy", 600, process="cron"))
    store(tmp_path / "store", NIGHT + 3 * MINUTE, steady("parse", 1200))
    with Server(tmp_path / "store") as server:
        browser.visit(f"{server.link}&{period(NIGHT + 2 * MINUTE, 2 * MINUTE)}&from=10&to=70")
        shows(browser, "CPU: 700 samples")
        earlier = address(browser)
        for expected in "100 samples before", "CPU: 700 samples, 7.00 s over 1.00 min":
            browser.click("#compare")
            shows(browser, expected)
        assert address(browser) == earlier

        compare(1, 3)
        shows(browser, "CPU: 0.0% → 20.0% of one CPU")
        assert changes() == {"parse": (0, 0.2, True)}
        compare(2, 1)
        shows(browser, "CPU: 10.0% → 0.0% of one CPU (−100.0%)")
        assert changes() == {"tidy": (0.1, 0, True)}
        compare(2, 3, "process=shop")
        shows(browser, "CPU: 0.0% → 20.0% of one CPU")
        assert browser.texts(".row .name") == ["parse"]
        assert changes() == {"parse": (0, 0.2, True)}
        compare(0, 3)
        shows(browser, "Nothing was recorded before")
        browser.click("#download")
        browser.call("download", "#download-html", tmp_path / "diff.html")
    browser.open(tmp_path / "diff.html")
    assert browser.text("#change") == "Nothing was recorded before, so no change is known."


def test_a_download_has_the_pages_languages_and_rows(browser, server, tmp_path):
    def download(name):
        browser.click("#download")
        browser.call("download", f"#download-{name}", tmp_path / name)
        return (tmp_path / name).read_text()

    browser.visit(f"{server.link}&{period(NIGHT + HOUR)}&languages=native")
    shows(browser, "CPU: 1,200 samples")
    assert download("folded") == "shop 1200\n"
    browser.evaluate(f"location.hash = '{period(NIGHT + HOUR)}&view=functions&by=line'")
    shows(browser, "retry")
    assert "LINE" in download("table")


def test_no_period_runs_into_the_future(browser, server):
    browser.visit(f"{server.link}&{period(NIGHT + HOUR, 100 * HOUR)}", **ZONE)
    shows(browser, "CPU: 1,260 samples")
    wait_until(lambda: address(browser)["until"] == "now", "the period to end now")
    shows(browser, "CPU: 1,260 samples")
    hours = float(browser.text("#totals").split()[-2])
    assert hours == pytest.approx((now_ms() - NIGHT - HOUR) / HOUR, abs=0.03)

    type_moment(browser, "#since", now_ms() + HOUR)
    type_moment(browser, "#until", now_ms() + 2 * HOUR)
    browser.press("Enter")
    assert browser.text(".after .problem") == "That time has not come yet."
    type_moment(browser, "#since", NIGHT)
    assert browser.text(".after .problem") == ""
    browser.press("Enter")
    shows(browser, "CPU: 1,660 samples")
    assert address(browser) == {"since": str(NIGHT), "until": "now"}


def test_a_token_added_to_an_open_tab_signs_in_and_is_not_copied(browser, server):
    browser.visit(f"{server.url}#{period(NIGHT)}",
                  permissions=["clipboard-read", "clipboard-write"])
    shows(browser, "needs its token", "#sign-in")
    for addition in "&token=wrong", f"#token={server.token}":
        browser.evaluate(f"location.href += {addition!r}")
        shows(browser, *(("refused", "#sign-in") if "wrong" in addition else ["CPU: 400 samples"]))
    assert browser.evaluate("location.hash") == f"#{period(NIGHT)}"
    browser.click("#copy-link")
    shows(browser, "Copied", "#copy-link")
    assert browser.evaluate("navigator.clipboard.readText()") == f"{server.url}#{period(NIGHT)}"


def test_a_download_holds_what_is_shown(browser, tmp_path):
    """Names that are patterns, a range that ends within a millisecond, and each measure."""
    star = {"process": "a*", "thread": "11"}
    waits = [(at, "doze", {**star, "state": "sleep"}, 700) for at in range(0, MINUTE, 1000)]
    store(tmp_path / "store", NIGHT, together(
        steady("dense", 500, 100, **star, state="running"), waits,
        steady("other", 600, process="ab", state="running")))
    with Server(tmp_path / "store") as server:
        browser.visit(server.link)
        for fragment, count in [
                ("", 1100), ("measure=Waiting", 60), ("measure=CPU+and+waiting", 1160),
                ("process=a*", 500), ("process=a*&from=0.0103&to=0.0205", 51),
                ("measure=Waiting&thread=11&from=0.5&to=2.1", 3)]:
            browser.evaluate(f"location.hash = '{period(NIGHT)}&{fragment}'")
            shows(browser, f": {count:,} samples")
            browser.click("#download")
            browser.call("download", "#download-symrec", tmp_path / "shown.symrec")
            found = harness.stacks("report", tmp_path / "shown.symrec")
            assert harness.total(found) == count, fragment
        assert "1.00 s over 1.60 s" in browser.text("#totals")
        assert sum(stack["weight_ns"] for stack in found) == 10**9


def test_a_spike_in_a_weeks_history(browser, tmp_path):
    """A file of 15 s every half hour, and around the spike, all of them. There is no target."""
    start = NIGHT - 30 * 24 * HOUR
    spike = start + 100 * HOUR
    for at in {*range(start, start + 168 * HOUR, HOUR // 2),
               *range(spike - 15 * MINUTE, spike + 15 * MINUTE, 15_000)}:
        busy = at == spike
        store(tmp_path, at, steady("storm" if busy else "calm", 3000 if busy else 15, 15_000),
              length_ms=15_000)
    with Server(tmp_path) as server:
        browser.visit(f"{server.link}&view=functions")
        shows(browser, "Not profiling", "#server")
        browser.click(".quick button:text-is('1 min')")
        shows(browser, "CPU: 15 samples")
        assert browser.call("locator", "#overview text >> nth=0", "textContent") == "200%"
        box = browser.call("locator", "#overview", "boundingBox")
        place = box["x"] + 62 + (box["width"] - 68) * 100 / 167.5, box["y"] + 20
        browser.call("mouse", "click", *place)
        shows(browser, "storm")
        assert "Peak 200%" in browser.text("#tooltip")
        assert address(browser)["since"] == str(spike + 7500 - 30_000)

        def middle():
            browser.call("mouse", "move", box["x"] + 28 + box["width"] / 2, box["y"] + 20,
                         {"steps": 2})
            return browser.text("#tooltip")

        for _ in range(5):
            browser.click("#overview-in")
        wait_until(lambda: middle().endswith("CPU 200%"), "the spike to fill a bar")
        marked = browser.evaluate("document.querySelector('#overview .after').width.baseVal.value")
        assert marked / (box["width"] - 68) == pytest.approx(4**5 / (167.5 * 60), abs=0.005)


def test_the_token_the_button_and_a_server_that_goes_away(browser, tmp_path):
    token = "correct+horse/battery=staple-0123456789"
    (tmp_path / "token").touch(0o600)
    (tmp_path / "token").write_text(token)
    with spinner() as target, Server(tmp_path / "store", "-p", target.pid, "--paused",
                                     "--token-file", tmp_path / "token", token=token) as server:
        browser.visit(server.url)
        browser.fill("#token", "wröng")
        browser.press("Enter")
        shows(browser, "The server refused that token.", "#sign-in")
        browser.fill("#token", token)
        browser.press("Enter")
        shows(browser, "Nothing is recorded yet.")

        browser.click("#power")
        shows(browser, "Stop profiling", "#power")
        assert server.status()["recording"]
        server.await_samples(5)
        browser.visit(f"{server.url}#token={token}&since=now-1h&view=functions")
        shows(browser, "spin")
        assert set(address(browser)) == {"since", "until", "view"}
        browser.click("#power")
        shows(browser, "Start profiling", "#power")
        assert not server.status()["recording"]

        server.stop()
        browser.click("#compare")
        shows(browser, "The server does not answer. Try again")


@pytest.mark.full
def test_a_thinned_period_says_so_and_a_filter_brings_more(browser, tmp_path):
    store(tmp_path / "store", NIGHT,
          together(steady("parse", 300_000), steady("rare", 77, process="cron")))
    with idle_server(tmp_path / "store") as server:
        browser.visit(server.link)
        shows(browser, "1 sample in 2", "#thinned")
        assert "samples, ~" in browser.text("#totals")
        browser.choose("process", "cron")
        shows(browser, "CPU: 77 samples")
        wait_until(lambda: not browser.text("#thinned"), "the notice to go")
        browser.choose("process", "")
        shows(browser, "1 sample in 2", "#thinned")
