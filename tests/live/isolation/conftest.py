import pytest

from harness import WORKLOADS, program, run

SOURCES = WORKLOADS / "isolation"


@pytest.fixture(scope="session")
def hosted(tmp_path_factory):
    binary = tmp_path_factory.mktemp("hosted") / "hosted"
    run(program("gcc"), "-O0", "-g", "-pthread", SOURCES / "hosted.c", "-o", binary)
    return binary


@pytest.fixture(scope="session")
def mirror(tmp_path_factory):
    binary = tmp_path_factory.mktemp("mirror") / "mirror"
    flags = run(program("pkg-config"), "--cflags", "--libs", "fuse3").stdout.split()
    run(program("gcc"), "-D_GNU_SOURCE", SOURCES / "mirror.c", *flags, "-o", binary)
    return binary
