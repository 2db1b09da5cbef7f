import pytest

import jvms

USUAL = (17, 25)


@pytest.fixture(params=[version if version in USUAL else
                        pytest.param(version, marks=pytest.mark.full)
                        for version in jvms.VERSIONS])
def jdk(request):
    return request.param


@pytest.fixture(params=["2.11", pytest.param("3", marks=pytest.mark.full)])
def scala(request):
    return request.param
