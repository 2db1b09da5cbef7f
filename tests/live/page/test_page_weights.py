"""The page weighs a sample by what it stands for, and says where that is an estimate."""
import pytest

from exports import symrec_files as symrec
from exports.symrec_files import numbers, record
from harness import symtool
from page_support import (MS, SECOND, Lanes, downloaded_boxes, frame, hover_chart, make_page,
                          write_stacks)
from spans.spans_support import Crafted


def spread(count, function, tid, **fields):
    """Evenly over ten seconds."""
    return [{"process": "api", "pid": 1, "tid": tid, "thread": function, **fields,
             "time_ns": 1000 * SECOND + i * 10 * SECOND // count, "frames": [frame(function)]}
            for i in range(count)]


def faults(**fields):
    """`heavy` has one sample in eleven, and nine tenths of the faults."""
    fields = {"event": "page-faults", "unit": "page-faults", **fields}
    return (spread(100, "heavy", 3, weight=90, **fields) +
            spread(1000, "light", 2, weight=1, **fields))


def test_two_equal_runs_at_different_rates(browser, tmp_path):
    runs = [write_stacks(tmp_path / f"{name}.jsonl",
                         spread(count, name, count, weight_ns=10 * SECOND // count))
            for name, count in [("slow", 100), ("fast", 1000)]]
    symtool("report", *runs, "-o", tmp_path / "both.html")
    browser.open(tmp_path / "both.html")
    assert browser.text("#totals").startswith("CPU: 1,100 samples, 20.0 s")
    assert browser.hover_box(0.48, 2).startswith("fast Total 50.0% 10.0 s 1,000 samples")
    assert browser.hover_box(0.52, 2).startswith("slow Total 50.0% 10.0 s 100 samples")
    assert sorted(browser.texts("#filter-thread option")) == ["All", "fast · 50.0%", "slow · 50.0%"]
    for view in ("functions", "tree", "threads"):
        browser.click(f"#tab-{view}")
        rows = [row for row in browser.texts(".row") if "slow" in row or "fast" in row]
        assert len(rows) == 2 and all(" 50.0% " in row for row in rows)
    assert symtool("report", *runs, "-f", "table").stdout.count(" 50.0%") == 4


def test_periods_in_every_view(browser, tmp_path):
    browser.open(make_page(tmp_path / "faults", faults()))
    assert browser.text("#totals").startswith("page-faults: 1,100 samples, 10,000 page-faults")
    assert browser.hover_box(0.88, 2).startswith("heavy Total 90.0% 9,000 page-faults 100 samples")
    assert hover_chart(browser, 0.5).endswith("page-faults 1K/s")
    boxes = downloaded_boxes(browser, tmp_path / "view.svg")
    heavy, light = (float(boxes[name].find("{*}rect").get("width")) for name in ("heavy", "light"))
    assert heavy / light == pytest.approx(9, 0.02)
    browser.click("#tab-functions")
    assert browser.texts(".row") == ["9,000 90.0% 9,000 90.0% heavy",
                                     "1,000 10.0% 1,000 10.0% light"]
    browser.click("#tab-tree")
    assert browser.texts(".row")[2] == "9,000 90.0% 9,000 90.0% heavy"
    browser.click("#tab-threads")
    assert browser.texts(".row")[0].startswith("– 9,000 90.0% heavy (3)")
    browser.click("#tab-timeline")
    assert browser.texts("#states button") == ["running 10,000 page-faults"]
    Lanes(browser).click(0, 0.5005)
    assert browser.text("#sample h3") == "running 1 sample, 90 page-faults"


def test_unlike_units_are_never_added(browser, tmp_path):
    stacks = [*spread(10, "price", 1, weight_ns=MS),
              *spread(10, "grow", 2, weight=64, unit="bytes"),
              *spread(30, "grow", 2, weight=2, unit="objects"),
              *spread(10, "copy", 3, weight=192, unit="bytes")]
    browser.open(make_page(tmp_path / "units", stacks), "view=functions")
    for measure, rows in [("CPU", ["10.0 ms 100.0% 10.0 ms 100.0% price"]),
                          ("bytes", ["1,920 75.0% 1,920 75.0% copy", "640 25.0% 640 25.0% grow"]),
                          ("objects", ["60 100.0% 60 100.0% grow"])]:
        browser.choose("measure", measure)
        assert browser.texts(".row") == rows
    browser.click("#tab-timeline")
    assert browser.texts("#states button") == ["running 60 objects"]


def test_a_comparison_weighs_each_side(browser, tmp_path):
    even = {"event": "page-faults", "unit": "page-faults", "weight": 5}
    after = spread(50, "heavy", 3, **even) + spread(50, "light", 2, **even)
    symtool("diff", write_stacks(tmp_path / "before.jsonl", faults()),
            write_stacks(tmp_path / "after.jsonl", after), "--compare", "share",
            "-o", tmp_path / "diff.html")
    browser.open(tmp_path / "diff.html")
    assert browser.text("#totals") == (
        "page-faults: 10,000 page-faults before, 500 page-faults after")
    assert browser.hover_box(0.3, 2).startswith("heavy Total 90.0% → 50.0% −40.0 points")


class Thinned(Crafted):
    """Its waits for a lock were drawn from many."""

    def origin(self, pid=0, tid=0, **labels):
        pairs = [self.string(text) for pair in labels.items() for text in pair]
        flags = 4 if labels.get("state") == "lock" else 0
        return self.define(symrec.ORIGIN, numbers(pid, tid, flags, 0, len(labels), *pairs))


@pytest.fixture(scope="module")
def thinned_page(tmp_path_factory):
    """In ms: running 0-100, sleep 100-500, running 500-600, lock 600-1000."""
    recording, thread = Thinned(), {"pid": 10, "tid": 11, "process": "api", "thread": "cart"}
    for start, wait in [(5000, "sleep"), (5500, "lock")]:
        for at in range(start, start + 100, 10):
            recording.sample("price", at, 10, state="running", **thread)
        if wait == "sleep":
            recording.sample("idle", start + 100, 400, state=wait, **thread)
        for at in range(start + 100, start + 500, 40) if wait == "lock" else ():
            recording.sample("reserve", at, 4, count=10, state=wait, **thread)
        recording.span(wait, start, start + 500, tid=11)
    recording.content += record(symrec.LOST, numbers(79, 50, 3))
    folder = tmp_path_factory.mktemp("thinned")
    symtool("report", recording.write(folder / "api.symrec"), "-o", folder / "api.html")
    return folder / "api.html"


def test_only_totals_that_hold_an_estimate_say_so(browser, thinned_page, tmp_path):
    browser.open(thinned_page, "measure=CPU+and+waiting")
    assert "121 samples, 200 ms CPU and ~800 ms waiting" in browser.text("#totals")
    assert browser.hover_box(0.5, 1).endswith("CPU 20.0% 200 ms Waiting ~80.0% ~800 ms")
    assert browser.hover_box(0.2, 3).startswith("reserve Total ~40.0% ~400 ms")
    assert browser.hover_box(0.8, 3).startswith("idle Total 40.0% 400 ms")
    assert "(estimated)" in browser.text("#chart .key")
    assert ["~" in hover_chart(browser, at) for at in (0.3, 0.8)] == [False, True]
    boxes = downloaded_boxes(browser, tmp_path / "view.svg")
    assert "Total: ~40.0%, ~400 ms" in boxes["reserve"].findtext("{*}title")
    assert "~" not in boxes["idle"].findtext("{*}title")
    for view in ("functions", "tree"):
        browser.click(f"#tab-{view}")
        assert "~400 ms ~40.0% ~400 ms ~40.0% – ~400 ms" in browser.text(
            ".row:has-text('reserve')")
    browser.click("#tab-threads")
    assert browser.text(".row").startswith("20.7% ~83.0%")
    browser.click("#tab-timeline")
    assert browser.texts("#states button") == ["running 200 ms", "lock ~400 ms", "sleep 400 ms"]
    browser.click("#tab-spans")
    exact, estimated = browser.texts(".row")
    assert exact.startswith("500 ms sleep 100 ms 400 ms sleep 80%")
    assert estimated.startswith("500 ms lock 100 ms ~400 ms lock ~80%")
    browser.open(thinned_page, "measure=Waiting&to=0.5")
    assert browser.text("#totals") == "Waiting: 1 sample, 400 ms over 500 ms"


def test_the_quality_line_counts_throttled_samples_and_lost_spans(browser, thinned_page):
    browser.open(thinned_page)
    assert browser.text("#quality") == ("39.5% lost 25.0% throttled 0% incomplete 0% unnamed "
                                        "3 spans lost ~ marks an estimate Remedies")
    browser.click("#quality summary")
    assert "perf_event_max_sample_rate" in browser.text("#quality li:has-text('50 samples')")
