"""The list of spans in Chromium, and what opening one does to the other views."""
import json
import os

import pytest

import harness
from harness import symtool
from page_support import STATES, Lanes
from spans.spans_support import SHOP, Crafted

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def spans_page(tmp_path_factory):
    """Times are ms after the first sample.

    cart    running 0-100 (price), lock 100-400, running 500-550 (log), sleep 550-1000
    search  running 0-200 (rank), network 200-1000
    """
    recording = Crafted()
    cart, search = ({"pid": 10, "tid": tid, "process": "api", "thread": name}
                    for tid, name in [(11, "cart"), (12, "search")])
    stretches = [(cart, "running", "price", 0, 100), (cart, "lock", "reserve", 100, 400),
                 (cart, "running", "log", 500, 550), (cart, "sleep", "idle", 550, 1000),
                 (search, "running", "rank", 0, 200), (search, "network", "fetch", 200, 1000)]
    for at in range(0, 1000, 10):
        for thread, state, function, start, end in stretches:
            length = 10 if state == "running" else end - start
            if at in range(start, end, length):
                recording.sample(function, 5000 + at, length, state=state, **thread)
    recording.span("reserve stock", 5100, 5400, "aa11", tid=11)
    recording.span("POST /cart", 5000, 5400, "aa11", tid=11)
    recording.span("GET /search", 5000, 5250, "bb22", pid=10, tid=12)
    recording.span(HOSTILE, 4990, 5010, HOSTILE)
    folder = tmp_path_factory.mktemp("spans")
    symtool("report", recording.write(folder / "api.symrec"), "-o", folder / "api.html")
    return folder / "api.html"


def test_the_list_is_slowest_first_and_filters(browser, spans_page):
    browser.open(spans_page, "view=spans")
    assert browser.texts(".row") == [
        "400 ms POST /cart 100 ms 300 ms lock 75% 0.000 s cart (11) aa11",
        "300 ms reserve stock 0 ms 300 ms lock 100% 0.100 s cart (11) aa11",
        "250 ms GET /search 200 ms 50.0 ms running 80% 0.000 s search (12) bb22",
        f"20.0 ms {HOSTILE} ~20.0 ms (2 samples) 0 ms running ~100% -0.010 s All threads {HOSTILE}"]
    assert browser.evaluate("document.images.length") == 0
    for text, expected in [("AA11", ["POST /cart", "reserve stock"]), ("nothing", []),
                           ("/search", ["GET /search"])]:
        browser.fill("#search", text)
        assert browser.texts(".row .name") == expected
        assert browser.text("#matches") == f"{len(expected)} of 4"
    browser.fill("#search", "")
    browser.choose("thread", "search")
    assert browser.texts(".row .name") == ["GET /search", HOSTILE]
    browser.fill("#from", "0.1")
    browser.press("Enter")
    assert browser.texts(".row .name") == ["GET /search"]


def test_a_span_opens_on_the_timeline_and_narrows_the_views(browser, spans_page):
    browser.open(spans_page, "view=spans")
    browser.call("locator", ".opener >> nth=1", "focus")
    browser.press("ArrowUp", "Enter")
    assert browser.text("[aria-selected=true]") == "Timeline"
    assert browser.text("#open-span") == "Span POST /cart 400 ms ×"
    assert browser.texts("#states button") == [
        "running 100 ms", "lock 300 ms", "network 0 ms", "sleep 0 ms"]
    # The rows: the span of all threads, cart, its two spans, and only then the busier thread.
    lanes = Lanes(browser)
    assert [lanes.color(row, 0.7) for row in (1, 4)] == [STATES["lock"], STATES["network"]]

    browser.press("2")
    assert browser.texts(".row .name") == ["reserve", "price"]
    report = symtool("report", spans_page.with_suffix(".symrec"), "--span", "POST /cart", "-f",
                     "json").stdout
    assert sum(stack["weight_ns"] for stack in harness.parse_stacks(report)) == 400 * 10**6
    assert "100 ms CPU and 300 ms waiting over 400 ms" in browser.text("#totals")

    browser.press("5")
    lanes.click(3, 0.7)
    browser.open(spans_page, browser.evaluate("location.hash")[1:])
    assert browser.text("#open-span") == "Span reserve stock 300 ms ×"
    browser.click("#open-span button")
    assert browser.text("#totals").startswith("CPU: 35 samples")


def test_closing_a_span_brings_back_the_range_and_the_focus_stays(browser, spans_page):
    browser.open(spans_page, "view=spans&from=0.05&to=0.6")
    earlier = browser.text("#totals")
    browser.call("locator", ".opener >> nth=0", "focus")
    browser.press("Enter")
    assert browser.evaluate("document.activeElement.id") == "lanes"
    browser.press("+", "+")
    Lanes(browser).click(3, 0.7)  # another span, from within the first
    assert "reserve stock" in browser.text("#open-span")
    browser.press("+")
    assert browser.text("#totals").endswith("over 174 ms")
    browser.click("#open-span button")
    assert Lanes(browser).range() == (0.05, 0.6) and browser.text("#totals") == earlier
    assert browser.evaluate("document.activeElement.id") == "lanes"


def test_another_threads_flame_graph_during_a_span(browser, spans_page):
    browser.open(spans_page, "view=spans")
    browser.click(".row:has-text('reserve stock')")
    Lanes(browser).click(3, 0.2)
    assert "search (12)" in browser.text("#sample")
    browser.click("#sample .link")
    assert browser.text("#totals") == "CPU: 10 samples, 100 ms over 300 ms"
    assert browser.text("#open-span").startswith("During the span reserve stock")
    assert browser.hover_box(0.5, 2).startswith("rank")
    browser.choose("thread", "")
    browser.choose("measure", "Waiting")
    assert browser.text("#totals") == "Waiting: 1 sample, 300 ms over 300 ms"


def test_a_figure_from_a_few_samples_says_so(browser, tmp_path):
    recording = Crafted()
    for at in range(0, 1000, 10):
        recording.sample("work", 5000 + at, 10, tid=11)
    recording.span("hit", 5099, 5102, tid=11).span("missed", 5202, 5204, tid=11)
    symtool("report", recording.write(tmp_path / "brief.symrec"), "-o", tmp_path / "brief.html")
    browser.open(tmp_path / "brief.html", "view=spans")
    assert [row.partition(" 0.")[0] for row in browser.texts(".row")] == [
        "3.00 ms hit ~10.0 ms (1 sample)", "2.00 ms missed ~0 ms (0 samples)"]
    browser.click(".row:has-text('hit')")
    assert browser.text("#totals") == (
        "CPU: 1 sample, ~10.0 ms over 3.00 ms (too few CPU samples to be exact)")
    assert browser.texts("#states button") == ["running ~10.0 ms"]
    browser.press("2")
    assert browser.text(".row").startswith("~10.0 ms ~100.0%")
    browser.click("#open-span button")
    assert browser.text(".row").startswith("1.00 s 100.0%")


@pytest.mark.full
def test_spans_of_a_real_program(browser, tmp_path):
    os.mkfifo(tmp_path / "control")
    done = symtool("record", "--mode", "wall", "--control", tmp_path / "control", "-o",
                   tmp_path / "shop.html", "--", harness.DEBIAN_PYTHON, SHOP, 3,
                   tmp_path / "control", input="\n")
    truth = json.loads(done.stdout.split("SPANS")[1])
    slowest = max(truth, key=lambda span: span["end"] - span["begin"])
    browser.open(tmp_path / "shop.html", "view=spans")
    assert browser.text("#matches") == str(len(truth))
    assert browser.text(".row >> nth=0").endswith(f"({slowest['tid']}) {slowest['trace']}")
    browser.click(".row:has-text('query') >> nth=0")
    browser.press("2")
    names = browser.texts(".row .name")
    assert "serve" in names and "burn" not in names
