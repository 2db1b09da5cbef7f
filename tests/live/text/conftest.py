import shutil

import pytest

from calls import Calls
from crashes import Program, Text, build, crash_jvm, gdb
from harness import conda, program, run


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("text") / "my build (1)" / "app [2]", "-rdynamic")


@pytest.fixture(scope="session")
def fixed_app(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("text") / "fixed", "-no-pie")


@pytest.fixture(scope="session")
def moved_app(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("text") / "moved")


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    return {"moved": Calls(folder / "moved"), "fixed": Calls(folder / "fixed", "-no-pie")}


@pytest.fixture(scope="session")
def asan(app):
    return build(app.path.with_name("asan [3]"), "-fsanitize=address")


@pytest.fixture(scope="session")
def asan_report(asan):
    return Text(run(asan, "overflow", env={"ASAN_OPTIONS": "symbolize=0"}, check=False).stderr)


@pytest.fixture(scope="session")
def gdb_session(tmp_path_factory):
    """Of a stripped program, in whose place the whole one then stands."""
    folder = tmp_path_factory.mktemp("text")
    whole, path = build(folder / "whole"), folder / "the app"
    run("strip", whole, "-o", path)
    text = gdb(path, "run", "bt 3", "info proc mappings")
    assert "in ?? ()" in text
    shutil.copy(whole, path)
    return Text(text)


@pytest.fixture(scope="session")
def hs_err(tmp_path_factory):
    return crash_jvm(21, tmp_path_factory.mktemp("text"), "-Xint")


@pytest.fixture(scope="session")
def python_crash(app):
    library = build(app.path.with_name("lib crash.so"), "-shared", "-fPIC",
                    "-fno-semantic-interposition")
    script = f"import ctypes; ctypes.CDLL({str(library)!r}).caller()"
    python = conda("python=3.14") / "bin" / "python"
    return Text(run(program("prlimit"), "--core=0", python, "-X", "faulthandler", "-c", script,
                    check=False).stderr)
