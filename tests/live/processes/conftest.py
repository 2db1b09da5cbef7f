import pytest

from harness import run
from situations import SOURCES, build_library


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("situations")
    run("gcc", "-O2", "-g", "-o", folder / "situations", SOURCES / "situations.c")
    for name in ("alpha", "omega"):
        build_library(folder / f"{name}.so", name)
    return folder
