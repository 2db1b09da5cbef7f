"""System calls, tracepoints and probes: each is counted once, in the function that caused it."""
import functools
import os
import signal
from pathlib import Path

import pytest

import events
import harness
import nodes
import phps
import rubies
import subjects
from events import SOURCES, weight
from harness import DEBIAN_PYTHON, Target, functions, gaps

CALLS = SOURCES / "calls.py"
PYTHON_EVENTS = [("syscall:fsync", 300, "sync"), ("uprobe:{libc}:getppid", 200, "ask"),
                 ("tracepoint:syscalls:sys_enter_getppid", 200, "ask")]
WITHOUT_TRACEFS = ["unshare", "-m", "sh", "-c",
                   'mount -t tmpfs none /sys/kernel/tracing && exec "$@"', "sh",
                   "setpriv", "--bounding-set=-sys_admin"]


def innermost(found):
    return [functions(stack, "python")[:1] for stack in found]


@pytest.mark.parametrize("event, count, function", PYTHON_EVENTS)
def test_a_running_python(event, count, function):
    event = event.format(libc=events.libc())
    with Target(DEBIAN_PYTHON, CALLS, "wait") as target:
        found = events.during_work(target, event)
    assert innermost(found) == [[function]] * count
    assert not any(gaps(stack) or stack.get("estimated") for stack in found)
    assert {(stack["event"], stack["weight"], stack["count"]) for stack in found} == {(event, 1, 1)}


@pytest.mark.parametrize("launcher", [[], ["sh", "-c", '"$@"; true', "sh"]], ids=["own", "child"])
@pytest.mark.parametrize("event, count, function", PYTHON_EVENTS[:2])
def test_from_the_first_moments(event, count, function, launcher):
    """Nothing holds the target back, so on a busy machine it may outrun symtool now and then."""
    for _ in range(5):
        done = events.symtool("record", "-f", "json", "--event", event.format(libc=events.libc()),
                              "--", *launcher, DEBIAN_PYTHON, "-S", CALLS, check=False)
        found = [stack for stack in harness.parse_stacks(done.stdout) if stack["process"] != "sh"]
        assert all(gaps(stack) or innermost([stack]) == [[function]] for stack in found)
        if innermost(found) == [[function]] * count:
            return
    pytest.fail(f"{len(found)} stacks of {count}: {done.stderr}")


def test_threads_that_preempt_each_other():
    """They call fsync() without the GIL."""
    found = events.record(f"uprobe:{events.libc()}:fsync", "--memory", "128M", "--",
                          DEBIAN_PYTHON, CALLS, "threads")
    by_thread = {stack["tid"]: 0 for stack in found}
    for stack in found:
        by_thread[stack["tid"]] += stack["weight"]
        assert gaps(stack) or functions(stack, "python")[:3] == ["sync", "save", "work"]
    assert len(by_thread) == 8
    assert sum(by_thread.values()) == pytest.approx(8 * 300, rel=0.05)


def test_every_takes_one_in_n():
    with Target(DEBIAN_PYTHON, CALLS, "wait") as target:
        found = events.during_work(target, "syscall:fsync", "--every", 10)
    assert [(stack["count"], stack["weight"], stack["unit"], stack["estimated"])
            for stack in found] == [(1, 10, "calls", True)] * 30


@pytest.mark.parametrize("event", ["syscall:fsync", "tracepoint:raw_syscalls:sys_enter"])
def test_without_tracefs(event):
    harness.need_root()
    done = harness.run(*WITHOUT_TRACEFS, harness.SYMTOOL, "record", "-f", "json", "--event", event,
                       "--memory", "128M", "--", DEBIAN_PYTHON, "-S", CALLS)
    found = harness.parse_stacks(done.stdout)
    assert weight(found, "fsync") == 300 and (len(found) == 300) == (event == "syscall:fsync")


def test_a_flood_is_thinned_and_not_lost():
    """symtool is suspended, so its ring would overflow. The last thousand samples have most of the
    weight, which gives heavy() a standard error of 2%."""
    with Target(events.memory_program(), "flood", 100_000) as target:
        with events.recording("syscall:getppid", "-p", target.pid) as result:
            harness.suspend(result.process.pid)
            target.send()
            os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
            result.process.send_signal(signal.SIGCONT)
    assert " 0% lost" in result.messages and harness.total(result.stacks) < 200_000
    assert weight(result.stacks) == pytest.approx(400_000, rel=0.02)
    assert weight(result.stacks, "heavy") == pytest.approx(300_000, rel=0.1)


def go_program(folder):
    harness.run(harness.program("go"), "build", "-o", folder / "calls", SOURCES / "calls.go",
                env={"GOCACHE": str(harness.CACHE / "go"), "CGO_ENABLED": "0"})
    return [folder / "calls"]


@pytest.mark.parametrize("command, language, expected", [
    (lambda _: [nodes.binary(), SOURCES / "calls.js"], "javascript", ["sync", "save"]),
    (lambda _: [rubies.program("debian"), SOURCES / "calls.rb"], "ruby", ["sync", "save"]),
    (lambda _: phps.command(phps.DEBIAN, "plain", SOURCES / "calls.php"), "php", ["sync", "save"]),
    (go_program, "go", ["sync", "save", "main"]),
], ids=["node", "ruby", "php", "go"])
def test_other_runtimes(tmp_path, command, language, expected):
    with Target(*command(tmp_path)) as target:
        found = events.during_work(target, "syscall:fsync")
    assert len(found) == 100
    for stack in found:
        own = [frame["function"].replace("#", ".").split(".")[-1] for frame in stack["frames"]
               if frame.get("language") == language and "/calls." in frame.get("file", "")]
        assert [name for name in own if name in expected][:len(expected)] == expected
        assert not gaps(stack) and stack["frames"][0]["kind"] == "kernel"


def test_a_heap_that_alloc_misses_is_named():
    with Target(rubies.program("debian"), SOURCES / "calls.rb") as target:
        done = events.symtool("record", "-f", "json", "--event", "alloc", "-d", 0.01, "-p",
                              target.pid, check=False)
    assert "has a heap of its own, which is missing" in done.stderr


def test_a_path_is_the_one_that_the_target_sees(tmp_path):
    script = 'mount -t tmpfs none "$0" && cp "$1" "$0/memory" && exec "$0/memory" flood 50'
    with Target("unshare", "-m", "sh", "-c", script, tmp_path, events.memory_program()) as target:
        with events.recording(f"uprobe:{tmp_path}/memory:heavy", "-p", target.pid) as result:
            target.send()
            result.process.wait(harness.PATIENCE)
    found = result.stacks
    assert len(found) == weight(found, "heavy") == weight(found, "main") == 50


def test_a_go_function_of_a_stripped_program(tmp_path):
    binary, = go_program(tmp_path)
    harness.run("strip", binary)
    with Target(binary) as target:
        found = events.during_work(target, f"uprobe:{binary}:main.sync")
    # A goroutine that is preempted in a prologue begins the function again.
    assert 100 <= len(found) <= 110
    assert all(functions(stack)[:3] == ["main.sync", "main.save", "main.main"] for stack in found)


@functools.cache
def address_in_libc(function):
    return next(each.start for each in subjects.functions_of(events.libc(), "-D")
                if each.name.split("@")[0] == function)


def first_byte(pid, function):
    base = next(int(line.split("-")[0], 16) for line in Path(f"/proc/{pid}/maps").open()
                if line.split()[-1] == str(events.libc()))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(base + address_in_libc(function))
        return memory.read(1)


@pytest.mark.parametrize("event, function", [("uprobe:{libc}:getppid", "getppid"),
                                             ("alloc", "malloc")])
def test_probes_are_in_the_target_alone_and_end_with_symtool(event, function):
    with Target(DEBIAN_PYTHON, CALLS, "wait") as target, \
            Target(DEBIAN_PYTHON, CALLS, "wait") as bystander:
        original = first_byte(target.pid, function)
        with events.recording(event.format(libc=events.libc()), "-p", target.pid) as result:
            assert first_byte(target.pid, function) != original
            assert first_byte(bystander.pid, function) == original
            result.process.kill()
        harness.wait_until(lambda: first_byte(target.pid, function) == original, "the probe to go")
        target.send()
        target.expect("DONE")


def test_no_other_event_sets_a_probe():
    with Target(DEBIAN_PYTHON, CALLS, "wait") as target:
        original = first_byte(target.pid, "fsync")
        with events.recording("syscall:fsync", "-p", target.pid):
            assert first_byte(target.pid, "fsync") == original
            target.send()
            target.expect("DONE")


def test_a_pattern_finds_a_later_process():
    token = f"later-{os.getpid()}"
    with events.recording(f"uprobe:{events.libc()}:getppid", "--target", token) as result:
        with Target(DEBIAN_PYTHON, CALLS, "wait", token) as target:
            original = first_byte(os.getpid(), "getppid")
            harness.wait_until(lambda: first_byte(target.pid, "getppid") != original, "the probe")
            target.send()
            target.expect("DONE")
    assert weight(result.stacks, "getppid") == 200


@pytest.mark.parametrize("arguments, status, message", [
    (["--event", "page-fault"], 2, "'page-fault' is no event; give one of"),
    (["--event", "tracepoint:sched"], 2, "write tracepoint:GROUP:NAME"),
    (["--event", "tracepoint:../..:x"], 2, "write tracepoint:GROUP:NAME"),
    (["--event", "uprobe:/bin/true"], 2, "write uprobe:PATH:SYMBOL"),
    (["--event", "page-faults:x"], 2, "only :u and :k"),
    (["--event", "syscall:fsinc"], 1, "this kernel has no such system call"),
    (["--event", "tracepoint:sched:nothing"], 1, "this kernel has no such tracepoint"),
    (["--event", "kprobe:no_such_function"], 1, "this kernel has no "),
    (["--event", "uprobe:/no/such/file:f"], 1, "can't open /no/such/file"),
    (["--event", f"uprobe:{CALLS}:f"], 1, "is not a program or a library"),
    (["--event", "uprobe:{libc}:fsinc"], 1, "has no function fsinc"),
    (["--event", "uprobe:{libc}:in6addr_any"], 1, "in6addr_any is not a function"),
    (["--event", "uprobe:{libc}:strlen"], 1, "strlen is an indirect function"),
    (["--event", "syscall:fsync"], 1, "the target had no such event"),
    (["--event", "alloc", "--sampler", "perf"], 1, "it needs the bpf sampler"),
    (["--event", "alloc", "--mode", "wall"], 2, "can't be used with --mode wall"),
    (["--event", "alloc", "--every", "0"], 2, "--every takes a number above zero"),
    (["--event", "alloc", "--every", "3G"], 2, "at least one in"),
    (["--every", "10"], 2, "--every needs --event"),
    (["--event", "page-faults", "--live"], 2, "--live needs --event alloc"),
])
def test_what_cannot_be_recorded_says_why(arguments, status, message):
    done = events.symtool("record", "-f", "folded",
                          *(word.format(libc=events.libc()) for word in arguments), "--", "true",
                          check=False)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr


def test_a_hardware_counter_counts_or_is_said_to_be_missing():
    done = events.symtool("record", "-f", "json", "--event", "instructions", "-F", 999, "--",
                          events.memory_program(), "sizes", 2000, check=False)
    if done.returncode:
        assert "has no hardware counter for instructions" in done.stderr
    else:
        assert weight(harness.parse_stacks(done.stdout), "light") > 2000 * 1024


def test_a_clock_gives_time():
    found = events.record("cpu-clock", "--every", 1_000_000, "--", events.memory_program(),
                          "sizes", 2000)
    assert {(stack["weight_ns"], stack.get("unit")) for stack in found} == {(1_000_000, None)}
