"""A thread is one row, one lane and one choice, whatever its names."""
import pytest

import harness
from harness import symtool
from page_support import SECOND, STATES, Lanes, frame, make_page, samples, wait

WORK = [frame("work")]


@pytest.fixture(scope="module")
def renamed_page(tmp_path_factory):
    """Thread 11 has 50 samples under three names. Two other threads have its ID."""
    pool = {"host": "web-1", "process": "api", "pid": 10, "tid": 11}
    return make_page(tmp_path_factory.mktemp("renamed") / "renamed", [
        *samples(10, 0, WORK, **pool, thread="job-a"),
        *samples(25, 1, WORK, **pool, thread="job-b"),
        *samples(15, 2, WORK, **pool, thread="job-c"),
        *samples(30, 0, WORK, **{**pool, "tid": 12}, thread="hasher"),
        *samples(12, 0, WORK, **{**pool, "pid": 20}, thread="job-b"),
        *samples(8, 0, WORK, **{**pool, "host": "web-2"}, thread="job-b")])


def test_a_row_for_each_thread(browser, renamed_page):
    browser.open(renamed_page, "view=threads")
    assert [row.split(" ", 1)[1].partition(" api ")[0] for row in browser.texts(".row")] == [
        "50 50.0% job-b (11 of 10 on web-1) also job-a +1", "30 30.0% hasher (12)",
        "12 12.0% job-b (11 of 20 on web-1)", "8 8.0% job-b (11 of 10 on web-2)"]
    browser.click(".aliases")
    assert browser.texts(".names li") == ["50.0% job-b", "30.0% job-c", "20.0% job-a"]
    browser.fill("#search", "job-c")
    assert browser.text("#matches").endswith("and 1 thread")
    assert browser.text(".named .aliases") == "also job-c +1"
    browser.click(".named .link")
    assert browser.text("#totals").startswith("CPU: 50 samples")


def test_a_choice_for_each_thread_and_each_name(browser, renamed_page):
    browser.open(renamed_page)
    assert browser.texts("#filter-thread > option") == [
        "All", "job-b (11 of 10 on web-1) · 50.0%", "hasher · 30.0%",
        "job-b (11 of 20 on web-1) · 12.0%", "job-b (11 of 10 on web-2) · 8.0%"]
    assert browser.texts("#filter-thread optgroup option") == [
        "job-b · 45.0%", "job-c · 15.0%", "job-a · 10.0%"]
    for choice, count in [("job-b (11 of 10 on web-1)", 50), ("job-b (11 of 10 on web-2)", 8),
                          ("job-c", 15)]:
        browser.choose("thread", choice)
        assert browser.text("#totals").startswith(f"CPU: {count} samples")
    for link, count in [("job-a+(11)", 50), ("since-renamed+(12)", 30)]:
        browser.open(renamed_page, f"thread={link}")
        assert browser.text("#totals").startswith(f"CPU: {count} samples")


def test_a_lane_for_each_thread(browser, renamed_page):
    browser.open(renamed_page, "view=timeline")
    lanes = Lanes(browser)
    assert {lanes.color(0, at) for at in (0.02, 0.5, 0.96)} == {STATES["running"]}
    browser.call("mouse", "move", *lanes.point(0, -0.02))
    assert browser.text("#tooltip").endswith("job-b (11 of 10 on web-1) Also named job-c job-a")
    lanes.click(0, 0.96)
    assert "Thread job-c (11)" in browser.text("#sample")
    browser.click("#sample .link")
    assert browser.text("#totals").startswith("CPU: 50 samples")


def test_busy_threads_come_first_and_headings_sort(browser, tmp_path):
    """The idle ones have more time in all."""
    def thread(name, tid, process="api"):
        return {"thread": name, "tid": tid, "process": process, "pid": len(process)}

    browser.open(make_page(tmp_path / "wall", [
        wait("poll", 0, 10 * SECOND, "accept", **thread("idle-10", 1)),
        wait("sleep", 0, 9 * SECOND, "doze", **thread("idle-9", 2, "cron")),
        *samples(100, 0, WORK, state="running", **thread("light", 3)),
        wait("lock", SECOND, 7 * SECOND, "reserve", **thread("light", 3)),
        *samples(300, 0, WORK, state="running", **thread("busy", 4))]),
        "view=threads&measure=CPU+and+waiting")

    def order():
        return [name.split()[0] for name in browser.texts(".row .link")]

    assert order() == ["busy", "light", "idle-10", "idle-9"]
    assert browser.texts(".row")[1].startswith("10.0% 70.0% 101")
    for heading, expected in [("waiting", ["idle-10", "idle-9", "light", "busy"]),
                              ("thread", ["busy", "idle-9", "idle-10", "light"]),
                              ("process", ["busy", "light", "idle-10", "idle-9"]),
                              ("total", ["busy", "light", "idle-10", "idle-9"])]:
        browser.click(f"#sort-{heading}")
        assert order() == expected, heading
        assert browser.evaluate("document.activeElement.id") == f"sort-{heading}"


def test_a_real_pool_thread_is_the_busiest(browser, tmp_path):
    tid = symtool("record", "-o", tmp_path / "pool.html", "--", harness.DEBIAN_PYTHON,
                  harness.WORKLOADS / "python" / "renamed_pool.py").stdout.split()[0]
    browser.open(tmp_path / "pool.html", "view=threads")
    assert [i for i, row in enumerate(browser.texts(".row .link")) if f"({tid})" in row] == [0]
    browser.click(".row:first-child .aliases")
    assert len([name for name in browser.texts(".names .name") if "request-" in name]) > 1
