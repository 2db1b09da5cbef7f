import pytest

from standins_support import build, make_links


@pytest.fixture(scope="session")
def links(tmp_path_factory):
    return make_links(tmp_path_factory.mktemp("links"))


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """In DWARF 4, where GNU addr2line 2.40 has the files right."""
    return build(tmp_path_factory.mktemp("store") / "store", "-gdwarf-4")
