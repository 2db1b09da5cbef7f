import pytest

from browser import Browser
from page_support import make_page, shop


@pytest.fixture(scope="package")
def browser():
    with Browser() as started:
        yield started


@pytest.fixture(scope="package")
def shop_page(tmp_path_factory):
    return make_page(tmp_path_factory.mktemp("page") / "shop", shop())


@pytest.fixture
def page(browser, shop_page):
    """The browser, at the page of page_support.shop()."""
    browser.open(shop_page)
    return browser
