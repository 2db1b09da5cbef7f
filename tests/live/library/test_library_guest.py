"""The sampler fits a program's event loop, and leaves the rest of that program alone."""
import pytest

import harness
from harness import DEBIAN_PYTHON, Target, run

SOURCE = harness.WORKLOADS / "library" / "guest.c"


@pytest.fixture(scope="module", params=[False, True], ids=["shared", "static"])
def guest(request, build):
    binary = build(SOURCE, "libsym-sampler", "-D_GNU_SOURCE", static=request.param)
    assert ("libsym" in run("readelf", "-d", binary).stdout.partition("PATH")[0]) != request.param
    return binary


def test_the_sampler_is_a_good_guest(guest, sampler):
    with Target(DEBIAN_PYTHON, harness.WORKLOADS / "python" / "torn.py") as target:
        done = run(guest, sampler, target.pid)
    assert done.stdout + done.stderr == ""


def test_symtool_samples_only_through_the_library():
    needed = run("nm", "-Du", harness.SYMTOOL).stdout.split()
    assert any(name.startswith("sym_sampler_open") for name in needed)
    assert not [name for name in needed if name.startswith(("bpf_", "ptrace", "libbpf"))]
