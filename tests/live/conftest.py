import os
import signal
import threading

import pytest

from harness import WORKLOADS, Missing, need_root, program, run

os.environ.pop("DEBUGINFOD_URLS", None)
os.environ["SYMTOOL_NO_CACHE"] = "1"
# A shell's background job and nohup ignore these, and the tests' children would inherit that.
# Now and then a worker of xdist loads this on another thread. It has inherited the settings.
if threading.current_thread() is threading.main_thread():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked full")


def pytest_collection_modifyitems(config, items):
    for item in items:
        for mark in item.iter_markers("full_with"):
            if any(str(value) in mark.args for value in item.callspec.params.values()):
                item.add_marker("full")
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture(scope="session")
def full(request):
    """Whether to use the sample counts that the statistical thresholds need."""
    return request.config.getoption("--full")


@pytest.fixture(params=["bpf", "perf", "ptrace"])
def sampler(request):
    if request.param != "ptrace":
        need_root()
    return request.param


@pytest.fixture(scope="session")
def pauses(tmp_path_factory):
    """The environment of a symtool that pauses as it attaches to a process and reads it."""
    library = tmp_path_factory.mktemp("slow") / "pauses.so"
    run(program("gcc"), "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library,
        WORKLOADS / "faults" / "pauses.c")
    return {"LD_PRELOAD": str(library)}


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """What the machine lacks skips a test. In CI nothing may be skipped."""
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(Missing):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, str(call.excinfo.value))
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
