import pytest

import harness
from faults_support import Relay
from record.record_support import SAMPLERS


@pytest.fixture(params=SAMPLERS)
def sampler(request):
    if request.param != "ptrace":
        harness.need_root()
    return request.param


@pytest.fixture(scope="session")
def relay(tmp_path_factory):
    return Relay(tmp_path_factory.mktemp("relay"))
