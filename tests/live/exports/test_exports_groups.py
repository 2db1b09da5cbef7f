"""--language and --by, and what else decides which rows and towers a view has."""
import re

import pytest

import harness
import jvms
import subjects
from harness import Target, symtool
from views_support import frame, own_shares, render, stack, write

WORKLOADS = harness.WORKLOADS / "views"
LIBZ = {"module": "/lib/libz.so.1"}
MAIN = frame("main", "python", file="/srv/app.py", line=5)
START = frame("_start", module="/bin/python3")


def parse(line):
    return frame("parse", "python", file="/srv/parser.py", line=line)


def churn(package):
    return frame("Jobs.churn", "java", raw=f"{package}.Jobs.churn", file="Jobs.java", line=7)


@pytest.fixture
def mixed(tmp_path):
    inflate = frame("inflate", file="/src/inflate.c", line=90, **LIBZ)
    return write(tmp_path / "in.jsonl", [
        stack(10, parse(21), MAIN, START),
        stack(30, inflate, parse(23), MAIN, START),
        stack(15, frame("clear_page", "kernel"), frame("memset", **LIBZ), parse(23), MAIN, START),
        stack(5, parse(21), parse(21), MAIN, START),
        stack(12, churn("orders")), stack(8, churn("users")),
        stack(20, frame("collect", module="/lib/libgc.so"), START)])


def rows(source, *options):
    """Each label's own and total samples, in the table's order."""
    found = re.findall(r"^ *\S+% +(\d+) +\S+% +(\d+)  \S+ +(\S+)",
                       symtool("report", source, *options).stdout, re.MULTILINE)
    return [(label, int(own), int(total)) for own, total, label in found]


def test_other_languages_are_charged_to_their_caller(mixed):
    assert render("folded", mixed, "--language", "python") == (
        "p 40\np;main_[p];parse_[p] 55\np;main_[p];parse_[p];parse_[p] 5\n")
    assert " 60.0%        60   60.0%        60  python      parse" in render(
        "table", mixed, "--language", "Python")
    for view in "table", "speedscope", "pprof", "svg", "text", "json":
        text = render(view, mixed, "--language", "python", "--language", "kernel")
        assert "clear_page" in text and "parse" in text, view
        assert not re.search("inflate|memset|churn|_start", text), view
    assert set(own_shares("table", mixed, "--language", "managed")) == {
        "parse", "orders.Jobs.churn", "users.Jobs.churn"}
    assert set(own_shares("table", mixed, "--language", "native")) == {
        "inflate", "memset", "collect", "_start"}


def test_a_gap_shows_in_every_language(tmp_path):
    source = write(tmp_path / "in.jsonl", [
        stack(1, frame("read"), {"kind": "gap", "reason": "not-captured"}, MAIN)])
    assert render("folded", source, "--language", "python") == "p;main_[p];[gap: not-captured] 1\n"


def test_a_state_keeps_the_time_of_stacks_that_show_no_frame(tmp_path):
    source = write(tmp_path / "in.jsonl", [stack(1, leaf, state="sleep", weight_ns=10 ** 9)
                                           for leaf in (MAIN, START)])
    assert render("table", source, "--language", "python").startswith("[sleep] 2.000 s\n")


def test_tables_by_line_file_and_module(mixed):
    assert rows(mixed, "--language", "python", "--by", "line") == [
        ("/srv/parser.py:23", 45, 45), ("/srv/parser.py:21", 15, 15), ("/srv/app.py:5", 0, 60)]
    assert rows(mixed, "--by", "line")[:2] == [("/src/inflate.c:90", 30, 30), ("collect", 20, 20)]
    assert rows(mixed, "--by", "file") == [
        ("/src/inflate.c", 30, 30), ("[libgc.so]", 20, 20), ("/srv/parser.py", 15, 60),
        ("[kernel]", 15, 15), ("orders/Jobs.java", 12, 12), ("users/Jobs.java", 8, 8),
        ("[python3]", 0, 80), ("/srv/app.py", 0, 60), ("[libz.so.1]", 0, 15)]
    assert rows(mixed, "--by", "module", "--language", "c") == [
        ("/lib/libz.so.1", 45, 45), ("/lib/libgc.so", 20, 20), ("/bin/python3", 15, 80)]


def test_options_that_mean_nothing_say_so(mixed, tmp_path):
    for options, words in [(["--by", "line", "-f", "folded"], "-f table"), (["--by", "x"], "line"),
                           (["--source", "-f", "table"], ".html"),
                           (["--language", "c", "-o", tmp_path / "a.symrec"], "every frame")]:
        done = symtool("report", mixed, *options, check=False)
        assert done.returncode == 2 and words in done.stderr
    assert "--language pyton; the samples have: python, c, kernel, java" in symtool(
        "report", mixed, "--language", "pyton").stderr


def test_services_that_share_a_process_name_have_their_own_towers(tmp_path):
    source = write(tmp_path / "in.jsonl", [
        stack(count, MAIN, process=process, service=service, pid=count)
        for count, process, service in [(1, "java", "cart"), (2, "java", "pay"), (3, "db", "pg")]])
    assert render("folded", source) == (
        "db;main_[p] 3\njava (cart);main_[p] 1\njava (pay);main_[p] 2\n")
    assert "<title>java (pay)\n2 samples" in render("svg", source)
    assert render("folded", source, "--service", "pay") == "java;main_[p] 2\n"


def record_stripped(folder, *flags):
    """Returns the samples in a file, and where each function begins by the unstripped binary."""
    folder.mkdir()
    harness.run("gcc", *flags, WORKLOADS / "stripped.c", "-o", folder / "whole")
    harness.run("strip", folder / "whole", "-o", folder / "job")
    with Target(folder / "job") as target:
        found = harness.record(target.pid, 100, hz=499)
    return (write(folder / "job.jsonl", found),
            {name: start for start, _, name in subjects.functions_of(folder / "whole")})


def test_each_function_of_a_stripped_binary_has_its_own_row(tmp_path):
    source, starts = record_stripped(tmp_path / "old", "-O1")
    label = {name: f"[job+{start:#x}]" for name, start in starts.items()}
    totals = {name: total for name, _, total in rows(source, "-f", "table") if "[job" in name}
    assert set(totals) == {label[name] for name in ("scramble", "count", "main", "_start")}
    assert totals[label["scramble"]] + totals[label["count"]] == totals[label["main"]]
    symtool("report", source, "-o", tmp_path / "job.symrec")
    assert render("folded", tmp_path / "job.symrec") == render("folded", source)
    for view in "pprof", "speedscope":
        assert label["scramble"] in render(view, source)
    assert label["scramble"] in render("folded", source.with_suffix(".pb.gz"))
    (tmp_path / "old" / "whole").replace(tmp_path / "old" / "job")
    assert ";main;scramble " in render("folded", source.with_suffix(".pb.gz"))

    def compared(other):
        found = harness.parse_stacks(symtool("diff", source, other, "-f", "json").stdout)
        return {row["function"] for row in found if "[job" in row["function"]}

    assert compared(source) == set(totals)
    assert compared(record_stripped(tmp_path / "new", "-O2")[0]) == {"[job]"}


def start_waiters(language, folder):
    if language == "python":
        return Target(harness.DEBIAN_PYTHON, WORKLOADS / "waiters.py")
    if language == "java":
        harness.run(jvms.tool(17, "javac"), "-d", folder, WORKLOADS / "Waiters.java")
        return jvms.Jvm(17, "Waiters", class_path=str(folder))
    harness.run("gcc", "-O1", "-pthread", WORKLOADS / "waiters.c", "-o", folder / "waiters")
    return Target(folder / "waiters")


@pytest.mark.parametrize("language, count", [
    ("c", 5), ("python", 5), pytest.param("java", 4, marks=pytest.mark.full)])
def test_a_wait_for_a_lock_is_told_from_an_idle_thread(tmp_path, language, count):
    harness.need_root()

    def waits():
        found = [each for each in harness.stacks("record", "--mode", "wall", "-d", 0.3, "-p", pid)
                 if each["thread"].startswith(("lock_", "idle_"))]
        is_settled = all(each["state"] == "lock" for each in found)
        return is_settled and len({each["tid"] for each in found}) == count and found

    with start_waiters(language, tmp_path) as target:
        pid = target.pid
        found = harness.wait_until(waits, "every thread to wait")
    assert {(each["thread"], each.get("wait")) for each in found} == {
        (each["thread"], "condition" if "idle" in each["thread"] else None) for each in found}
    # A recording of 1.0 has no such label.
    source = write(tmp_path / "in.jsonl", [{**each, "wait": None} for each in found])
    for threads, category in ("lock_*", "[lock]"), ("idle_*", "[condition]"):
        folded = render("folded", source, "--thread", threads)
        assert {line.split(";")[1] for line in folded.splitlines()} == {category}
