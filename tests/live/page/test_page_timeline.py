"""The timeline in Chromium, on a profile whose waits page_support.checkout() lays out."""
import pytest

import harness
from harness import symtool, wait_until
from page_support import (MS, SECOND, STATES, Lanes, checkout, frame, hover_chart, make_page,
                          samples, shop, wait)


@pytest.fixture(scope="module")
def checkout_page(tmp_path_factory):
    return make_page(tmp_path_factory.mktemp("page") / "checkout", checkout())


@pytest.fixture
def lanes(browser, checkout_page):
    browser.open(checkout_page, "view=timeline")
    return Lanes(browser)


def test_lanes_have_their_states_colours(browser, lanes):
    assert browser.texts("#states button") == [
        "running 1.00 s", "runqueue 500 ms", "lock 3.00 s", "network 1.50 s", "poll 10.0 s",
        "sleep 4.00 s"]
    for theme in ("light", "dark"):
        assert [lanes.color(0, at) for at in (0.055, 0.2, 0.45, 0.57, 0.9)] == [
            STATES[state] for state in ("running", "lock", "network", "runqueue", "sleep")], theme
        assert lanes.color(1, 0.5) == STATES["poll"]
        browser.press("t")


def test_a_click_shows_the_stack_and_a_link_keeps_it(browser, lanes, checkout_page):
    lanes.click(0, 0.35)
    # The lock's two pieces are one wait.
    assert browser.text("#sample").startswith(
        "lock waited 3.00 s From 1.000 s Thread worker (11) Process api (10)")
    assert browser.texts("#sample li") == ["futex_wait", "reserve app.py:7", "main app.py:5"]
    browser.open(checkout_page, browser.evaluate("location.hash")[1:])
    assert browser.text("#sample h3") == "lock waited 3.00 s"
    browser.click("#sample .link")
    assert browser.text("#totals").startswith("Waiting: 5 samples, 9.00 s")


def test_a_waits_stack_opens_at_the_programs_own_frame(browser, tmp_path):
    inner = [frame("schedule", "kernel"), frame("futex_wait", "kernel"),
             frame("sem_wait", "c", module="/usr/lib/libc.so.6"), frame("acquire_timed", "c"),
             frame("Queue.get", line=171, file="/usr/lib/python3.11/queue.py")]
    parked = wait("lock", 0, SECOND, "next_job", tid=5)
    parked["frames"][:1] = inner
    browser.open(make_page(tmp_path / "parked", [parked]), "view=timeline")
    Lanes(browser).click(0, 0.5)
    assert browser.texts("#sample .name:visible") == ["next_job", "main"]
    assert browser.text("#sample summary") == "5 inner frames: Queue.get"
    browser.click("#sample summary")
    assert browser.texts("#sample .name:visible") == [
        *(one["function"] for one in inner), "next_job", "main"]
    browser.call("mouse", "move", *Lanes(browser).point(0, 0.4))
    assert browser.texts("#tooltip li .name") == ["next_job", "main"]
    browser.press("4")
    assert browser.text(".row").endswith("[lock] next_job ← main")


@pytest.mark.parametrize("count", [1001, 1021, 1030, 1049])
def test_the_charts_last_bar_is_as_high_as_the_others(browser, tmp_path, count):
    """One CPU is busy throughout, and the end falls anywhere within a bar."""
    browser.open(make_page(tmp_path / "steady", [
        {**sample, "time_ns": 1000 * SECOND + i * 2 * MS, "weight_ns": 2 * MS}
        for i, sample in enumerate(samples(count, 0, [frame("work")]))]))
    assert {hover_chart(browser, at).split()[-1] for at in (0.5, 0.985, 0.9999)} == {"100%"}


def test_keys(browser, lanes):
    browser.call("locator", "#lanes", "focus")
    for key, expected in [("ArrowRight", "running 1 sample, 10.0 ms of CPU"),
                          ("ArrowDown", "poll waited 10.0 s"),
                          ("ArrowDown", "poll waited 10.0 s"),
                          ("ArrowUp", "network waited 1.50 s"),
                          ("ArrowRight", "runqueue waited 500 ms")]:
        browser.press(key)
        assert browser.text("#sample h3") == expected
    for key, expected in [("Enter", (5, 6.5)), ("Shift+ArrowRight", (5.3, 6.8)), ("0", (0, 10)),
                          ("Escape", (0, 10)), ("+", (2.5, 7.5)), ("-", (0, 10))]:
        browser.press(key)
        assert lanes.range() == expected, key
    assert not browser.texts("#sample h3")


def test_zooming_and_panning_set_the_range_of_every_view(browser, lanes):
    browser.call("keyboard", "down", "Shift")
    lanes.drag(0.2, 0.4)
    browser.call("keyboard", "up", "Shift")
    assert lanes.range() == pytest.approx((2, 4), abs=0.03)
    assert lanes.color(0, 0.9) == STATES["lock"]
    lanes.drag(0.75, 0.25)
    assert lanes.range() == pytest.approx((3, 5), abs=0.03)
    assert lanes.color(0, 0.9) == STATES["network"]

    browser.call("mouse", "move", *lanes.point(0, 0.5))
    browser.call("keyboard", "down", "Control")
    browser.call("mouse", "wheel", 0, -100)
    browser.call("keyboard", "up", "Control")
    wait_until(lambda: lanes.range()[0] > 3.2, "the wheel's zoom")
    assert sum(lanes.range()) / 2 == pytest.approx(4, abs=0.05)
    browser.press("1")
    assert browser.text("main").startswith("No “CPU” samples pass")
    browser.click("main .link")
    name, _, _, milliseconds, *_ = browser.hover_box(0.1, 2).split()
    assert name == "[lock]"
    assert float(milliseconds) == pytest.approx(1000 * (4 - lanes.range()[0]), abs=1)


def test_a_search_and_the_legend_pick_marks_out(browser, lanes):
    def coloured():
        return [lanes.color(0, at) in STATES.values() for at in (0.055, 0.2, 0.45)]

    browser.fill("#search", "reserve")
    assert coloured() == [False, True, False]
    browser.fill("#search", "")
    browser.click("#states button:has-text('network')")
    assert coloured() == [False, False, True]
    browser.choose("thread", "acceptor")
    browser.click("#states button:has-text('network')")
    assert lanes.color(0, 0.2) == STATES["poll"]


def test_a_storm_keeps_its_shares(browser, tmp_path):
    """One wait in ten was captured, and they are far narrower than a pixel."""
    storm = [wait(state, i * MS + offset, length, "spin", count=10, tid=5)
             for i in range(10_000)
             for state, offset, length in [("lock", 0, 75_000), ("sleep", MS // 2, 25_000)]]
    browser.open(make_page(tmp_path / "storm", storm[::-1]), "view=timeline")
    lanes = Lanes(browser)
    assert browser.texts("#states button") == ["lock 7.50 s", "sleep 2.50 s"]
    assert lanes.column(0, 0.5).count(STATES["lock"]) in (11, 12, 13)  # of 16 pixels
    lanes.click(0, 0.5)
    assert "Stands for 10 waits" in browser.text("#sample")


def test_cpu_samples_and_many_threads(browser, tmp_path):
    crowd = [sample for tid in range(100, 400) for sample in samples(
        1, 5, [frame(f"<b>job{tid}")], host="web-1", pid=99, tid=tid, thread=f"<i>t{tid}")]
    browser.open(make_page(tmp_path / "crowd", shop() + crowd), "view=timeline")
    lanes = Lanes(browser)
    assert browser.texts("#states button") == ["running 13.0 s"]
    assert [lanes.color(0, at) == STATES["running"] for at in (0.3, 0.5)] == [True, False]
    lanes.click(0, 0.3)
    assert browser.texts("#sample .name") == ["inflate", "parse", "main"]
    browser.evaluate("document.querySelector('#lanes').scrollTop = 103 * 22")
    lanes.click(0, 0.5005)
    assert browser.texts("#sample .name") == ["<b>job200"]
    assert "<i>t200 (200)" in browser.text("#sample")


def test_cpu_and_waiting_are_told_apart_in_every_view(browser, checkout_page):
    browser.open(checkout_page, "measure=CPU+and+waiting&thread=worker")
    assert "1.00 s CPU and 9.00 s waiting" in browser.text("#totals")
    assert browser.hover_box(0.5, 1).endswith("CPU 10.0% 1.00 s Waiting 90.0% 9.00 s")
    assert browser.text("#chart .key").startswith("CPU and waiting: threads by state running")
    for key in "23":
        browser.press(key)
        assert {"Total CPU", "Total waiting"} < set(browser.texts("th"))
        assert any(row.endswith(("1.00 s 9.00 s api", "1.00 s 9.00 s main app.py"))
                   for row in browser.texts(".row"))
    browser.press("4")
    assert browser.texts("th")[:2] == ["CPU use", "Waiting"]
    row, = browser.texts(".row")
    assert row.startswith("10.0% 90.0%") and "40.0% [sleep]" in row


def test_a_real_wall_recording(browser, tmp_path):
    script = ("import threading, time\n"
              "def nap(): time.sleep(1.5)\n"
              "sleeper = threading.Thread(target=nap, name='sleeper')\n"
              "sleeper.start(); sleeper.join()")
    symtool("record", "--mode", "wall", "-o", tmp_path / "wall.html", "--",
            harness.DEBIAN_PYTHON, "-c", script)
    browser.open(tmp_path / "wall.html", "view=timeline&search=^nap$")
    lanes = Lanes(browser)
    row, at = next((row, at / 20) for row in (0, 1) for at in range(1, 20)
                   if lanes.color(row, at / 20) == STATES["sleep"])
    lanes.click(row, at)
    state, _, seconds, unit = browser.text("#sample h3").split()
    assert (state, unit) == ("sleep", "s") and float(seconds) == pytest.approx(1.5, abs=0.1)
    assert browser.texts("#sample .name:visible")[0] == "nap"
