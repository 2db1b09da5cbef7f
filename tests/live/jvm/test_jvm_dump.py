"""Threads at rest, against the VM's own account of them."""
import os
import re
from pathlib import Path

import pytest

import harness
import jvms
from jvms import Jvm, declared, names


def dump(target):
    return {stack["thread"]: stack for stack in harness.stacks("dump", "-p", target.pid)}


def check_parked(version, *flags):
    with Jvm(version, "-Xbatch", "-XX:CompileCommand=dontinline,Parked$Door::pass", *flags,
             "Parked") as target:
        found = dump(target)
    expected = declared(target.lines)
    assert len(expected) == 8
    for thread, frames in expected.items():
        assert not harness.gaps(found[thread])
        assert [(jvms.raw_name(frame), frame["file"], frame.get("line", 0))
                for frame in jvms.methods(found[thread])] == frames, thread
    assert not [stack for stack in found.values() if harness.gaps(stack)]
    return found


def test_dump_equals_get_stack_trace(jdk):
    found = check_parked(jdk)
    for thread in ("compiled", "deoptimised"):
        frames = {frame["function"]: frame for frame in jvms.methods(found[thread])}
        assert frames["Parked.staysCompiled"]["kind"] == "jit"
        assert frames["Parked.inlinedInCompiled"]["flags"] == ["inlined"]
        assert "Parked.startBehindDoor.<lambda>" in frames


def test_the_launcher_and_the_vm_are_folded_above_java():
    found = check_parked(17)
    for thread in "main", "compiled":
        frames = found[thread]["frames"]
        above = frames[frames.index(jvms.methods(found[thread])[-1]) + 1:]
        shown = {Path(frame["module"]).name for frame in above
                 if "internal" not in frame.get("flags", ())}
        assert len(above) > 5 and shown == {"libc.so.6"}


@pytest.mark.parametrize("version, flags", [
    (25, "-XX:+UseZGC"), (25, "-XX:+UseCompactObjectHeaders"), (17, "-XX:+UseZGC"),
    *(pytest.param(*case, marks=pytest.mark.full) for case in [
        (8, "-XX:-UseCompressedOops"), (11, "-Xint"), (17, "-XX:-UseCompressedClassPointers"),
        (17, "-XX:TieredStopAtLevel=1"), (21, "-XX:+UseZGC"),
        (21, "-XX:+UseZGC -XX:+ZGenerational"), (25, "-XX:+UseShenandoahGC"),
        (25, "-XX:+PreserveFramePointer -Xshare:off")])])
def test_dump_with_other_heaps_and_compilers(version, flags):
    check_parked(version, *flags.split())


def frames_at_rest(target, function):
    """The main thread's methods, once it has gone on from printing to waiting for input."""
    def waiting():
        stack = dump(target)["main"]
        return stack if "FileInputStream.readBytes" in names(stack) else None

    frames = jvms.methods(harness.wait_until(waiting, "the main thread to wait"))
    return frames[[frame["function"] for frame in frames].index(function):]


def test_scala_names(scala):
    seen = {}
    with Jvm(17, "demo2.Names", class_path=jvms.scala_class_path(scala), ready=None) as target:
        while target.expect("") == "MARK":
            for frame in frames_at_rest(target, "Names.mark"):
                seen[frame["function"]] = frame
            target.send()
    own = {name for name, frame in seen.items() if frame.get("file") == "Names.scala"}
    assert own - {"Names.<anon>.<init>", "Names.<anon>.greet", "Vec.cached",
                  "Names.<anon>.applyOrElse"} == {
        "Names.mark", "Names.main", "Vec.++", "Vec.::", "Vec.unary_!", "Vec.size_=",
        "Vec.two words", "Vec.withDefault (default 1)", "Vec.cached (lazy init)", "Vec.Inner.run",
        "Greeter.<init>", "Greeter.greet", "Meters.twice", "Box.put", "Names.Nested.go",
        "demo2.inPackageObject", "Names.local", "Names.main.<lambda>"}
    assert {seen[name]["language"] for name in own} == {"scala"}
    assert seen["Vec.++"]["raw"] == "demo2.Vec.$plus$plus"


@pytest.mark.full
def test_kotlin_names_and_lines():
    source = (jvms.SOURCES / "Waits.kt").read_text().split("\n")
    with Jvm(17, "demo3.WaitsKt", class_path=jvms.kotlin_class_path()) as target:
        frames = frames_at_rest(target, "WaitsKt.rest")
        everything = dump(target)["main"]["frames"]
    assert [(frame["function"], source[frame["line"] - 1].strip()) for frame in frames[:5]] == [
        ("WaitsKt.rest", "System.`in`.read()"),
        ("Outer.Inner.two words", "fun `two words`() = twice { rest() }"),
        ("WaitsKt.main.<lambda>", "Outer.make { Outer().Inner().`two words`() }"),
        ("Outer.Companion.make", "fun make(action: () -> Unit) = action()"),
        ("WaitsKt.main", "Outer.make { Outer().Inner().`two words`() }")]
    assert {frame["language"] for frame in frames} == {"kotlin"}
    proxy, = [frame for frame in everything if "$$Lambda" in frame.get("raw", "")]
    assert (proxy["raw"], proxy["language"]) == ("demo3.WaitsKt$$Lambda.invoke", "kotlin")
    colours = {frame["language"]: frame["color"] for frame in everything}
    assert colours["java"] != colours["kotlin"]


def test_profiling_changes_neither_mappings_nor_threads():
    def state():
        return (Path(f"/proc/{target.pid}/maps").read_text(),
                sorted(os.listdir(f"/proc/{target.pid}/task")))

    # With no compiler and no allocation, the VM has no cause to change either by itself.
    with Jvm(17, "-Xint", "-XX:+UseSerialGC", "Scenes", "osr") as target:
        before = state()
        for sampler in ("bpf", "perf", "ptrace"):
            harness.record(target.pid, 50, sampler=sampler,
                           keep=lambda stack: "Scenes.osr" in names(stack))
        dump(target)
        assert state() == before


def libjvm_address(target, version, symbol):
    library = next(jvms.home(version).rglob("server/libjvm.so"))
    maps = Path(f"/proc/{target.pid}/maps").read_text()
    start = int(re.search(r"^(\w+)-.*/libjvm.so$", maps, re.M)[1], 16)
    return start + int(re.search(rf"^(\w+) \w {symbol}(@.*)?$",
                                 harness.run("nm", library).stdout, re.M)[1], 16)


@pytest.mark.parametrize("symbol, value, reason", [
    ("_ZN19Abstract_VM_Version17_vm_major_versionE", 99, "unsupported-runtime"),
    ("gHotSpotVMStructEntryArrayStride", 3, "unsupported-runtime"),
    ("_ZN19AbstractInterpreter5_codeE", 0, "runtime-not-ready")])
def test_a_vm_that_cannot_be_read_gives_native_frames_and_a_gap(symbol, value, reason):
    with Jvm(25, "Parked") as target:
        harness.suspend(target.pid)
        with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
            memory.seek(libjvm_address(target, 25, symbol))
            memory.write(value.to_bytes(4 if value else 8, "little"))
        found = harness.stacks("dump", "-p", target.pid)
    parked = [stack for stack in found if "Unsafe_Park" in harness.functions(stack)]
    assert parked
    for stack in parked:
        assert harness.gaps(stack) == [reason] and not any(names(stack))


@pytest.mark.parametrize("name", ["_deopt_handler_offset", "_immutable_data", "UseCompressedOops"])
def test_a_vm_that_lacks_a_field_is_refused(name):
    with Jvm(25, "-Xint", "Scenes", "osr") as target:
        harness.suspend(target.pid)
        library = next(jvms.home(25).rglob("server/libjvm.so"))
        maps = Path(f"/proc/{target.pid}/maps").read_text()
        with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
            for start, end in re.findall(rf"^(\w+)-(\w+) r.*/{library.name}$", maps, re.M):
                memory.seek(int(start, 16))
                content = memory.read(int(end, 16) - int(start, 16))
                for place in re.finditer(name.encode() + b"\0", content):
                    memory.seek(int(start, 16) + place.start())
                    memory.write(b"?")
        text = harness.symtool("dump", "-p", target.pid).stdout
    assert "unsupported-runtime" in text and "Scenes.osr" not in text
    assert re.search("This JVM (does not describe|lacks the option)", text)


@pytest.mark.full
def test_a_stripped_libjvm_needs_no_symbols(tmp_path):
    copy = tmp_path / "jdk"
    harness.run("cp", "-asL", jvms.home(25), copy)
    for name in ("bin/java", "lib/libjli.so", "lib/server/libjvm.so"):
        (copy / name).unlink()
        harness.run("strip", "-o", copy / name, jvms.home(25) / name)
    command = jvms.command(25, "-XX:+PerfDisableSharedMem", "KnownStack", jvms.FOREVER, "virtual")
    with harness.Target(copy / "bin" / "java", *command[1:],
                        env={"LD_LIBRARY_PATH": str(jvms.home(25).parent)}) as target:
        assert str(copy / "lib/server/libjvm.so") in Path(f"/proc/{target.pid}/maps").read_text()
        # A thread's first samples may have the kernel's name, so the pool gets to start first.
        for samples in 200, 1000:
            found = harness.record(target.pid, samples, hz=3999,
                                   keep=lambda stack: "KnownStack.round" in names(stack))
    assert harness.share(found, lambda stack: names(stack)[-1] == "ForkJoinWorkerThread.run") > 0.99
    assert all(stack["thread"].startswith("ForkJoinPool-1-worker-") for stack in found)


@pytest.mark.parametrize("version", [17, pytest.param(25, marks=pytest.mark.full)])
def test_a_core_file_gives_what_the_live_process_does(version, tmp_path):
    small = ("-Xmx16m", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=8m", "-Xss256k",
             "-XX:CompressedClassSpaceSize=8m", "-XX:MaxMetaspaceSize=32m")
    with Jvm(version, "-Xbatch", *small, "Parked", env={"MALLOC_ARENA_MAX": "1"}) as target:
        live = dump(target)
        harness.run(harness.program("gcore"), "-o", tmp_path / "core", target.pid)
    core = tmp_path / f"core.{target.pid}"
    saved = {stack.get("thread"): stack for stack in harness.stacks("dump", "--core", core)}
    core.unlink()
    assert len(declared(target.lines)) == 8
    for thread in declared(target.lines):
        assert jvms.methods(saved[thread]) == jvms.methods(live[thread]) != []
