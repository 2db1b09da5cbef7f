import pytest

from harness import need_root, run
from situations import SOURCES, build_library


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("situations")
    run("gcc", "-O2", "-g", "-o", folder / "situations", SOURCES / "situations.c")
    for name in ("alpha", "omega"):
        build_library(folder / f"{name}.so", name)
    return folder


@pytest.fixture(params=["bpf", "perf", "ptrace"])
def sampler(request):
    if request.param != "ptrace":
        need_root()
    return request.param
