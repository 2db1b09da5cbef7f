"""Samples Debian's runtimes in an arm64 kernel, and checks the stacks against what each workload
can call, or against the runtime's own backtraces."""
from __future__ import annotations

import json
import re
import shutil
from pathlib import Path
from typing import Callable, Iterator

import arm64 as cross
import jvm_calls
import jvms
import nodes
import phps
import rubies
from arm64_machine import Machine, Program, system
from harness import (BUILD, CACHE, WORKLOADS, Argument, Stack, functions, gaps, holding, program,
                     run, share, total)

Figures = Iterator[str]
SUITES = ["bookworm", "trixie"]
SCRIPTS = Path("/tmp/workloads")
JDKS = {17: "bookworm", 21: "trixie", 25: "trixie"}


def record(machine: Machine, target: Program, *options: Argument,
           sampler: str = "bpf") -> list[Stack]:
    """The guest is slow: at a higher rate, a capture plan would take all of its time."""
    hz, seconds = (499, 1.5) if sampler == "bpf" else (199, 1.5)
    found = machine.stacks("record", "-p", target.pid, "--sampler", sampler, "-F", hz,
                           "-d", seconds, *options)
    assert total(found) >= 50, f"only {total(found)} samples"
    return found


def at_least(least: float, name: str, found: list[Stack], test: Callable[[Stack], object]) -> str:
    figure = f"{name}: {share(found, test):.1%} of {total(found)}"
    assert share(found, test) >= least, (figure, next(s for s in found if not test(s)))
    return figure


def is_whole(stack: Stack) -> bool:
    return not gaps(stack)


def native(machine: Machine) -> Figures:
    machine.shell("/tmp/programs/test-tracer")
    for name in "glibc", "musl", "musl-static":
        with machine.running("bookworm", "/bin/busybox", "env", "LD_BIND_NOT=1",
                             f"/tmp/programs/{name}") as target:
            found = record(machine, target)
        assert all(functions(stack).count("convert") <= 1 for stack in found)
        yield at_least(0.995, name, found,
                       lambda stack: is_whole(stack) and functions(stack).count("main") == 1)
        if name == "glibc":
            assert share(found, lambda stack: any(
                "/ld-linux" in frame.get("module", "") for frame in stack["frames"])) > 0.5


def go(machine: Machine) -> Figures:
    with machine.running("bookworm", "/tmp/programs/spin") as target:
        found = holding(record(machine, target), "main.sorts")
    yield at_least(0.97, "Go", found, lambda stack: is_whole(stack) and
                   "main.works" in functions(stack) and functions(stack)[-1] == "runtime.goexit")


def python(machine: Machine) -> Figures:
    chains = {("<module>", "main", *(f"{chain}{n}" for n in range(1, depth + 1)))
              for chain in "ab" for depth in range(9)}
    callbacks = {("<module>", "callbacks", *leaf.split()) for leaf in ("", "key", "items", "twice")}

    def names(stack: Stack) -> tuple[str, ...]:
        return tuple(str(name).rpartition(".")[2] for name in functions(stack, "python"))[::-1]

    for suite in SUITES:
        for script, argument, possible, samplers in [
                ("torn.py", "40", chains, ["bpf", "ptrace"]),
                ("busy.py", "callbacks", callbacks, ["bpf"])]:
            with machine.running(suite, "/usr/bin/python3", SCRIPTS / "python" / script,
                                 argument) as target:
                for sampler in samplers:
                    found = record(machine, target, sampler=sampler)
                    assert {names(stack) for stack in found if is_whole(stack)} <= possible
                    yield at_least(0.95, f"{suite}'s Python, {script}, {sampler}", found, is_whole)


def wall(machine: Machine) -> Figures:
    with machine.running("bookworm", "/usr/bin/python3", SCRIPTS / "machine/service.py",
                         "waits") as target:
        found = machine.stacks("record", "-p", target.pid, "--mode", "wall", "-d", 3)
    for function, state in ("doze", "sleep"), ("take", "lock"):
        yield at_least(0.9, f"wall mode, {state}", holding(found, function),
                       lambda stack: is_whole(stack) and stack["state"] == state)


def java(version: int, *arguments: Argument) -> list[Argument]:
    classes = f"/tmp/{jvms.java_classes().name}"
    return [f"/usr/lib/jvm/java-{version}-openjdk-arm64/bin/java", "-cp", classes,
            "-Djava.library.path=/tmp/programs", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8",
            *arguments]


def jvm_samples(machine: Machine, versions: tuple[int, ...] = tuple(JDKS)) -> Figures:
    allowed = {"KnownStack": jvm_calls.edges("KnownStack", jvm_calls.KNOWN_STACK,
                                             jvm_calls.KNOWN_STACK_LIBRARY),
               "Scenes": jvm_calls.edges("Scenes", jvm_calls.SCENES)}
    scenes = [("KnownStack", "3600", ""), ("KnownStack", "3600", "-Xint"),
              ("Scenes", "jni", "-XX:+UseZGC -Xmx200m"),
              ("Scenes", "adapters", "-Xbatch -XX:CompileCommand=exclude,Scenes::pong"),
              ("Scenes", "throws", "-XX:-Inline"), ("Scenes", "throws", "-Xint")]
    for version in versions:
        for scene in scenes:
            owner, argument, flags = scene
            with machine.running(JDKS[version],
                                 *java(version, *flags.split(), owner, argument)) as target:
                for sampler in ["bpf", "perf", "ptrace"] if scene == scenes[0] else ["bpf"]:
                    found = list(filter(jvms.on_main_thread,
                                        record(machine, target, sampler=sampler)))
                    assert found, f"no sample is of the main thread: {version}, {scene}"
                    jvm_calls.check_calls(found, owner, allowed[owner])
                    yield at_least(0.97, f"JDK {version}, {' '.join(scene)}, {sampler}", found,
                                   lambda stack: jvms.reaches(stack, f"{owner}.main"))


def jvm_dumps(machine: Machine) -> Figures:
    parked = ["-XX:CompileCommand=dontinline,Parked$Door::pass", "Parked"]
    virtual = ["Virtual", "parked"]
    for version, arguments in ((17, parked), (25, ["-XX:+UseZGC", "-Xmx200m", *parked]),
                               (21, virtual), (25, virtual)):
        with machine.running(JDKS[version], *java(version, "-Xbatch", *arguments)) as target:
            found = {stack.get("task") or stack["thread"]: stack
                     for stack in machine.stacks("dump", "-p", target.pid, "--virtual-threads")}
        expected = jvms.declared(target.lines)
        assert len(expected) >= 8
        for thread, frames in expected.items():
            assert is_whole(found[thread]), found[thread]
            assert frames == [(jvms.raw_name(frame), frame["file"], frame.get("line", 0))
                              for frame in jvms.methods(found[thread])], found[thread]
        yield f"JDK {version}: {len(expected)} threads equal getStackTrace()"


def node(machine: Machine) -> Figures:
    for suite in SUITES:
        # Finding a stripped library's builtins takes many reads, which are slow over 9p.
        machine.shell(f"cp /{suite}/usr/lib/{cross.TRIPLET}/libnode.so.* /tmp/programs")
        with machine.running(suite, "/usr/bin/node", SCRIPTS / "node/calls.js") as target:
            found = [stack for stack in record(machine, target) if stack["tid"] == target.pid]
        assert not [call for stack in found for call in nodes.false_calls(stack)]
        assert share(found, lambda stack: "turn" in functions(stack)) > 0.9
        yield at_least(0.97, f"{suite}'s Node", found, nodes.is_whole)


def ruby(machine: Machine) -> Figures:
    for suite, binary in zip(SUITES, ["/usr/bin/ruby3.1", "/usr/bin/ruby3.3"]):
        command: list[Argument] = [binary, "--disable-gems", "-C", SCRIPTS / "ruby"]
        with machine.running(suite, *command, "calls.rb") as target:
            found = record(machine, target, "--gil")
        assert not [call for stack in found for call in rubies.impossible_calls(stack)]
        yield at_least(0.97, f"{suite}'s Ruby", found, rubies.is_complete)
        with machine.running(suite, *command, "parked.rb") as target:
            by_name = {stack["thread"]: stack for stack in machine.stacks("dump", "-p", target.pid)}
        for name, backtrace in json.loads(target.lines[-1].removeprefix("READY ")).items():
            labels = [re.sub(r"[\w:]+[#.](?=[^ ]+$)", "", str(label))
                      for label in functions(by_name[name], "ruby")]
            assert labels == [label for label, _, _ in backtrace], name
            assert is_whole(by_name[name]), by_name[name]


def php(machine: Machine) -> Figures:
    jit = ["-dzend_extension=opcache", "-dopcache.enable_cli=1", "-dopcache.jit=tracing",
           "-dopcache.jit_buffer_size=16M", "-dopcache.file_update_protection=0"]
    for suite, binary in zip(SUITES, ["/usr/bin/php8.2", "/usr/bin/php8.4"]):
        for options in jit[:0], jit:
            with machine.running(suite, binary, "-n", *options,
                                 SCRIPTS / "php/calls.php") as target:
                found = record(machine, target)
            assert not [wrong for stack in found for wrong in phps.impossible_calls(stack)]
            assert bool(holding(found, "[opcache JIT]")) == bool(options)
            yield at_least(0.97, f"{suite}'s PHP{' with its JIT' * bool(options)}", found,
                           phps.is_complete)


PARTS: list[Callable[[Machine], Figures]] = [
    native, go, python, wall, jvm_samples, jvm_dumps, node, ruby, php]


def build_programs(folder: Path, build: Path) -> None:
    folder.mkdir(exist_ok=True)
    shutil.copy(build / "tests/unit/test-tracer", folder)
    source = WORKLOADS / "unwind/library_calls.c"
    run(*cross.compiler(), "-O2", "-Wl,-z,lazy", "-o", folder / "glibc", source)
    run(program("go"), "build", "-o", folder / "spin", WORKLOADS / "unwind/spin.go",
        env={"GOCACHE": str(CACHE / "go"), "CGO_ENABLED": "0", "GOARCH": "arm64"})
    headers = jvms.home(17) / "include"
    run(*cross.compiler(), "-O2", "-shared", "-fPIC", f"-I{headers}", f"-I{headers}/linux",
        "-o", folder / "libupcalls.so", jvms.SOURCES / "upcalls.c")
    musl, compiler = system("bookworm") / "usr/lib/aarch64-linux-musl", cross.compiler()[0]
    for name, option in ("musl", "-Wl,-I/lib/ld-musl-aarch64.so.1"), ("musl-static", "-static"):
        run(compiler, "-O2", "-no-pie", "-nostdlib", "-nostdinc", option,
            f"-I{musl.parents[1]}/include/{musl.name}", f"-L{musl}", "-o", folder / name,
            musl / "crt1.o", source, "-lc", "-lgcc")
    # By this name the unwinder would know the root.
    run(f"{cross.TRIPLET}-strip", "-N", "libc_start_main_stage2", folder / "musl-static")


def prepare(machine: Machine, build: Path) -> None:
    run("meson", "install", "-C", build, "--no-rebuild", "--quiet", "--destdir", machine.work)
    machine.shell("rm -rf /opt; cp -r /work/opt /")
    build_programs(machine.work / "programs", build)
    for folder in WORKLOADS, jvms.java_classes(), machine.work / "programs":
        machine.install(folder)


def arm64(work: Path) -> str:
    """an arm64 kernel, under qemu, gives right stacks with every sampler and runtime"""
    build = BUILD / "arm64"
    cross.build(build, "-Dtests=true", "--prefix=/opt", "--libdir=lib")
    with Machine(work) as machine:
        prepare(machine, build)
        for part in PARTS:
            for figure in part(machine):
                print(f"     {figure}", flush=True)
        return f"Linux {machine.shell('uname -r').strip()}"
