from pathlib import Path

import pytest

import harness


@pytest.fixture(scope="session")
def named_threads(tmp_path_factory):
    binary = tmp_path_factory.mktemp("exports") / "named_threads"
    harness.run(harness.program("gcc"), "-O1", "-g", "-D_GNU_SOURCE", "-pthread",
                Path(__file__).with_name("named_threads.c"), "-o", binary)
    return binary


@pytest.fixture
def busy(named_threads):
    with harness.Target(named_threads) as target:
        yield target
