"""The page in Chromium, on a profile whose numbers page_support.shop() lays out."""
from xml.etree import ElementTree

import pytest

from harness import wait_until
from page_support import COLORS, frame, make_page, samples, shop

SVG = "{http://www.w3.org/2000/svg}"


def color_at(page, across, depth):
    at = page.box_position(across, depth)
    pixel = page.evaluate("[...document.querySelector('canvas').getContext('2d')"
                          f".getImageData({at['x']}, {at['y'] - 8}, 1, 1).data]")
    return "#" + bytes(pixel[:3]).hex()


def samples_shown(page):
    return int(page.text("#totals").split(": ")[1].split()[0].replace(",", ""))


def test_totals_legend_and_quality(page):
    assert page.text("#totals") == "CPU: 1,000 samples, 10.0 s over 9.99 s"
    assert sorted(page.texts("#legend button")) == [
        "C 20.0%", "Gap 0.0%", "Java 30.0%", "Kernel 10.0%", "Native 10.0%", "Python 30.0%"]
    assert page.text("#quality") == "0% lost 10.0% incomplete 10.0% unnamed Remedies"
    page.click("#quality summary")
    incomplete, unnamed = page.texts("#quality li")
    assert incomplete.startswith("100 samples incomplete, most often stack-copy-exhausted. ")
    assert "no-symbol in /lib/libdb.so" in unnamed and "debug" in unnamed


def test_hover_and_colours(page):
    assert page.hover_box(0.1, 1).startswith("api Total 60.0% 6.00 s 600 samples Own 0.0%")
    assert page.hover_box(0.1, 3) == (
        "parse Total 30.0% 3.00 s 300 samples Own 10.0% 1.00 s 100 samples "
        "/srv/app.py:23, the hottest of 3 lines Python")
    assert page.hover_box(0.05, 4) == ""
    assert page.hover_box(0.95, 2).startswith("[gap: stack-copy-exhausted] Total 10.0%")
    assert [color_at(page, *box) for box in [(0.2, 3), (0.2, 4), (0.55, 4), (0.7, 2)]] == [
        COLORS[language] for language in ("python", "c", "kernel", "java")]


def test_zoom_and_the_ways_back(page):
    def box_at_right():
        return page.hover_box(0.9, 4).split(" Own")[0]

    def by_history():
        page.call("page", "goBack")
        wait_until(lambda: not page.call("locator", "#reset-zoom", "isVisible"), "the old view")

    for way_back in (lambda: page.click("#reset-zoom"), lambda: page.click_box(0.5, 0),
                     lambda: page.press("Escape"), by_history):
        page.click_box(0.1, 3)
        assert box_at_right() == "inflate Total 20.0% 2.00 s 200 samples"
        way_back()
        assert box_at_right() == ""


def test_search(page):
    for pattern, expected in [
            ("^(parse|inflate)$", "30.0% matched"), ("walk", "20.0% matched"),
            ("db", "40.0% matched"), ("Db", "30.0% matched"), ("nothing", "0.0% matched"),
            ("[libdb", "10.0% matched as text"), ("write", "10.0% matched")]:
        page.fill("#search", pattern)
        assert page.text("#matches") == expected
    assert color_at(page, 0.55, 3) == COLORS["python"] != color_at(page, 0.2, 3)
    page.fill("#search", "")
    page.click("#legend button:has-text('Python')")
    assert page.text("#matches") == "60.0% matched"


def test_inverted_view_and_internals(page):
    page.click("#inverted")
    assert page.hover_box(0.1, 1).startswith("Db.scan Total 30.0% 3.00 s 300 samples Own 30.0%")
    assert page.hover_box(0.5, 2).startswith("parse Total 20.0% 2.00 s 200 samples Own 0.0%")
    page.click("#inverted")
    assert page.hover_box(0.1, 2).startswith("main Total 60.0%")
    page.click("#internals")
    assert page.hover_box(0.1, 2).startswith("eval_loop Total 60.0%")


def test_show_internal_sets_the_switch(browser, tmp_path):
    browser.open(make_page(tmp_path / "shop", shop(), "--show-internal"))
    assert browser.hover_box(0.1, 2).startswith("eval_loop")
    browser.click("#internals")
    assert browser.hover_box(0.1, 2).startswith("main")


def test_each_filter(page):
    for name, value, count, tower in [
            ("host", "db-1", 400, "db"), ("service", "shop", 600, "api"),
            ("container", "cd" * 32, 400, "db"), ("pod", "pod-a", 600, "api"),
            ("process", "db", 400, "db"), ("process", "db (30)", 100, "db"),
            ("thread", "worker", 300, "api"), ("thread", "scanner (21)", 300, "db")]:
        page.choose(name, value)
        assert samples_shown(page) == count
        assert page.hover_box(0.5, 1).startswith(f"{tower} Total 100.0%")
        page.click("#clear-filters")
    page.choose("host", "web-1")
    assert page.texts("#filter-thread option") == ["All", "main · 50.0%", "worker · 50.0%"]


def test_time_range(page):
    def x_of(label):
        box = page.call("locator", f"#chart text:text-is('{label}')", "boundingBox")
        return box["x"] + box["width"] / 2, box["y"] - 20

    def drag(start, end):
        page.call("mouse", "move", *start)
        page.call("mouse", "down")
        page.call("mouse", "move", *end, {"steps": 3})
        page.call("mouse", "up")

    drag(x_of("8 s"), x_of("2 s"))
    assert [page.call("locator", field, "inputValue") for field in ("#from", "#to")] == ["2", "8"]
    assert page.text("#totals") == "CPU: 600 samples, 6.00 s over 6.00 s"
    page.fill("#to", "2.5")
    page.press("Enter")
    assert samples_shown(page) == 100
    drag(x_of("3 s"), x_of("3 s"))
    assert samples_shown(page) == 1000
    x, y = x_of("7 s")
    page.call("mouse", "move", x + 50, y)
    assert page.text("#tooltip").endswith("CPU 200%")


def test_function_table(page):
    page.click("#tab-functions")
    rows = page.texts("#functions .row")
    assert rows[0] == "3.00 s 30.0% 3.00 s 30.0% Db.scan"
    assert "2.00 s 20.0% 2.00 s 20.0% walk app.py" in rows  # recursion counts once
    page.click("#sort-total")
    assert page.texts("#functions .row")[0] == "0 ms 0.0% 6.00 s 60.0% main app.py"
    page.click(".opener:has-text('parse')")
    assert page.texts(".callers li") == ["30.0% main"]
    assert page.texts(".callees li") == ["20.0% inflate"]
    assert page.texts(".lines li") == ["20.0% app.py:23", "7.0% app.py:21", "3.0% app.py:22"]
    page.click(".callers .function")
    assert page.texts(".callees li") == ["30.0% parse", "20.0% walk", "10.0% write"]
    page.click(".callees .function:has-text('walk')")
    assert page.texts(".callers li") == ["20.0% main", "20.0% walk"]
    assert page.texts(".lines li") == ["20.0% app.py:31"]
    page.click(".open .opener")
    page.fill("#search", "write")
    assert page.texts("#functions .row .name") == ["ksys_write", "write"]


def test_call_tree_opens_along_the_hot_path(page):
    page.click("#tab-tree")
    assert page.texts("#tree .name") == ["all", "api", "main", "parse", "inflate", "walk", "write",
                                         "db"]
    assert page.texts("#tree .row")[3] == "3.00 s 30.0% 1.00 s 10.0% parse"
    page.click(".opener:has-text('api')")
    page.click(".opener:has-text('db')")
    assert page.texts("#tree .name") == ["all", "api", "db", "Db.run", "Db.scan",
                                         "[gap: stack-copy-exhausted]"]


def test_threads(page):
    page.fill("#to", "4")
    page.press("Enter")
    page.click("#tab-threads")
    assert sorted(page.texts("#threads .row")) == [
        "75.0% 300 50.0% main (10) api (10) 66.7% inflate ← parse ← main",
        "75.0% 300 50.0% scanner (21) db (20) 100.0% Db.scan ← Db.run"]
    page.click(".opener:has-text('inflate')")
    assert page.texts(".stack li") == ["inflate", "parse app.py:23", "main app.py:5"]
    page.click("#threads .link:has-text('scanner')")
    assert page.hover_box(0.1, 3).startswith("Db.scan Total 100.0% 3.00 s 300 samples")


def test_download_is_the_current_view(page, tmp_path):
    page.choose("process", "api")
    page.click_box(0.1, 3)
    page.call("download", "#download", tmp_path / "view.svg")
    picture = ElementTree.parse(tmp_path / "view.svg")
    boxes = {group.findtext(SVG + "title").split("\n")[0]: group
             for group in picture.iter(SVG + "g") if group.get("class") == "frame"}
    assert list(boxes) == ["all", "api", "main", "parse", "inflate"]
    assert "Total: 33.3%, 2.00 s, 200 samples" in boxes["inflate"].findtext(SVG + "title")
    parse, inflate = (boxes[name].find(SVG + "rect") for name in ("parse", "inflate"))
    assert float(inflate.get("width")) / float(parse.get("width")) == pytest.approx(2 / 3, 0.01)
    assert inflate.get("fill") == COLORS["c"]


def test_a_link_shares_the_view(page, shop_page):
    page.choose("host", "web-1")
    page.fill("#from", "1")
    page.press("Enter")
    page.click("#inverted")
    page.click("#internals")
    page.click("#theme")
    page.fill("#search", "walk|a&b=#%")
    page.click_box(0.9, 2)
    seen = page.hover_box(0.1, 1), page.text("#page")
    assert seen[0].startswith("walk Total 37.7% 2.00 s 200 samples")
    page.open(shop_page, page.call("page", "url").split("#")[1])
    assert (page.hover_box(0.1, 1), page.text("#page")) == seen
    assert page.evaluate("document.documentElement.dataset.theme") == "dark"


def test_a_wrong_link_still_opens(browser, shop_page):
    browser.open(shop_page, "view=x&zoom=99.!&from=soon&sort=%00&measure=x&branch=-1&search=(")
    assert samples_shown(browser) == 1000
    browser.open(shop_page, "host=elsewhere")
    assert browser.text("main") == "No samples pass these filters."
    browser.click("#clear-filters")
    assert browser.hover_box(0.5, 0).startswith("all Total 100.0%")


def test_keyboard(page):
    page.call("locator", "#flame", "focus")
    page.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight")
    assert page.text("#tooltip").startswith("walk Total 20.0%")
    page.press("Enter", "ArrowDown", "ArrowDown")
    assert page.text("#tooltip").startswith("walk Total 20.0% 2.00 s 200 samples Own 20.0%")
    page.press("Escape", "/", "i", "n", "f", "Enter", "2")
    assert page.texts("#functions .name") == ["inflate"]
    page.call("locator", ".opener", "focus")
    page.press("ArrowRight")
    assert page.texts(".callers li") == ["20.0% parse"]
    page.press("ArrowLeft")
    assert page.texts(".callers li") == []


def test_dark_and_narrow(browser, shop_page):
    browser.open(shop_page, width=380, colorScheme="dark")
    assert browser.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 24, 29)"
    for key in "1234":
        browser.press(key)
        assert browser.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_stack_deeper_than_a_canvas(browser, tmp_path):
    stack = [frame(f"level{depth}") for depth in range(4000)]
    browser.open(make_page(tmp_path / "deep", samples(1, 0, stack, process="deep")))
    browser.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert browser.hover_box(0.5, 4001).startswith("level3999 Total 100.0%")
    browser.press("3")
    assert len(browser.texts("#tree .row")) == 201


def test_events_and_waiting_are_kept_apart(browser, tmp_path):
    work = [frame("work")]
    events = samples(30, 0, work, event="cycles") + samples(5, 0, work, event="faults")
    browser.open(make_page(tmp_path / "events", events, "--event", "cycles", "--event", "faults"))
    assert browser.text("#totals").startswith("cycles: 30 samples")
    browser.choose("measure", "faults")
    assert browser.text("#totals").startswith("faults: 5 samples")

    blocked = {**samples(1, 1, work, state="lock")[0], "weight_ns": 900_000_000}
    browser.open(make_page(tmp_path / "wall", [*samples(10, 0, work, state="running"), blocked]))
    assert browser.text("#totals").startswith("CPU: 10 samples, 100 ms")
    browser.choose("measure", "CPU and waiting")
    assert browser.hover_box(0.95, 2).startswith("[running] Total 10.0% 100 ms")
    assert browser.hover_box(0.5, 2).startswith("[lock] Total 90.0% 900 ms")
    browser.open(tmp_path / "wall.html", "measure=Waiting&from=1.3&to=1.5")
    assert browser.text("#totals") == "Waiting: 1 sample, 200 ms over 200 ms"
