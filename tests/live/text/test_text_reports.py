"""Shapes with the names of C++, alone and inside what loggers add."""
import json
import re

import pytest

import pastes
import reports
import shapes
from calls import LINES, NAMES
from crashes import Text


def demangled(table, field):
    return {f"{name}, demangled": shape.replace("{s}()", "{s}").replace("{s}", field)
            for name, shape in table.items()}


# The shapes, the programs that they are filled in with, and the option that they need.
GROUPS = {
    "module": (reports.HAS_MODULE | demangled(shapes.WITH_MODULE, "{d}"), "moved fixed",
               "--sysroot"),
    "symbol": (reports.HAS_SYMBOL | demangled(shapes.WITH_SYMBOL, "{d}"), "moved fixed", "-e"),
    "fixed": (reports.NEEDS_FIXED | shapes.WITH_ADDRESS, "fixed", "-e"),
    "moved": (reports.NEEDS_MOVED, "moved", "-e"),
    "kernel": (reports.NEEDS_VMLINUX, "fixed", "--vmlinux"),
    "source": (reports.HAS_SOURCE | demangled(shapes.WITH_SOURCE, "{q}"), "moved", None),
    "names": (reports.HAS_NAMES, "moved", None),
}
PASTED = {"module": pastes.HAS_MODULE, "symbol": pastes.HAS_SYMBOL, "fixed": pastes.NEEDS_FIXED,
          "kernel": pastes.NEEDS_VMLINUX, "source": pastes.HAS_SOURCE, "names": pastes.HAS_NAMES}


def assert_read(group, name, subject, save=str):
    table, _, option = GROUPS[group]
    shape = table.get(name) or PASTED[group][name]
    text = save(subject.in_shape(shape, name in reports.OUTERMOST_FIRST | pastes.OUTERMOST_FIRST))
    options = (option, "/" if option == "--sysroot" else subject.path) if option else ()
    found = [[(re.sub(r"^int |\(.*", "", frame.get("function", frame["kind"])), frame.get("line"),
               frame.get("flags")) for frame in stack["frames"]]
             for stack in Text(text, options).stacks()]
    right = [(function, None if group == "names" else line, None)
             for function, line in zip(NAMES, LINES)]
    right = right[:1] if name in reports.ONE_FRAME else right
    right += [("gap", None, None)] * (name in reports.WITH_GAP | pastes.WITH_GAP)
    has_headline = name in reports.WITH_HEADLINE | pastes.WITH_HEADLINE
    headlines = [right[:1]] * (len(found) - 1) if has_headline else []
    assert found == headlines + [right] * (2 if name in pastes.TWICE else 1), text


@pytest.mark.parametrize("group", GROUPS)
def test_each_shape_is_one_whole_stack(group, programs):
    table, subjects, _ = GROUPS[group]
    for name in [*table, *PASTED.get(group, ())]:
        for subject in subjects.split():
            assert_read(group, name, programs[subject])


def each_line(prefix):
    return lambda text: "".join(f"{prefix % (100 + 7 * i)}{line}\n"
                                for i, line in enumerate(text.splitlines()))


LOGGERS = {
    "glog": each_line("E0105 06:27:01.123%d  4242 crash_handler.cc:55] "),
    "MySQL": each_line("2026-01-05T06:27:01.123%dZ 0 [ERROR] [MY-013183] [InnoDB] "),
    "log4j": each_line("06:27:01,%d ERROR [worker-3] com.shop.Runner - "),
    "a rank": each_line("[rank3]:%.0s "),
    "one object": lambda text: json.dumps({"level": "fatal", "msg": text, "thread": "w1"}) + "\n",
    "an object for each line": lambda text: "".join(
        json.dumps({"caller": "x/log.go:12", "message": line, "id": 7}) + "\n"
        for line in text.splitlines()),
    "lines around": lambda text: (
        "2026-01-05 06:27:01 INFO [db.cc:12] opened /var/db/x.db in 12 ms, ptr=0x55d0c1a2b3c0\n"
        "terminate called after throwing an instance of 'std::runtime_error'\n  what():  no_row\n"
        f"{text}Aborted (core dumped)\nmake: *** [Makefile:12: all] Error 134\n"),
}


@pytest.mark.parametrize("logger", [
    name if name in ("glog", "lines around") else pytest.param(name, marks=pytest.mark.full)
    for name in LOGGERS])
def test_a_logger_changes_no_stack(logger, programs):
    for group, (table, subjects, _) in GROUPS.items():
        for name, shape in table.items():
            has_logger = re.search(r'\d\d:\d\d:\d\d|"|I/DEBUG|#012', shape)
            if logger == "lines around" or not has_logger:
                assert_read(group, name, programs[subjects.split()[0]], LOGGERS[logger])
