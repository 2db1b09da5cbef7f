"""What views make of weights, estimates, marks and a thread's names."""
import json
import re

import pytest

import harness
from views_support import VIEWS, changes, frame, own_shares, render, stack, write

MS = 10 ** 6
HEAVY, LIGHT = frame("heavy"), frame("light")
FAULTS = {"event": "page-faults", "unit": "page-faults"}
RATES = [stack(99, HEAVY, weight_ns=1000 * MS), stack(999, LIGHT, weight_ns=1000 * MS)]
PERIODS = [stack(28, HEAVY, weight=9000, **FAULTS), stack(72, LIGHT, weight=1000, **FAULTS)]


@pytest.mark.parametrize("view", VIEWS)
def test_a_sample_weighs_what_it_stands_for(tmp_path, view):
    assert own_shares(view, write(tmp_path / "a.jsonl", RATES)) == {"heavy": 50, "light": 50}
    assert own_shares(view, write(tmp_path / "b.jsonl", PERIODS)) == {"heavy": 90, "light": 10}


def test_units_are_named(tmp_path):
    source = write(tmp_path / "in.jsonl", PERIODS)
    assert render("folded", source) == "p;heavy 9000\np;light 1000\n"
    assert render("text", source).startswith("9000 page-faults (90.0%)")
    assert render("table", source).split()[:2] == ["OWN", "PAGE-FAULTS"]
    assert "Type: page-faults" in render("pprof", source)
    assert render("folded", source.with_suffix(".pb.gz")) == render("folded", source)
    assert harness.total(harness.stacks("report", source.with_suffix(".pb.gz"))) == 100


def test_equal_weights_are_given_as_samples(tmp_path):
    source = write(tmp_path / "in.jsonl", [stack(3, HEAVY, weight=300, **FAULTS),
                                           stack(1, LIGHT, weight=100, **FAULTS)])
    assert render("folded", source) == "p;heavy 3\np;light 1\n"


def test_diff_weighs_each_side_in_its_own_unit(tmp_path):
    even = [stack(5, each, weight_ns=50 * MS) for each in (HEAVY, LIGHT)]
    assert changes(tmp_path, RATES, even) == {"heavy": (50, 50), "light": (50, 50)}
    assert "No function's" in harness.symtool("diff", tmp_path / "before.jsonl",
                                              tmp_path / "after.jsonl").stdout
    for other in even, [stack(5, HEAVY), stack(5, LIGHT)]:
        assert changes(tmp_path, PERIODS, other) == {"heavy": (90, 50), "light": (10, 50)}
        picture = harness.symtool("diff", tmp_path / "before.jsonl", tmp_path / "after.jsonl",
                                  "-f", "svg").stdout
        assert "heavy\n90.00% before, 50.00% after" in picture


def test_unlike_units_stay_apart(tmp_path):
    cycles = [{**each, "event": "cycles", "unit": "cycles"} for each in PERIODS]
    source = write(tmp_path / "in.jsonl", RATES + cycles)
    assert render("folded", source) == ("p;[cpu];heavy 1000000\np;[cpu];light 1000000\n"
                                        "p;[cycles];heavy 9000\np;[cycles];light 1000\n")
    assert re.findall(r"^ *(\S+)%", render("table", source), re.MULTILINE) == [
        "50.0", "50.0", "90.0", "10.0"]
    assert "heavy\n9000 cycles (90.00%)" in render("svg", source)
    assert [(profile["unit"], profile["endValue"]) for profile in
            json.loads(render("speedscope", source))["profiles"]] == [
        ("nanoseconds", 2000 * MS), ("none", 10000)]
    assert "of 2s total" in render("pprof", source)


def test_a_sample_with_no_weight_is_an_estimate(tmp_path):
    source = write(tmp_path / "in.jsonl", RATES + [stack(549, frame("bare"))])
    assert own_shares("table", source) == {"heavy": 33, "light": 33, "bare": 33}
    assert [line.split()[-1] for line in render("table", source).splitlines() if "~" in line] == [
        "bare"]


def test_estimates_are_shown_as_such(tmp_path):
    main = frame("main")
    source = write(tmp_path / "in.jsonl", [
        stack(1, HEAVY, main, state="lock", weight_ns=300 * MS),
        stack(8, LIGHT, main, state="lock", weight_ns=100 * MS, estimated=True)])
    assert render("folded", source) == (
        "p;[lock];[estimated];main;light 100000\np;[lock];main;heavy 300000\n")
    rows = [line.split() for line in render("table", source).splitlines()]
    assert rows[0] == ["[lock]", "~0.400", "s"] and rows[2:] == [
        "75.0% 0.300 75.0% 0.300 c heavy".split(), "~25.0% ~0.100 ~25.0% ~0.100 c light".split(),
        "0.0% 0.000 ~100.0% ~0.400 c main".split()]
    assert re.findall(r"^(\S+) s", render("text", source), re.MULTILINE) == ["0.300", "~0.100"]
    assert "main\n~0.400 s" in render("svg", source) and "heavy\n0.300" in render("svg", source)
    assert "[estimated]" in render("speedscope", source)
    assert re.search(r"100ms 25.00%  \[estimated\]", render("pprof", source))
    exact = write(tmp_path / "exact.jsonl", [stack(1, HEAVY, main, state="lock", weight_ns=MS)])
    assert "~+25.0" in harness.symtool("diff", exact, source).stdout
    rows = harness.parse_stacks(harness.symtool("diff", exact, source, "-f", "json").stdout)
    assert {row["function"] for row in rows if row.get("estimated")} == {"light", "main"}


@pytest.mark.parametrize("mark", ["late", "guessed", "ambiguous"])
def test_marks_show_without_splitting_a_row(tmp_path, mark):
    sure = frame("work", "python")
    stacks = [stack(3, sure), stack(1, {**sure, "flags": [mark]})]
    source = write(tmp_path / "in.jsonl", stacks)
    folded = render("folded", source)
    assert folded == f"p;work [{mark}]_[p] 1\np;work_[p] 3\n"
    assert own_shares("table", source) == {f"work [25% {mark}]": 100}
    assert own_shares("svg", source) == {"work": 100}
    assert f"work [25% {mark}]" in render("svg", source)
    for view in "speedscope", "pprof":
        assert own_shares(view, source) == {"work": 75, f"work [{mark}]": 25}
    assert own_shares("table", source.with_suffix(".pb.gz")) == {f"work [25% {mark}]": 100}
    again = tmp_path / "again.folded"
    again.write_text(folded)
    assert render("folded", again) == folded
    assert own_shares("table", again) == {f"work [25% {mark}]": 100}
    assert changes(tmp_path, stacks, [stack(1, sure), stack(1, LIGHT)])["work"] == (100, 50)
    for view in "table", "svg", "json":
        assert mark in harness.symtool("diff", tmp_path / "before.jsonl", tmp_path / "after.jsonl",
                                       "-f", view).stdout


def test_folded_stacks_mark_an_approximate_frame_only_where_a_call_is_in_doubt(tmp_path):
    rough = frame("work", "java", flags=["approximate"])
    source = write(tmp_path / "in.jsonl", [
        stack(3, frame("work", "java")), stack(1, rough), stack(2, LIGHT, rough),
        stack(2, frame("get", "java", flags=["guessed", "inlined"]), rough)])
    assert render("folded", source) == (
        "p;work [approximate]_[j];light 2\np;work_[j] 4\np;work_[j];get [guessed]_[j] 2\n")
    assert own_shares("table", source)["work [62% approximate]"] == 50
    assert "work [62% approximate]" in render("svg", source)
    for view in "speedscope", "pprof":
        assert own_shares(view, source)["work [approximate]"] == 12  # of 100, rounded


def test_a_folded_frame_leaves_its_mark_on_its_caller(tmp_path):
    source = write(tmp_path / "in.jsonl", [
        stack(1, LIGHT, frame("loop", flags=["internal", "guessed"]), HEAVY),
        stack(2, frame("glue", flags=["internal", "guessed", "inlined"]), HEAVY)])
    assert render("folded", source) == "p;heavy 2\np;heavy [guessed];light 1\n"
    assert "heavy [c, guessed]" in render("text", source)


def test_a_folded_frame_keeps_the_marks_that_are_only_its_own(tmp_path):
    source = write(tmp_path / "in.jsonl", [
        stack(1, LIGHT, frame("loop", flags=["internal", "approximate", "ambiguous"]), HEAVY)])
    assert render("folded", source) == "p;heavy;light 1\n"


def test_every_mark_survives_a_recording(tmp_path):
    marks = ["late", "guessed", "approximate", "ambiguous"]
    source = write(tmp_path / "in.jsonl", [stack(1, LIGHT, frame("work", flags=marks))])
    harness.symtool("report", source, "-o", tmp_path / "kept.symrec")
    assert render("folded", tmp_path / "kept.symrec") == f"p;work [{', '.join(marks)}];light 1\n"
    (found,) = harness.parse_stacks(render("json", tmp_path / "kept.symrec"))
    assert found["frames"][1]["flags"] == marks


def test_a_thread_is_one_row_whatever_its_names(tmp_path):
    source = write(tmp_path / "in.jsonl", [
        *(stack(2, HEAVY, tid=7, thread=f"request-{i}", host="a") for i in range(4)),
        stack(5, HEAVY, tid=7, thread="request-0", host="a", pid=2),
        stack(3, HEAVY, tid=7, thread="request-0", host="b")])
    assert re.findall(r"^\d.*", render("text", source), re.MULTILINE) == [
        '8 samples (50.0%): Process 1 "p" on "a", Thread 7 "request-3" and 3 other names',
        '5 samples (31.2%): Process 2 "p" on "a", Thread 7 "request-0"',
        '3 samples (18.8%): Process 1 "p" on "b", Thread 7 "request-0"']
    profiles = json.loads(render("speedscope", source))["profiles"]
    assert [profile["name"] for profile in profiles] == [
        "p 1, request-3 7 and 3 other names, on a", "p 2, request-0 7, on a",
        "p 1, request-0 7, on b"]
