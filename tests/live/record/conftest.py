import os
import shutil
import tempfile
from pathlib import Path

import pytest

import harness
from record_support import WORKLOADS, Nobody


@pytest.fixture(scope="session")
def public():
    """A folder that every user can read, which pytest's own are not."""
    folder = Path(tempfile.mkdtemp(prefix="libsym-record-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def scenes(public):
    binary = public / "scenes"
    harness.run(harness.program("gcc"), "-O2", "-g", "-fomit-frame-pointer", "-D_GNU_SOURCE",
                "-fno-stack-clash-protection", "-pthread", WORKLOADS / "scenes.c", "-o", binary)
    return binary


@pytest.fixture(scope="session")
def installed(public):
    """The prefix of a `meson install` tree."""
    harness.run("meson", "install", "-C", harness.BUILD, "--no-rebuild", "--quiet",
                "--destdir", public / "root")
    binary = next((public / "root").glob("**/bin/symtool"))
    if "SYM_SYMTOOL" in os.environ:
        shutil.copy(harness.SYMTOOL, binary)
    return binary.parents[1]


@pytest.fixture(scope="session")
def nobody(installed):
    harness.need_root()
    return Nobody(installed)
