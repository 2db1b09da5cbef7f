"""Targets and their files change under a recording."""
import json
import os
import signal

import pytest

import harness
from faults_support import LINKS, SOURCES, assert_right_or_marked, gcc, is_right
from harness import SYMTOOL, Target, functions, holding, share, stacks, wait_until
from record.record_support import Recorder
from subjects import functions_of
from symbols.symbolizing import address_of


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("storm")
    left, right = (gcc(folder / name, "-no-pie", "-fno-toplevel-reorder", f"-D{name.upper()}",
                       SOURCES / "storm.c") for name in ("left", "right"))
    assert address_of(left, "left_work") == address_of(right, "never_run")
    assert address_of(right, "right_work") == address_of(left, "never_run")
    return left, right


@pytest.mark.full_with("ptrace")
def test_a_storm_of_forks_execs_and_kills_misnames_nothing(twins, sampler, full, tmp_path):
    with Target(*twins) as target, \
            Recorder(tmp_path, sampler, "-p", target.pid, "--no-debug-info", hz=1999) as recorder:
        recorder.await_samples(3000 if full else 800)
        os.killpg(target.pid, signal.SIGKILL)
        assert recorder.finish() == 0, recorder.stderr
    found = recorder.stacks()
    assert not holding(found, "never_run")
    for side in ("left", "right"):
        working = holding(found, f"{side}_work")
        assert {(stack["process"], stack["thread"]) for stack in working} == {(side, side)}
        assert share(working, harness.gaps) < 0.02
        for stack in working:
            names = functions(stack)
            assert harness.gaps(stack) or names[names.index(f"{side}_work") + 1] in (
                "exec_other", "live_briefly", "main")


@pytest.mark.full
@pytest.mark.parametrize("starts, slow", [(300, False), (60, True)])
def test_a_child_forked_as_a_recording_starts_has_its_own_program(twins, starts, slow, pauses):
    """A start may fall between a fork and the parent's exec, or have either within it."""
    harness.need_root()
    seen = 0
    with Target(*twins) as target:
        for _ in range(starts):
            done = harness.symtool("record", "-f", "json", "-p", target.pid, "-d", 0.05, "-F", 9999,
                                   "--sampler", "bpf", "--no-debug-info", check=False,
                                   env=pauses if slow else None)
            assert done.returncode == 0 or "no samples" in done.stderr, done.stderr
            found = harness.parse_stacks(done.stdout)
            assert not holding(found, "never_run")
            seen += len(holding(found, "live_briefly"))
    assert seen


@pytest.mark.full
@pytest.mark.parametrize("suffix", ["so", "debug"])
def test_files_that_are_truncated_during_a_recording(relay, sampler, suffix, tmp_path):
    with relay.start(tmp_path / "copy") as target, \
            Recorder(tmp_path, sampler, "-p", target.pid) as recorder:
        for number in range(LINKS):
            os.truncate(tmp_path / "copy" / f"{number}.{suffix}", number * 1000)
        recorder.await_samples(harness.total(recorder.stacks()) + 50)
        assert recorder.finish(signal.SIGINT) == 0
        assert is_right(recorder.stacks()[0])
        assert_right_or_marked(recorder.stacks())
        later = stacks("dump", "-p", target.pid)
    assert len(later) == 2 and not any(map(is_right, later))
    assert_right_or_marked(later)


class Resolver(Target):
    """A `symtool resolve` that answers line by line."""

    def __init__(self, *arguments, **options):
        super().__init__(SYMTOOL, "resolve", "-f", "json", *arguments, ready=None, **options)

    def ask(self, address):
        self.send(hex(address))
        return json.loads(self.expect("{"))["frames"]


@pytest.mark.parametrize("suffix", ["so", "debug"])
@pytest.mark.parametrize("size", [0, 1000])
def test_a_file_that_is_truncated_between_opening_and_reading(relay, suffix, size, tmp_path):
    with relay.start(tmp_path / "copy") as target, Resolver("-p", target.pid) as resolver:
        maps = open(f"/proc/{target.pid}/maps").read().splitlines()
        first, second = (
            next(int(line.split("-")[0], 16) for line in maps if line.endswith(f"/{number}.so"))
            + address_of(relay.folder / f"{number}.debug", f"relay_{number}") for number in (0, 1))
        assert resolver.ask(first)[0]["function"] == "relay_0"
        os.truncate(tmp_path / "copy" / f"1.{suffix}", size)
        frame = resolver.ask(second)[0]
    assert frame.get("function") in ("relay_1", None)
    assert "reason" in frame or frame["line"] == 14


@pytest.mark.parametrize("harm", ["truncate", "overwrite", "remove"])
def test_a_cached_index_that_is_harmed_while_in_use(harm, tmp_path):
    env = {"XDG_CACHE_HOME": str(tmp_path), "SYMTOOL_NO_CACHE": ""}
    addresses = [function.start for function in functions_of(SYMTOOL)[::40]]
    expected = stacks("resolve", "-e", SYMTOOL, input="".join(f"{a:#x}\n" for a in addresses),
                      env=env)
    index, = wait_until(lambda: list(tmp_path.glob("*/*.index")), "the index to be written")
    os.utime(index, (0, 0))
    with Resolver("-e", SYMTOOL, env=env) as resolver:
        found = [resolver.ask(addresses[0])]
        assert index.stat().st_mtime > 0, "the index is not in use"
        if harm == "remove":
            index.unlink()
        else:
            index.write_bytes(bytes(index.stat().st_size if harm == "overwrite" else 0))
        found += map(resolver.ask, addresses[1:])
    assert found == [stack["frames"] for stack in expected]
