import json
import shutil

import pytest

from crashes import CALLERS, FAULT, LOAD_ADDRESS, places
from harness import (DEBIAN_PYTHON, ROOT, SYMTOOL, Target, functions, gaps, parse_stacks, run,
                     stacks, symtool, total)

HEADER = {"format": "libsym-raw", "version": 1, "arch": "x86_64"}


def dump(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def mapping(app, **more):
    return {"type": "mapping", "pid": 7, "start": hex(LOAD_ADDRESS + 0x1000), "offset": 0x1000,
            "end": LOAD_ADDRESS + 0x2000, "path": str(app.path), **more}


def sample(app, **more):
    chain = [hex(LOAD_ADDRESS + address) for address in (app.fault, *app.returns)]
    return {"type": "sample", "pid": 7, "chain": chain, **more}


def test_the_example_sampler_pipes_into_both_commands(app):
    with Target(app.path, "wait") as target:
        for command in "resolve", "report":
            found = parse_stacks(run(
                "bash", "-o", "pipefail", "-c", '"$1" "$2" "$3" 5 | "$4" "$5" -f json -', "-",
                DEBIAN_PYTHON, ROOT / "examples" / "sampler.py", target.pid, SYMTOOL,
                command).stdout)
            assert total(found) == 5 and found[0]["process"] == app.path.name
            assert all(places(stack)[1:] == CALLERS and not gaps(stack) for stack in found)


@pytest.mark.parametrize("command", ["resolve", "report"])
def test_call_chains_follow_their_processes(app, command):
    first, child, replaced = stacks(command, "-", input=dump(
        HEADER, {"type": "process", "pid": 7, "name": "app"}, mapping(app, build_id=app.build_id),
        {"type": "thread", "pid": 7, "tid": 8, "name": "worker"}, {"type": "of a later version"},
        sample(app, tid=8, time_ns=5, count=3, event="cycles"),
        {"type": "process", "pid": 9, "forked_from": 7}, sample(app, pid=9),
        {"type": "process", "pid": 7, "name": "next"}, sample(app)))
    assert places(first) == places(child) == FAULT + CALLERS
    assert [first[key] for key in ("process", "thread", "tid", "time_ns", "count", "event")] == [
        "app", "worker", 8, 5, 3, "cycles"]
    assert {frame["reason"] for frame in replaced["frames"]} == {"no-mapping", "incomplete-chain"}


def test_options_say_where_things_are(app, tmp_path):
    shutil.copy(app.path, tmp_path / "app")
    (tmp_path / "map").write_text("7f0000001000 40 generated\n")
    (tmp_path / "kallsyms").write_text("ffffffff81000100 T do_work\nffffffff81000200 T _etext\n")
    [stack] = stacks(
        "resolve", "--sysroot", tmp_path, "--perf-map", tmp_path / "map", "--kallsyms",
        tmp_path / "kallsyms", input=dump(HEADER, mapping(app, path="/app"), sample(
            app, kernel_chain=["0xffffffff81000110"],
            chain=["0x7f0000001010", LOAD_ADDRESS + app.returns[0]])))
    assert functions(stack) == ["do_work", "generated", "caller"]


def test_a_wrong_build_id_and_the_other_formats(app):
    [stack] = stacks("resolve", input=dump(HEADER, mapping(app, build_id="ab" * 20), sample(app)))
    assert {frame["reason"] for frame in stack["frames"]} == {
        "build-id-mismatch", "incomplete-chain"}
    text = dump(HEADER, mapping(app, build_id=app.build_id), sample(app), sample(app))
    assert symtool("resolve", input=text).stdout.count("    caller at ") == 2
    assert "main;caller;fail;inner_[i] 2" in symtool("resolve", "-f", "folded", input=text).stdout


def test_a_dump_that_is_cut_short_gives_its_whole_samples(app):
    text = dump(HEADER, mapping(app), sample(app), sample(app))[:-9]
    done = symtool("resolve", "-f", "json", input=text)
    assert total(parse_stacks(done.stdout)) == 1 and "middle of line 4" in done.stderr


@pytest.mark.parametrize("line, words", [
    ({**HEADER, "version": 2}, "version is 2"),
    ({"type": "sample", "chain": [1]}, '"pid" is missing'),
    ({"type": "sample", "pid": 1, "chain": ["1234"]}, '"chain" takes whole numbers'),
    ({"type": "sample", "pid": 1, "chain": [2**64 - 1]}, "write it as a string"),
    ({"type": "sample", "pid": 1, "registers": {"sp": 1}}, 'lacks "pc"'),
    ({"type": "sample", "pid": 1, "registers": {"pc": 1},
      "windows": [{"address": 1, "bytes": "x"}]}, "two hexadecimal digits"),
    ({"type": "sample", "pid": 1, "padding": "x" * (17 << 20)}, "over 16 MiB"),
    ({"type": "mapping", "pid": 1, "start": 2, "end": 1}, "must be above"),
    ({"type": "process", "pid": 1}, "holds no samples"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_event_gets_one_line(line, words):
    done = symtool("resolve", input=dump(HEADER, line), check=False)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and words in done.stderr
