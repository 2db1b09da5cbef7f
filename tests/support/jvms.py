"""JDKs, and the JVM workloads compiled for them."""
from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path
from typing import Callable, Mapping, Optional

import debians
import harness
from harness import Argument, Stack, Target

SOURCES = harness.WORKLOADS / "jvm"
VERSIONS = (8, 11, 17, 21, 25, 26, 27)
LANGUAGES = ("java", "scala", "kotlin")
FOREVER = 3600  # seconds, for a workload that is stopped by its test
# Some versions show other threads the frames that they hide from a thread's own stack trace.
HIDDEN = re.compile(r"\$\$Lambda|LambdaForm\$|\$Holder\.|\.invokeImpl$")


def _from_sid(version: int, folder: Path) -> None:
    """Debian's unstable JRE with the C library that it needs."""
    root = folder / "root"
    with debians.Archive("sid") as archive:
        archive.unpack(root, f"openjdk-{version}-jre-headless", "libc6", "libstdc++6", "libgcc-s1",
                       "zlib1g", dependencies=False)
    loader = next(root.glob("usr/lib/*-linux-gnu/ld-linux*"))
    java = next(root.glob("usr/lib/jvm/*/bin/java"))
    harness.run(harness.program("patchelf"), "--set-interpreter", loader, "--force-rpath",
                "--set-rpath", f"{java.parents[1]}/lib:{loader.parent}", java)


def home(version: int) -> Path:
    if version > 25:  # conda-forge has none yet
        folder = harness.cached(f"jvm-sid-{version}", lambda made: _from_sid(version, made))
        return next(folder.glob("root/usr/lib/jvm/*/bin/java")).resolve().parents[1]
    if version != 17:
        return (harness.conda(f"openjdk={version}") / "bin" / "java").resolve().parents[1]
    found = sorted(Path("/usr/lib/jvm").glob("java-17-openjdk-*/bin/javac"))
    harness.need(found, "needs openjdk-17-jdk-headless")
    return found[0].parents[1]


def tool(version: int, name: str) -> Path:
    return home(version) / "bin" / name


def _built(name: str, sources: list[Path], build: Callable[[Path], object]) -> Path:
    def make(folder: Path) -> None:
        folder.mkdir()
        build(folder)

    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    return harness.cached(f"jvm-{name}-{digest[:16]}", make)


def java_classes() -> Path:
    """Every Java workload, for JDK 8 and later, and the JNI library."""
    sources, native = sorted(SOURCES.glob("*.java")), SOURCES / "upcalls.c"

    def build(folder: Path) -> None:
        harness.run(tool(17, "javac"), "-g", "--release", "8", "-encoding", "UTF-8", "-d", folder,
                    *sources)
        include = home(17) / "include"
        harness.run("gcc", "-O2", "-g", "-shared", "-fPIC", f"-I{include}", f"-I{include}/linux",
                    native, "-o", folder / "libupcalls.so")

    return _built("java", [*sources, native], build)


def scala_compiler(scala: str) -> tuple[str, str]:
    """The class path and the main class of Scala "2.11" or "3"."""
    if scala == "3":
        folder = harness.conda("--no-deps", "scala3=3.4.2") / "libexec" / "scala3" / "lib"
        main = "dotty.tools.dotc.Main"
    else:
        folder, main = Path("/usr/share/scala-2.11/lib"), "scala.tools.nsc.Main"
    harness.need(folder.exists(), "needs scala")
    return ":".join(sorted(map(str, folder.glob("*.jar")))), main


def scala_class_path(scala: str) -> str:
    """The Scala workloads and their library."""
    sources = sorted(SOURCES.glob("*.scala"))
    library, compiler = scala_compiler(scala)
    classes = _built(f"scala{scala}", sources, lambda folder: harness.run(
        tool(17, "java"), "-XX:TieredStopAtLevel=1", "-cp", library, compiler, "-usejavacp", "-d",
        folder, *sources))
    return f"{classes}:{library}"


def kotlin_class_path() -> str:
    jars = next(harness.conda("--no-deps", "kotlin=2.3.20").rglob("kotlin-compiler.jar")).parent
    sources = sorted(SOURCES.glob("*.kt"))
    classes = _built("kotlin", sources, lambda folder: harness.run(
        tool(17, "java"), "-XX:TieredStopAtLevel=1", "-cp", jars / "kotlin-compiler.jar",
        "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler", "-kotlin-home", jars.parent, "-d", folder,
        *sources))
    return f"{classes}:{jars / 'kotlin-stdlib.jar'}"


def command(version: int, *arguments: Argument, class_path: Optional[str] = None) -> list[Argument]:
    classes = java_classes()
    quiet = ["--enable-native-access=ALL-UNNAMED"] if version >= 24 else []
    return [tool(version, "java"), *quiet, f"-Djava.library.path={classes}",
            "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-cp", class_path or classes,
            *arguments]


class Jvm(Target):
    """A killed JVM leaves its counters' file behind, and its perf map; this removes them."""

    def __init__(self, version: int, *arguments: Argument, class_path: Optional[str] = None,
                 ready: Optional[str] = "READY", env: Optional[Mapping[str, str]] = None) -> None:
        super().__init__(*command(version, *arguments, class_path=class_path), ready=ready, env=env)

    def stop(self) -> None:
        super().stop()
        temporary = Path("/tmp")
        for leftover in (*temporary.glob(f"hsperfdata_*/{self.pid}"),
                         temporary / f"perf-{self.pid}.map", temporary / f".java_pid{self.pid}"):
            if leftover.exists():
                os.unlink(leftover)


def declared(lines: list[str]) -> dict[str, list[tuple[str, str, int]]]:
    """The stacks that a workload printed, by thread."""
    threads: dict[str, list[tuple[str, str, int]]] = {}
    frames: list[tuple[str, str, int]] = []
    for line in lines:
        word, _, rest = line.partition(" ")
        if word == "THREAD":
            frames = threads[rest] = []
        elif word == "FRAME":
            name, file, number = rest.split(" ")
            if not HIDDEN.search(name):
                frames.append((name, file, max(int(number), 0)))
    return threads


def on_main_thread(stack: Stack) -> bool:
    return stack.get("thread") == "main"


def methods(stack: Stack) -> list[Stack]:
    """The frames that a programmer would call the stack's, leaf first."""
    return [frame for frame in stack["frames"]
            if frame.get("language") in LANGUAGES and "internal" not in frame.get("flags", ())]


def names(stack: Stack) -> list[Optional[str]]:
    return [frame.get("function") for frame in methods(stack)]


def raw_name(frame: Stack) -> Optional[str]:
    return frame.get("raw") or frame.get("function")


def reaches(stack: Stack, root: str) -> bool:
    return not harness.gaps(stack) and names(stack)[-1:] == [root]
