import gzip
import json
import re

import pytest

from crashes import CALLERS, Text, places
from harness import SYMTOOL, program, run, stacks


def each_line(template):
    return lambda text: "".join(template.replace("{}", line) + "\n" for line in text.splitlines())


def upper_case_hex(text):
    return re.sub(r"(?<!MH\+)\b0x[0-9a-f]+|(?<![/\w-])[0-9a-f]{12,}", lambda m: m[0].upper(), text)


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "upper-case hex": upper_case_hex,
    "indented": each_line("\t  {}"),
    "not indented": lambda text: re.sub(r"(?m)^[ \t]+", "", text),
    "blank lines": each_line("{}\n"),
    "title": lambda text: f"Crash #2 of Tuesday\n\n```\n{text}```",
    "no final newline": str.rstrip,
    "colour": each_line("\033[1;31m{}\033[0m"),
    "quoted": each_line("> > {}"),
    "journald": each_line("Dec  5 06:27:01 web-1 app[4242]: {}"),
    "journald, precise": each_line("2026-12-05T06:27:01.123456+0100 web-1 kernel: [  12.5] {}"),
    "journald, monotonic": each_line("[ 3546.050988] web-1 app[4242]: {}"),
    "dmesg": each_line("[ 3546.050988][  T123] {}"),
    "dmesg -T": each_line("[Sat Dec  5 06:27:01 2026] {}"),
    "docker": each_line("2026-12-05T06:27:01.123456789Z {}"),
    "compose": each_line("web-1  | {}"),
    "kubernetes": each_line("2026-12-05T06:27:01.123456789+01:00 stderr F {}"),
    "docker's file": lambda text: "".join(
        json.dumps({"log": line, "stream": "stderr"}) + "\n" for line in text.splitlines(True)),
    "logcat": each_line("12-05 06:27:01.123  4242  4250 F DEBUG   : {}"),
    "logcat, brief": each_line("F/DEBUG   ( 4242): {}"),
}
FORMS = {
    "bare": lambda app: Text(f"{app.fault:#x}\n{app.returns[1]:#x}\n", ("-e", app.path)),
    "glibc": lambda app: Text(app.glibc().text * 2),
    "eu-stack": lambda app: Text(app.eu_stack("-b", "-m")[0]),
    "bpftrace": lambda app: Text(
        "@[\n    %s+%d\n    innocent+0\n]: 3\n" % app.position(app.fault)[:2], ("-e", app.path)),
    "segfault": lambda app: app.segfault(),
    "oops": lambda app: app.oops(),
    "tombstone": lambda app: app.tombstone(),
}


@pytest.mark.parametrize("form", [*FORMS, "asan_report", "gdb_session", "python_crash",
                                  pytest.param("hs_err", marks=pytest.mark.full)])
def test_text_as_people_save_it_gives_the_same_stacks(form, app, request, tmp_path):
    clean = FORMS[form](app) if form in FORMS else request.getfixturevalue(form)
    expected = clean.stacks()
    for name, save in SAVED_AS.items():
        saved = save(clean.text)
        (tmp_path / "log").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
        found = stacks("resolve", *clean.options, tmp_path / "log")
        assert json.dumps(found).lower() == json.dumps(expected).lower(), name


def test_mappings_are_read_after_a_prefix(app):
    frames, maps = app.eu_stack("-q")
    expected = Text(frames + maps).stacks()
    assert places(*expected)[1:] == CALLERS
    for name in "quoted", "journald", "dmesg":
        assert Text(SAVED_AS[name](frames + maps)).stacks() == expected, name


def peak_memory(path):
    """A child of pytest would count pytest's own memory, from before its exec."""
    done = run("sh", "-c", 'exec "$@" >/dev/null', "sh", program("time"), "-f", "%M", SYMTOOL,
               "resolve", path)
    return int(done.stderr.split()[-1]) << 10


@pytest.mark.full
def test_memory_is_bounded_while_mappings_never_come(app, tmp_path):
    block = "#0  0x0000555555555246 in ?? ()\n" + app.tombstone().text + "x" * 4000 + "\n"
    with open(tmp_path / "log", "w") as log:
        for _ in range(30000):
            log.write(block)
    assert peak_memory(tmp_path / "log") < (tmp_path / "log").stat().st_size * 0.75
    (tmp_path / "log").unlink()
