"""Each reader keeps what a sample stands for. perf's own periods are the truth."""
import re
from collections import Counter

import pytest

import harness
from recordings_support import perf_record, perf_script, report


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    """A recording of page faults, and the sum of perf's periods for each function."""
    home = tmp_path_factory.mktemp("faults")
    harness.run("gcc", "-O0", "-g", harness.WORKLOADS / "recordings" / "faults.c", "-o",
                home / "faults")
    data = perf_record(home, "-e", "page-faults:u", "-g", home / "faults")
    periods = Counter()
    for period, name in re.findall(r"^ *(\d+) +[0-9a-f]+ (\S+)$",
                                   perf_script(data, "-G", "-F", "period,ip,sym"), re.M):
        periods[name] += int(period)
    assert periods["heavy"] > 5 * periods["light"] > 0
    return data, periods


def assert_weighs(stacks, periods, unit="page-faults"):
    weights = Counter()
    for stack in stacks:
        assert stack["unit"] == unit and "weight_ns" not in stack
        weights[stack["frames"][0].get("function")] += stack["weight"]
    assert (weights["heavy"], weights["light"]) == (periods["heavy"], periods["light"])


def test_perf_data_gives_each_samples_period(faults):
    data, periods = faults
    stacks = report(data)
    assert_weighs(stacks, periods)
    assert {stack["count"] for stack in stacks} == {1}


@pytest.mark.parametrize("arguments, unit", [
    ([], "page-faults"), (["-G"], "page-faults"),
    (["-F", "comm,tid,time,period,ip,sym,dso"], "events"),
    (["-G", "-F", "comm,tid,time,period,ip,sym,dso"], "events")])
def test_perf_scripts_text_gives_them_too(faults, arguments, unit):
    data, periods = faults
    assert_weighs(report("-", input=perf_script(data, *arguments)), periods, unit)


def test_an_address_of_decimal_digits_is_no_period():
    stack, = report("-", input="app 7 1.000000:           401136 main (/srv/app)\n")
    assert "weight" not in stack and harness.functions(stack) == ["main"]


@pytest.mark.parametrize("suffix", ["symrec", "jsonl"])
def test_weights_survive_being_stored(faults, tmp_path, suffix):
    data, periods = faults
    harness.symtool("report", data, "-o", tmp_path / f"stored.{suffix}")
    assert_weighs(report(tmp_path / f"stored.{suffix}"), periods)


@pytest.mark.parametrize("event, unit", [
    ("cycles:ppp", "cycles"), ("cpu-cycles", "cycles"), ("cpu_core/cycles/P", "cycles"),
    ("cache-misses/period=9/", "cache-misses"), ("sched:sched_switch", "sched:sched_switch"),
    ("cpu/event=0x3c,umask=1/u", "event=0x3c,umask=1"), ("task-clock:u", None)])
def test_the_unit_is_the_event_without_its_modifiers(event, unit):
    stack, = report("-", input=f"app 7 1.000000: 500 {event}: 401136 main (/srv/app)\n")
    assert stack.get("unit") == unit
    assert stack["weight" if unit else "weight_ns"] == 500
