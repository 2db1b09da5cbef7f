"""A function has one row, which it shares with no other, and which shows its doubtful frames."""
import pytest

from exports import symrec_files as symrec
from exports.symrec_files import numbers, record
from harness import symtool
from page_support import (MS, Lanes, downloaded_boxes, frame, make_page, samples, shows,
                          write_stacks)
from serve.serve_support import HOUR, MINUTE, idle_server, now_ms, steady, store
from spans.spans_support import Crafted

THREAD = {"process": "api", "pid": 10, "tid": 10, "thread": "main"}
UNDERLINE = "#b3261e"


@pytest.fixture(scope="module")
def doubtful_page(tmp_path_factory):
    """main  inflate (20, guessed through a folded frame)
             walk  walk (80, of which 20 are late)
    """
    main, walk, late = frame("main"), frame("walk", line=3), frame("walk", line=3, flags=["late"])
    stub = frame("stub", "c", flags=["internal", "guessed"])
    return make_page(tmp_path_factory.mktemp("doubts") / "doubts", [
        *samples(60, 0, [main, walk, walk], **THREAD),
        *samples(20, 1, [main, late, late], **THREAD),
        *samples(20, 2, [main, frame("inflate", "c"), stub], **THREAD)])


def underlined(browser, across, depth):
    at = browser.box_position(across, depth)
    pixel = browser.evaluate("[...document.querySelector('canvas').getContext('2d')"
                             f".getImageData({at['x']}, {at['y'] + 7}, 1, 1).data]")
    return "#" + bytes(pixel[:3]).hex() == UNDERLINE


def test_the_flame_graph_marks_doubtful_frames(browser, doubtful_page, tmp_path):
    browser.open(doubtful_page)
    assert browser.text("#quality").endswith("20.0% read late 20.0% guessed Remedies")
    assert browser.text(".doubt-key") == "underlined: late or guessed"
    tooltip = browser.hover_box(0.5, 3)
    assert tooltip.startswith("walk Total 80.0%") and "25.0% late: " in tooltip
    assert "100.0% guessed: " in browser.hover_box(0.1, 3)
    assert [underlined(browser, *box) for box in [(0.1, 2), (0.1, 3), (0.38, 3), (0.42, 3)]] == [
        False, True, True, False]
    boxes = downloaded_boxes(browser, tmp_path / "view.svg")
    whole, line = (float(box.get("width")) for box in boxes["walk"].iterfind("{*}rect"))
    assert line / whole == pytest.approx(0.25, 0.01)
    assert [text.text for text in boxes["walk"].iterfind("{*}text")] == ["walk", "[late] Py"]
    assert len(boxes["main"].findall("{*}rect")) == 1
    browser.press("i")
    assert "25.0% late: " in browser.hover_box(0.5, 1)
    assert "late" not in browser.hover_box(0.5, 3)
    browser.press("i", "r")
    assert "guessed" not in browser.hover_box(0.1, 3)
    assert "100.0% guessed: " in browser.hover_box(0.1, 4)


def test_tables_and_the_timeline_mark_them(browser, doubtful_page):
    browser.open(doubtful_page, "view=functions")
    assert browser.texts(".row .main") == ["walk 25.0% late", "inflate guessed", "main"]
    browser.click(".opener:has-text('main')")
    assert browser.texts(".callees li") == ["80.0% walk 25.0% late", "20.0% inflate guessed"]
    browser.click("#tab-tree")
    assert browser.texts(".row .main")[2:] == ["main", *["walk 25.0% late"] * 2, "inflate guessed"]
    browser.click("#tab-threads")
    assert browser.text(".row .main") == "80.0% walk 25.0% late ← walk [late] ← main"
    browser.click("#tab-timeline")
    for at, stack in [(0.1, ["walk app.py:3"] * 2), (0.5, ["walk late app.py:3"] * 2),
                      (0.95, ["inflate guessed"])]:
        Lanes(browser).click(0, at)
        assert browser.texts("#sample .stack li") == [*stack, "main"]


def views(root, shop, blog):
    return [sample for app, count in [("shop", shop), ("blog", blog)] for sample in samples(
        count, 0, [frame("main"), frame("index", line=3, file=f"{root}/{app}/views.py")], **THREAD)]


def test_namesakes_have_their_own_rows(browser, tmp_path):
    browser.open(make_page(tmp_path / "views", views("/srv", 70, 30)))
    assert browser.hover_box(0.2, 3).startswith("blog/views.py:index Total 30.0%")
    assert browser.hover_box(0.4, 3).startswith("shop/views.py:index Total 70.0%")
    browser.click("#tab-functions")
    assert browser.texts(".row .name") == ["shop/views.py:index", "blog/views.py:index", "main"]
    browser.click(".opener:has-text('blog')")
    assert browser.texts(".callers li") == ["30.0% main"]


def test_a_comparison_matches_namesakes_across_install_paths(browser, tmp_path):
    symtool("diff", write_stacks(tmp_path / "old.jsonl", views("/srv/v1", 70, 30)),
            write_stacks(tmp_path / "new.jsonl", views("/opt/v2", 20, 80)), "--compare", "share",
            "-o", tmp_path / "diff.html")
    browser.open(tmp_path / "diff.html", "view=functions")
    assert sorted(row.rpartition(":index")[0] for row in browser.texts(".row")[:2]) == [
        "+50.0 30.0% 80.0% +50.0 blog/views.py", "−50.0 70.0% 20.0% −50.0 shop/views.py"]


def store_views(folder, start_ms, **counts):
    """A minute of one thread, which is named after the app whose `index` it runs."""
    recording, at = Crafted(), HOUR
    for app, count in counts.items():
        texts = {"function": "index", "file": f"/srv/{app}/views.py", "language": "python"}
        function, file, language = map(recording.string, texts.values())
        leaf = recording.define(symrec.FRAME,
                                numbers(function, 0, file, 0, 0, language, 0, 2, 0, 0, 7, 0))
        body = numbers(recording.origin(10, 11, process="api", thread=app),
                       recording.define(symrec.STACK, numbers(1, leaf)), 1, 10 * MS)
        for at in range(at + 10, at + 10 * count + 1, 10):
            recording.content += record(symrec.SAMPLE, numbers(at * MS - recording.time) + body)
            recording.time = at * MS
    recording.write(store(folder, start_ms, steady("", sum(counts.values()))),
                    (start_ms - HOUR) * MS)


def test_a_served_page_keeps_its_function_and_thread_across_periods(browser, tmp_path):
    both = (now_ms() - 5 * HOUR) // HOUR * HOUR
    store_views(tmp_path / "store", both, shop=70, blog=30)
    store_views(tmp_path / "store", both + HOUR, blog=20)
    store_views(tmp_path / "store", both + 2 * HOUR, shop=10)

    def move_to(start, count):
        browser.evaluate(f"""{{ const state = new URLSearchParams(location.hash.slice(1));
            state.set("since", {start}); state.set("until", {start + MINUTE});
            location.hash = state; }}""")
        shows(browser, f"CPU: {count} samples")

    with idle_server(tmp_path / "store") as server:
        browser.visit(server.link)
        shows(browser, "CPU: 10 samples")
        move_to(both, 100)
        browser.choose("thread", "shop (11)")
        browser.click("#tab-functions")
        browser.click(".opener:has-text('blog/views.py:index')")
        assert browser.text(".open").startswith("300 ms 30.0%")
        move_to(both + HOUR, 20)
        assert browser.texts(".open .name") == ["index"]
        move_to(both + 2 * HOUR, 10)
        assert browser.texts(".row .name") == ["index"] and not browser.texts(".open")
