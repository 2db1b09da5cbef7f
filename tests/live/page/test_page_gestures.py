"""Long lists, the focus, scrolling, history and fingers."""
import pytest

from harness import wait_until
from page_support import Lanes, frame, make_page, samples


@pytest.fixture(scope="module")
def wide_page(tmp_path_factory):
    """`helper` has 120 callers, of which caller0 is the hottest and has a stack 100 deep."""
    deep = [frame(f"level{depth}") for depth in range(100)]
    return make_page(tmp_path_factory.mktemp("wide") / "wide", [
        *samples(880, 0, [frame("caller0"), frame("helper"), *deep], process="api"),
        *(samples(1, i, [frame(f"caller{i:03}"), frame("helper")], process="api")[0]
          for i in range(1, 121))])


def focused(browser):
    return " ".join(browser.evaluate("document.activeElement.innerText").split())


def test_more_rows_and_callers_take_the_focus(browser, wide_page):
    browser.open(wide_page, "view=functions&sort=name")
    browser.call("locator", ".more button", "press", "Enter")
    assert focused(browser) == "caller100" == browser.texts(".row .name")[100]
    browser.click(".opener:has-text('helper')")
    assert len(browser.texts(".callers li")) == 10
    browser.call("locator", ".callers > .link", "press", "Enter")
    assert len(browser.texts(".callers li")) == 110 and focused(browser) == "caller010"
    browser.press("Enter")
    assert browser.text(".open") == "0 ms 0.0% 10.0 ms 0.1% caller010"


def test_the_tooltip_follows_scrolling(browser, wide_page):
    browser.open(wide_page)
    assert browser.hover_box(0.5, 10).startswith("level6 Total 88.0%")
    browser.evaluate("scrollBy(0, 200)")
    wait_until(lambda: browser.text("#tooltip").startswith("level16 Total"), "the box below")


def test_a_zoom_ends_with_its_box_and_back_keeps_the_theme(page):
    page.click_box(0.1, 3)
    page.choose("process", "db")
    assert "zoom" not in page.call("page", "url")
    assert not page.call("locator", "#reset-zoom", "isVisible")
    page.click("#theme")
    page.call("page", "goBack")
    page.call("locator", "#reset-zoom", "waitFor")
    assert page.evaluate("document.documentElement.dataset.theme") == "dark"


def pinch(browser, x, y, start, end):
    """Two fingers move from `start` pixels on each side of a point to `end`."""
    for step in range(9):
        apart = start + (end - start) * step / 8
        browser.call("touch", "touchMove" if step else "touchStart",
                     [{"x": x - apart, "y": y, "id": 0}, {"x": x + apart, "y": y, "id": 1}])
    browser.call("touch", "touchEnd", [])


def test_a_tap_shows_figures_and_a_pinch_zooms(browser, shop_page):
    def is_zoomed():
        return browser.call("locator", "#reset-zoom", "isVisible")

    browser.open(shop_page, hasTouch=True)
    tap = ["locator", "#flame", "tap", {"position": browser.box_position(0.1, 3)}]
    browser.call(*tap)
    assert browser.text("#tooltip:visible").startswith("parse Total 30.0%") and not is_zoomed()
    browser.call(*tap)
    assert is_zoomed()
    browser.click("#reset-zoom")
    flame = browser.call("locator", "#flame", "boundingBox")
    walk = flame["x"] + 0.4 * flame["width"], flame["y"] + 70
    pinch(browser, *walk, 30, 90)
    wait_until(is_zoomed, "the zoom")
    assert browser.hover_box(0.02, 4).startswith("walk Total 20.0%")

    browser.click("#tab-timeline")
    lanes = Lanes(browser)
    pinch(browser, *lanes.point(0, 0.5), 50, 200)
    wait_until(lambda: lanes.range() == pytest.approx((3.75, 6.25), abs=0.1), "a quarter of it")
