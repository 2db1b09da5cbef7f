"""What others do with the sources: build the tarball, the library alone, or a subproject."""
from __future__ import annotations

import shutil
from pathlib import Path

from debian_root import CHECKOUT, DebianRoot, packages
from harness import DEBIAN_PYTHON, ROOT, WORKLOADS, Target, functions, parse_stacks, run

QUICK = ["-Doptimization=0", "-Ddebug=false"]
CONSUMER = Path(__file__).with_name("consumer")


def tarball(work: Path) -> Path:
    """Of the last commit."""
    run("git", "clone", "-q", ROOT, work / "clone")
    run("meson", "setup", work / "clone/build", work / "clone", "-Dtools=false")
    run("meson", "dist", "-C", work / "clone/build", "--no-tests")
    archive, = (work / "clone/build/meson-dist").glob("*.tar.xz")
    moved = Path(shutil.move(archive, work))
    shutil.rmtree(work / "clone")
    return moved


def dist(work: Path) -> str:
    """`meson dist` builds; what it installs runs when moved, with the sources gone"""
    archive = tarball(work)
    run("tar", "-xf", archive, cwd=work)
    source = work / archive.name.removesuffix(".tar.xz")
    run("meson", "setup", "build", f"--prefix={work}/first", "--libdir=lib64", *QUICK, cwd=source)
    run("meson", "install", "-C", "build", cwd=source, timeout=3600)
    shutil.rmtree(source)
    (work / "first").rename(work / "second place")
    with Target(DEBIAN_PYTHON, WORKLOADS / "machine/service.py", "busy") as target:
        dumped = run("env", "-i", work / "second place/bin/symtool", "dump", "-f", "json", "-p",
                     target.pid)
    assert "busy" in functions(parse_stacks(dumped.stdout)[0], "python"), dumped.stdout
    return archive.name


def library_root() -> DebianRoot:
    root = DebianRoot("library", fresh=False)
    root.apt("install", "git", *packages("library"))
    root.check_out()
    return root


def no_tools(_: Path) -> str:
    """-Dtools=false builds and installs with the core's dependencies alone"""
    root = library_root()
    assert not root.path("/usr/include/jansson.h").exists()
    root.run("meson", "setup", "build", "-Dtools=false", "-Dwerror=true", *QUICK, cwd=CHECKOUT)
    root.run("meson", "install", "-C", "build", "--destdir", "staged", cwd=CHECKOUT)
    installed = {file.name for file in root.path(f"{CHECKOUT}/build/staged").rglob("*")}
    assert {"libsym.so.1", "libsym.a", "sym.h", "libsym.pc", "python.so"} <= installed
    assert "symtool" not in installed
    return "plugins: " + ", ".join(sorted(name for name in installed if name.endswith(".so")
                                          and not name.startswith("lib")))


def subproject(work: Path) -> str:
    """another meson project fetches libsym from a git URL and links it"""
    project = work / "consumer"
    shutil.copytree(CONSUMER, project)
    shutil.copy(ROOT / "examples/profiler.c", project)
    shutil.copy(ROOT / "examples/print_stack.h", project)
    (project / "subprojects").mkdir()
    (project / "subprojects/libsym.wrap").write_text(
        f"[wrap-git]\nurl = {ROOT.as_uri()}\nrevision = HEAD\ndepth = 1\n\n"
        "[provide]\ndependency_names = libsym\n")
    run("meson", "setup", "build", "--force-fallback-for=libsym", *QUICK, cwd=project)
    run("ninja", "-C", "build", cwd=project, timeout=3600)
    plugin = project / "build/subprojects/libsym/plugins/python.so"
    for program in "shared", "static":
        plugins = [plugin] if program == "static" else []
        binary = project / "build" / program
        assert ("libsym.so.1" in run("readelf", "-d", binary).stdout) == (program == "shared")
        with Target(DEBIAN_PYTHON, WORKLOADS / "machine/service.py", "busy") as target:
            output = run(binary, target.pid, 5, *plugins).stdout
        assert "serve" in output, output
    return ""
