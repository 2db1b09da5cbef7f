"""The main path through both pages, in Firefox."""
import pytest

from firefox import Firefox
from harness import wait_until
from serve.serve_support import HOUR, MINUTE, now_ms, steady, store
from servers import Server

pytestmark = pytest.mark.full

ESCAPE = "\ue00c"  # as WebDriver spells that key


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with Firefox(tmp_path_factory.mktemp("firefox")) as started:
        yield started


def test_a_file(firefox, shop_page):
    firefox.visit(shop_page.as_uri())
    firefox.shows("CPU: 1,000 samples, 10.0 s", "#totals")
    firefox.type("#search", "parse")
    firefox.shows("30.0% matched", "#matches")
    firefox.type("#search", ESCAPE)
    firefox.drag("#flame", 0.4, 0.4, 70)
    wait_until(lambda: "zoom=" in firefox.evaluate("location.hash"), "the zoom")
    firefox.click("#tab-tree")
    firefox.shows("2.00 s 20.0% 0 ms 0.0% walk", ".row:first-child")
    firefox.click("#tab-functions")
    firefox.shows("3.00 s 30.0% 3.00 s 30.0% Db.scan", ".row:first-child")
    firefox.click("#filter-process option[value=api]")
    firefox.shows("CPU: 600 samples", "#totals")
    firefox.drag("#chart svg", 0.5, 0.999, 30)
    firefox.shows("CPU: 300 samples", "#totals")
    firefox.click("#tab-threads")
    firefox.shows("300 100.0% worker (11)", ".row")
    firefox.click("#tab-timeline")
    firefox.shows("running 3.00 s", "#states")
    firefox.drag("#lanes canvas", 0.5, 0.5, 37)
    firefox.shows("walk app.py:31", "#sample")
    for _ in range(3):
        firefox.call("Back")
    firefox.shows("CPU: 600 samples", "#totals")


def test_a_server(firefox, tmp_path):
    start = now_ms() - HOUR
    store(tmp_path, start, steady("parse", 300))
    store(tmp_path, start + MINUTE, steady("retry", 900), spans=[("deploy", "", 30_000, 45_000)])
    with Server(tmp_path) as server:
        firefox.visit(server.url)
        firefox.shows("needs its token", "#sign-in")
        firefox.call("Navigate", url=server.link)
        firefox.shows("CPU: 1,200 samples", "#totals")
        assert server.token not in firefox.evaluate("location.href")
        firefox.click("#compare")
        firefox.shows("before", "#totals")
        firefox.click("#compare")
        firefox.shows("CPU: 1,200 samples", "#totals")
        firefox.click("#tab-spans")
        firefox.click(".row .opener")
        firefox.shows("CPU: 225 samples", "#totals")
        firefox.click("#download")
        firefox.click("#download-folded")
        wait_until(lambda: [path.read_text() for path in firefox.downloads.glob("*.folded")] == [
            "shop;retry_[p] 225\n"], "the download")
        firefox.drag("#overview", 0.01, 0.3, 20)
        firefox.click("#tab-functions")
        wait_until(lambda: firefox.texts(".row .name") == ["parse"], "the first minute")
        firefox.check()
