"""Page faults and allocations, against workloads whose amounts are known."""
import os
import re

import pytest

import dotnets
import events
import harness
import jvms
from events import SOURCES, weight
from harness import DEBIAN_PYTHON, Target, functions, gaps

BLOCK = 65536
FAMILY = ["by_malloc", "by_calloc", "by_realloc_of_null", "by_realloc", "by_posix_memalign",
          "by_aligned_alloc", "by_memalign"]
ALLOCATORS = {
    "glibc": ["gcc"],
    "glibc static": ["gcc", "-static"],
    "libstdc++": ["g++"],
    "musl": ["musl-gcc"],
    "musl static": ["musl-gcc", "-static"],
    "jemalloc": ["g++", "-ljemalloc"],
    "tcmalloc": ["g++", "-ltcmalloc_minimal"],
}


def assert_three_to_one(found, heavy="heavy", light="light"):
    """Each call's events lie end to end, so a call is off by less than one stride. The workloads
    make enough calls that the ratio's standard error is under 2%."""
    assert weight(found, heavy) / weight(found, light) == pytest.approx(3, rel=0.1)


def until_exit(target, event, *arguments):
    with events.recording(event, "-p", target.pid, *arguments) as result:
        target.send()
        result.process.wait(harness.PATIENCE)
    return result


def innermost_weight(found, function):
    known = (*FAMILY, "seed", "by_new", "failing")
    return sum(stack["weight"] for stack in found
               if function == next((name for name in functions(stack) if name in known), None))


def test_page_faults_in_c():
    found = events.record("page-faults", "--", events.memory_program(), "faults", 50)
    assert {(stack["event"], stack["unit"]) for stack in found} == {("page-faults", "page-faults")}
    assert_three_to_one(found)
    assert weight(found, "heavy") == pytest.approx(15_000, rel=0.1)


def test_page_faults_without_ebpf():
    """Each CPU has a counter of its own, and ends within one period of its count."""
    harness.need_root()
    done = harness.run("setpriv", "--bounding-set=-bpf,-sys_admin", harness.SYMTOOL, "record", "-f",
                       "json", "--event", "page-faults", "--", events.memory_program(), "faults",
                       25)
    found = harness.parse_stacks(done.stdout)
    assert "sampling with perf, since bpf can't record page-faults: no permission" in done.stderr
    assert {(stack["weight"], stack["unit"]) for stack in found} == {(101, "page-faults")}
    assert weight(found, "main") == pytest.approx(10_000, abs=101 * (os.cpu_count() + 2))


def test_bytes_in_c():
    with Target(events.memory_program(), "sizes", 400) as target:
        result = until_exit(target, "alloc")
    assert_three_to_one(result.stacks)
    assert weight(result.stacks, "light") == pytest.approx(400 << 19, rel=0.1)
    assert {stack["unit"] for stack in result.stacks} == {"bytes"}
    assert float(re.search(r"estimated slowdown: .* took (\S+) s", result.messages)[1]) > 0


@pytest.mark.full_with("glibc static", "libstdc++", "musl static")
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_call_of_the_family_counts_once(allocator):
    with Target(events.memory_program(*ALLOCATORS[allocator]), "family", 40) as target:
        found = until_exit(target, "alloc", "--every", "1K").stacks
    makers = FAMILY + ["by_new"] * (ALLOCATORS[allocator][0] == "g++")
    assert {name: innermost_weight(found, name) for name in [*makers, "seed", "failing"]} == {
        **dict.fromkeys(makers, 40 * BLOCK), "seed": 40 * BLOCK // 2, "failing": 0}


@pytest.mark.full_with("glibc static", "libstdc++", "musl static")
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_live_keeps_what_was_not_freed(allocator):
    with Target(events.memory_program(*ALLOCATORS[allocator]), "leak", 40) as target:
        found = until_exit(target, "alloc", "--live", "--every", "1K").stacks
    makers = FAMILY + ["by_new"] * (ALLOCATORS[allocator][0] == "g++")
    assert {name: innermost_weight(found, name) for name in [*makers, "seed"]} == {
        **dict.fromkeys(makers, 10 * BLOCK), "seed": 0}
    assert {stack["event"] for stack in found} == {"alloc-live"}


def test_a_command_is_probed_from_its_first_call():
    found = events.record("alloc", "--every", "1K", "--", events.memory_program(), "family", 1)
    assert innermost_weight(found, "by_malloc") == BLOCK


@pytest.mark.parametrize("event, arguments", [
    ("page-faults", ["faults", 30]), ("alloc", ["large", 100]), ("alloc", ["small", 1])])
def test_python(event, arguments):
    with Target(DEBIAN_PYTHON, SOURCES / "memory.py", *arguments) as target:
        found = until_exit(target, event, "--every", "32K" if event == "alloc" else 16).stacks
    assert_three_to_one(found)
    assert weight(found, arguments[0]) > 0.8 * weight(found)


def test_a_leak_in_python():
    with Target(DEBIAN_PYTHON, SOURCES / "memory.py", "leak", 5) as target:
        found = until_exit(target, "alloc", "--live", "--every", "8K", "--memory", "256M").stacks
    found = [stack for stack in found if "mmap" not in functions(stack)[0]]  # a chance arena
    assert_three_to_one(found)
    assert weight(found, "heavy") == pytest.approx(5 * 30 * 10_000, rel=0.2)
    assert weight(found, "churn") < 0.1 * weight(found)  # of five times as much


def thinning(event):
    return ["--every", 16] if event == "page-faults" else []


def allocated(target):
    return int(target.lines[-1].split()[1])


@pytest.mark.full_with(*(str(version) for version in jvms.VERSIONS if version != 17))
@pytest.mark.parametrize("version", jvms.VERSIONS)
def test_java_buffers(version):
    with events.java(version, "-XX:TLABSize=64k", "-XX:-ResizeTLAB", "-Xmn16m", "Allocating",
                     "objects", 3000) as target:
        found = events.during_work(target, "alloc", "--every", "128K")
    main = [stack for stack in found if "Allocating.act" in functions(stack)]
    assert_three_to_one(found)
    assert weight(main) == pytest.approx(allocated(target), rel=0.1)
    assert harness.share(main, lambda stack: jvms.reaches(stack, "Allocating.main")) > 0.99


@pytest.mark.parametrize("event, arguments", [
    ("alloc", ["-XX:TLABSize=64k", "-XX:-ResizeTLAB", "Allocating", "large", 30]),
    ("page-faults", ["Allocating", "faults", 40])])
def test_java(event, arguments):
    with events.java(17, "-Xmx512m", *arguments) as target:
        assert_three_to_one(events.during_work(target, event, *thinning(event)))


@pytest.mark.full
@pytest.mark.parametrize("collector", ["Serial", "Parallel", "G1", "Z"])
def test_java_with_its_own_buffers(collector):
    with events.java(21, f"-XX:+Use{collector}GC", "-Xmx128m", "Allocating", "objects",
                     30_000) as target:
        found = events.during_work(target, "alloc")
    assert weight(found, "heavy") / weight(found, "light") == pytest.approx(3, rel=0.2)
    assert weight(found, "Allocating.act") == pytest.approx(allocated(target), rel=0.1)


def csharp(version, *arguments, **settings):
    assembly = dotnets.build("Allocating", oldest=version in ("6", "7"))
    return dotnets.launch(dotnets.root("runtime", version) / "dotnet", assembly, *arguments,
                          env=settings)


@pytest.mark.full_with("6", "7", "9", "10", "1")
@pytest.mark.parametrize("version, server", [*((version, "0") for version in "6 7 8 9 10".split()),
                                             ("8", "1")])
def test_csharp_buffers(version, server):
    with csharp(version, "objects", 1000, gcServer=server) as target:
        found = events.during_work(target, "alloc", "--every", "64K")
    assert_three_to_one(found, "Heavy", "Light")
    assert weight(found, "Allocating.Main") == pytest.approx(allocated(target), rel=0.1)
    assert harness.share(harness.holding(found, "Allocating.Act"), gaps) < 0.01


@pytest.mark.parametrize("event, arguments", [("alloc", ["large", 200]),
                                              ("page-faults", ["faults", 40])])
def test_csharp(event, arguments):
    with csharp("8", *arguments) as target:
        assert_three_to_one(events.during_work(target, event, *thinning(event)), "Heavy", "Light")
