"""What the tests of Ruby share."""
import pytest

import rubies


def builds(*default):
    """A test runs on these builds, and with --full on all."""
    return pytest.mark.parametrize("build", [
        pytest.param(build, marks=[] if build in default else pytest.mark.full)
        for build in rubies.BUILDS])
