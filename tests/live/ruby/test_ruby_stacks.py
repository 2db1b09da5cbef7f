"""Ruby's frames against its own backtraces, and against what each workload can call."""
import re
import shutil

import pytest

import harness
import rubies
from cores.core_files import allow_cores, dump_core
from harness import functions, gaps, holding, record, run, share, stacks
from rubies import SOURCES, impossible_calls, is_complete, launch, ruby_frames
from ruby_support import builds

OWNER = re.compile(r"[\w:]+[#.](?=[^ ]+$)")
EVERY_KIND = [
    "Kernel#sleep", "Object#park", "Shop::Cart#long", "block in Shop::Cart#escaped", "own",
    "Shop::Cart#single", "nameless", "Shop::Cart#anonymous", "Shop::Cart#method_missing",
    "block in <class:Cart>", "Shop::Cart#größe", "block (3 levels) in Shop::Cart#fill",
    "Hash#each_pair", "Shop::Taxed#with_tax", "Array#each", "Shop::Cart#fill", "Shop::Taxed.start",
    "Shop::Cart.open"]


def assert_equal_to_backtraces(found, expected, build):
    by_name = {stack.get("thread"): stack for stack in found}
    for name, backtrace in expected.items():
        frames = ruby_frames(by_name[name])
        assert not gaps(by_name[name]), name
        # Before 3.4 a backtrace has no classes.
        labels = [frame["function"] if build[:3] in ("3.4", "4.0")
                  else OWNER.sub("", frame["function"]) for frame in frames]
        assert labels == [label for label, _, _ in backtrace], name
        # A backtrace gives a C function its caller's place, and from 3.4 Ruby's own code too.
        for frame, (_, path, line) in zip(frames, backtrace):
            if not frame.get("file", "<internal:").startswith("<internal:"):
                assert (frame["file"], frame["line"]) == (path, line), name
    rest = iter(functions(by_name["every kind of frame, größer"], "ruby"))
    assert all(name in rest for name in EVERY_KIND)


@builds("debian")
@pytest.mark.parametrize("source", ["live", "gcore"])
def test_dump_equals_the_backtraces(build, source, tmp_path):
    if source == "gcore" and "jit" in build:
        build += " --yjit-exec-mem-size=4"  # or the core holds all that the JIT reserved
    elif "jit" in build:
        build += " --yjit-call-threshold=1"
    with launch(build, "parked.rb", preexec_fn=allow_cores,
                env={"MALLOC_ARENA_MAX": "1"}) as target:
        where = ["-p", target.pid] if source == "live" else [
            "--core", dump_core(source, target, tmp_path)]
        assert_equal_to_backtraces(stacks("dump", *where), rubies.backtraces(target), build)


@builds("debian")
def test_wall_mode_equals_the_backtraces(build):
    with launch(build, "parked.rb") as target:
        found = record(target.pid, 10, "--mode", "wall", hz=49)
    assert_equal_to_backtraces(found, rubies.backtraces(target), build)


@pytest.mark.full
@pytest.mark.parametrize("build", ["3.3.3", "3.4.1", "4.0.2"])
def test_the_earliest_releases_that_can_be_had(build):
    test_dump_equals_the_backtraces(build, "live", None)
    test_wall_mode_equals_the_backtraces(build)
    test_each_thread_has_its_own_stack_name_and_lock(build)


@builds("debian --yjit")
def test_no_stack_is_impossible(build):
    with launch(build, "calls.rb") as target:
        found = record(target.pid, 10000, hz=9999,
                       keep=lambda stack: gaps(stack) or "Left#top" in functions(stack))
    assert not {call for stack in found for call in impossible_calls(stack)}
    print(f"{build}: {share(found, is_complete):.2%} complete")
    assert share(found, is_complete) >= 0.99
    assert all(functions(stack, "ruby")[-1] == "<main>" for stack in found if not gaps(stack))
    if "jit" in build:
        assert share(found, lambda stack: "[Ruby JIT code]" in functions(stack)) > 0.5


@pytest.mark.full
@pytest.mark.parametrize("build", ["4.0 --zjit", "3.4 --yjit --yjit-perf=fp"])
def test_compiled_code_with_a_frame_pointer(build):
    with launch(build, "calls.rb") as target:
        found = record(target.pid, 1000, hz=4999,
                       keep=lambda stack: "[Ruby JIT code]" in functions(stack)[:1])
    assert not {call for stack in found for call in impossible_calls(stack)}
    assert share(found, is_complete) >= 0.99
    innermost = [ruby_frames(stack)[0] for stack in found if is_complete(stack)]
    assert all("approximate" in frame["flags"] for frame in innermost if "file" in frame)


@pytest.mark.full
def test_a_second_ractor_has_whole_stacks():
    script = "def spin = (1 while true); Ractor.new { spin }; puts :READY; $stdout.flush; sleep"
    with launch("3.4 -W0", "-e", script) as target:
        found = record(target.pid, 50, "--gil",
                       keep=lambda stack: "Object#spin" in functions(stack))
    assert all(map(is_complete, found))


@builds("debian")
def test_ptrace_is_exact(build):
    with launch(build, "calls.rb") as target:
        found = record(target.pid, 100, sampler="ptrace", hz=499)
    assert share(found, is_complete) >= 0.95
    assert not {call for stack in found for call in impossible_calls(stack)}


def test_perf_reads_late_and_says_so():
    with launch("debian", "threads.rb", "deep", 3) as target:
        found = record(target.pid, 50, sampler="perf",
                       keep=lambda stack: "Object#count_up" in functions(stack))
    assert all(functions(stack).count("Object#descend") == 4 for stack in found)
    assert all("late" in frame["flags"] for stack in found for frame in ruby_frames(stack))


@builds("debian")
def test_an_extensions_frames_are_in_their_true_order(build, tmp_path):
    includes = run(rubies.program(build), "-e",
                   "puts RbConfig::CONFIG.values_at(*%w[rubyhdrdir rubyarchhdrdir])").stdout.split()
    run("gcc", "-O2", "-g", "-shared", "-fPIC", *(f"-I{path}" for path in includes),
        SOURCES / "extension.c", "-o", tmp_path / "extension.so")
    build += " --yjit-call-threshold=1" * ("jit" in build)
    with launch(build, "mixed.rb", tmp_path / "extension.so") as target:
        found = record(target.pid, 50, keep=lambda stack: "burn" in functions(stack))
    for stack in found:
        shown = [frame for frame in stack["frames"] if frame.get("language") == "ruby"
                 or frame.get("module", "").endswith("extension.so")]
        assert [frame["function"] for frame in shown] == [
            "burn", "work", "Extension.work", "Item#<=>", "Array#sort", "call_back", "enter",
            "Extension.enter", "Object#outer", "<main>"]
        assert not gaps(stack)


@builds("debian")
def test_each_thread_has_its_own_stack_name_and_lock(build):
    counter = "Object#count_and_pass"
    with launch(build, "threads.rb", "lock") as target:
        found = record(target.pid, 100, keep=lambda stack: "deflate" in functions(stack))
        found += record(target.pid, 50, keep=lambda stack: counter in functions(stack))
        holders = record(target.pid, 50, "--gil")
    for stack in found:
        compresses = "deflate" in functions(stack)
        assert stack["thread"] == ("compressor" if compresses else "a counter with a long name")
        assert ("Object#compress" in functions(stack)) == compresses
    assert holding(holders, counter) and not holding(holders, "deflate")


@builds("debian")
def test_a_fiber_has_its_own_whole_stack(build):
    with launch(build, "threads.rb", "fibers") as target:
        found = record(target.pid, 2000, hz=4999)
    inside = holding(found, "Object#in_fiber")
    assert share(found, is_complete) >= 0.9 and harness.total(inside) > 500
    assert {functions(stack, "ruby")[-1] for stack in inside} == {"block in Object#switch_fibers"}
    assert not holding(inside, "Fiber#resume") and not holding(inside, "start_thread")


@builds("debian")
def test_a_thousand_frames_are_whole(build):
    with launch(build, "threads.rb", "deep", 1000) as target:
        found = record(target.pid, 30, hz=99,
                       keep=lambda stack: gaps(stack) or "Object#count_up" in functions(stack))
    assert all(is_complete(stack) and functions(stack).count("Object#descend") == 1001
               for stack in found)


@builds("debian")
@pytest.mark.parametrize("lines, flags", [(2000, []), (6000, ["approximate"])])
def test_a_long_method_has_its_line(build, lines, flags):
    script = (f'def spin = (puts :READY; $stdout.flush; 1 while true); eval "def long(i)\\n" + '
              f'"i += 1\\n" * {lines} + "spin\\nend"; long(0)')
    with launch(f"{build} --disable-gems", "-e", script) as target:
        found = record(target.pid, 5, keep=lambda stack: "Object#long" in functions(stack))
    assert {(frame["line"], *frame.get("flags", [])) for stack in found for frame in
            ruby_frames(stack) if frame.get("function") == "Object#long"} == {(lines + 2, *flags)}


def test_a_stack_beyond_the_plans_limit_has_a_gap():
    with launch("debian", "threads.rb", "deep", 3000) as target:
        found = record(target.pid, 10, hz=99,
                       keep=lambda stack: "Object#count_up" in functions(stack))
    assert {tuple(gaps(stack)) for stack in found} == {("capture-truncated",)}


@builds("debian")
def test_a_forked_child(build):
    with launch(build, "threads.rb", "fork") as target:
        child = int(target.lines[0].split()[1])
        found = record(child, 50, "--gil", keep=lambda stack: "Object#count_up" in functions(stack))
    assert all(is_complete(stack) and "Kernel#fork" in functions(stack) for stack in found)


@builds("debian")
def test_freed_and_compacted_code_lends_no_name(build):
    with launch(build, "churn.rb") as target:
        found = record(target.pid, 2000, hz=1999)
    named = 0
    for stack in found:
        words = [f"{frame.get('function')} {frame.get('file')}" for frame in ruby_frames(stack)]
        rounds = re.findall(r"(?:Class|method|file)(\d+)", " ".join(words))
        assert len(set(rounds)) <= 1, words
        named += len(rounds) > 3
    assert named > 10


@pytest.mark.full
@pytest.mark.parametrize("build", ["debian", "debian --yjit"])
def test_sinatra_on_puma(build):
    harness.need(run(rubies.program(build), "-e", "gem 'puma'; gem 'sinatra'", check=False)
                 .returncode == 0, "needs puma and ruby-sinatra")
    with launch(build, "shop.rb") as target:
        found = record(target.pid, 1500, keep=lambda stack: stack["pid"] == target.pid)
    print(f"{build}: {share(found, is_complete):.2%} complete")
    assert share(found, is_complete) >= 0.98
    served = holding(found, "Shop#items")
    assert served and all(stack["thread"].startswith("puma srv tp") for stack in served)
    assert holding(served, "Puma::Server#process_client") == served


def test_an_unknown_version_gives_native_frames_and_a_gap(tmp_path):
    linked = re.search(r"(libruby\S+) => (\S+)", run("ldd", rubies.program("debian")).stdout)
    library = tmp_path / linked[1]
    shutil.copy(linked[2], library)
    address = next(int(line.split()[0], 16) for line in run("nm", "-D", library).stdout.splitlines()
                   if line.endswith(" ruby_version"))
    with open(library, "r+b") as file:  # its constants are mapped at their offsets
        file.seek(address)
        file.write(b"9")
    with launch("debian --disable-gems", "calls.rb",
                env={"LD_LIBRARY_PATH": str(tmp_path)}) as target:
        stack, = stacks("dump", "-p", target.pid)
    assert gaps(stack) == ["unsupported-runtime"] and not ruby_frames(stack)
    assert "rb_vm_exec" in functions(stack)


def test_folded_stacks_have_the_suffix():
    with launch("debian", "threads.rb", "deep", 1) as target:
        harness.wait_until(lambda: "Object#descend_[rb];Object#count_up_[rb]" in harness.symtool(
            "dump", "-p", target.pid, "-f", "folded").stdout, "the folded frames")
