import pytest

from faults_support import Relay


@pytest.fixture(scope="session")
def relay(tmp_path_factory):
    return Relay(tmp_path_factory.mktemp("relay"))
