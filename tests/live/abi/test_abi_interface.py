"""The installed headers and libraries, and their promise to programs built for a release."""
import re
import runpy
import shutil
from types import SimpleNamespace

import pytest

import harness
from harness import run

abi = SimpleNamespace(**runpy.run_path(str(harness.ROOT / "tests" / "abi" / "abi.py")))
HEADERS = sorted(str(path.relative_to(abi.INCLUDE)) for path in abi.INCLUDE.rglob("*.h")
                 if not path.name.endswith(".bpf.h"))
STRICT = ["-pedantic-errors", "-Wall", "-Wextra", "-Werror"]


@pytest.mark.parametrize("compiler, language, standard", [
    ("gcc", "c", "c99"), ("g++", "c++", "c++11"),
    pytest.param("clang", "c", "c99", marks=pytest.mark.full),
    pytest.param("clang++", "c++", "c++20", marks=pytest.mark.full)])
def test_each_header_compiles_alone(compiler, language, standard, tree, tmp_path):
    assert "libsym/plugin.h" in HEADERS
    sources = [tmp_path / header.replace("/", "_") for header in HEADERS]
    for source, header in zip(sources, HEADERS):
        source.write_text(f"#include <{header}>\n#include <{header}>\nint main(void);\n")
    run(harness.program(compiler), f"-std={standard}", *STRICT, "-fsyntax-only", "-I", tree.include,
        "-x", language, *sources)


def test_a_plugin_may_be_written_in_cpp(tree, tmp_path):
    source = """#include <libsym/plugin.h>
        static sym_plugin table;
        bool knows(const sym_host *host) { return SYM_HAS_FIELD(host, function_at); }
        SYM_PLUGIN_ENTRY(example, table)"""
    run("g++", "-std=c++11", *STRICT, "-shared", "-fPIC", "-fvisibility=hidden", "-I", tree.include,
        "-x", "c++", "-", "-o", tmp_path / "example.so", input=source)
    assert exports(tmp_path / "example.so") == ["sym_plugin_v1"]


def test_no_public_struct_has_padding(tree):
    def complaints(extra):
        source = "".join(f"#include <libsym/{header}>\n" for header in abi.HEADERS) + extra
        return run("gcc", "-Wpadded", "-fsyntax-only", "-I", tree.include, "-x", "c", "-",
                   input=source).stderr

    assert not complaints("")
    assert "padding" in complaints("struct sym_odd { size_t size; uint32_t flags; };")


def exports(library, *options):
    lines = run("nm", "--defined-only", *(options or ["-D"]), library).stdout.splitlines()
    return sorted(words[2] for words in map(str.split, lines) if words[2:] and words[1] != "A")


@pytest.mark.parametrize("library, headers, node", [
    ("libsym", ["sym.h", "self.h", "tracker.h"], "LIBSYM_1."),
    ("libsym-sampler", ["sampler.h"], "LIBSYM_SAMPLER_1.")])
def test_only_the_declared_functions_are_exported(library, headers, node, tree):
    text = "".join((tree.include / "libsym" / header).read_text() for header in headers)
    declared = sorted(re.findall(r"^SYM_API [^(]*\b(sym_\w+)\(", text, re.MULTILINE))
    shared = [name.partition("@@") for name in exports(tree.libdir / f"{library}.so")]
    assert sorted(name for name, _, _ in shared) == declared
    assert all(version.startswith(node) for _, _, version in shared)
    assert [name for name in exports(tree.libdir / f"{library}.a", "-g")
            if not name.startswith("sym_plugin_")] == declared
    assert f"soname: [{library}.so.1]" in run("readelf", "-d", tree.libdir / f"{library}.so").stdout
    assert run("pkg-config", "--modversion", library, env=tree.env).stdout.startswith(
        abi.version() + ".")


def test_a_plugin_exports_its_entry_point_and_needs_no_libsym(tree, lua_plugin):
    plugins = [*tree.libdir.glob("libsym/plugins/*.so"), lua_plugin]
    assert len(plugins) == 9
    for plugin in plugins:
        assert exports(plugin) == ["sym_plugin_v1"]
        assert not re.search(r"\bsym_", run("nm", "-Du", plugin).stdout)


def test_nothing_breaks_a_release(tree):
    harness.program("abidiff")
    assert not abi.breaks(tree.include, tree.libdir / "libsym.so")


def test_the_descriptions_hold_no_path():
    for path in abi.HERE.glob("*/*.abi"):
        assert re.findall(r"path='([^']*)'", path.read_text()) in ([], ["witness.c"])


def edited(tmp_path, *edits):
    include = tmp_path / "include"
    shutil.copytree(abi.INCLUDE, include)
    for header, old, new in edits:
        path = include / "libsym" / header
        text, count = re.subn(old, new, path.read_text(), count=1, flags=re.DOTALL)
        assert count, old
        path.write_text(text)
    return include


def at_end_of(kind, name, addition):
    return rf"({kind} {name} \{{.*?)\n\}};", rf"\1\n{addition}\n}};"


GROWTH = [
    ("sym.h", *at_end_of("struct", "sym_sample", "uint64_t added;")),
    ("sym.h", *at_end_of("enum", "sym_reason", "SYM_REASON_ADDED,")),
    ("sym.h", "SYM_API const char", "SYM_API int sym_added(void);\nSYM_API const char"),
    ("plugin.h", *at_end_of("struct", "sym_host", "int (*added)(sym_walk *walk);")),
    ("plugin.h", *at_end_of("struct", "sym_plugin", "void (*added)(void *runtime);")),
]
BREAKS = {
    "sym_window": ("sym.h", *at_end_of("struct", "sym_window", "uint64_t added;")),
    "pac_mask": ("sym.h", "uint64_t pac_mask;", "const void *pac_mask;"),
    "SYM_REASON_NO_FILE": ("sym.h", "SYM_REASON_NO_FILE,", "SYM_REASON_EARLY, SYM_REASON_NO_FILE,"),
    "sym_context_trim": ("sym.h", "uint64_t budget", "uint32_t budget"),
    "sym_host": ("plugin.h", r"int \(\*intern\)", "void *early; int (*intern)"),
    "sym_plugin": ("plugin.h", r"\(\*refresh\)\(void \*runtime", "(*refresh)(void *runtime, int"),
    "cfa_offset": ("plugin.h", "int32_t cfa_offset", "int32_t renamed"),
    "SYM_PLAN_STEPS": ("plan.h", r"SYM_PLAN_STEPS \d+", "SYM_PLAN_STEPS 1"),
    "sym_record": ("record.h", "pid, tid;", "tid, pid;"),
}


def test_growth_is_allowed(tmp_path):
    assert not abi.breaks(edited(tmp_path, *GROWTH))


@pytest.mark.parametrize("name", BREAKS)
def test_a_break_is_found_even_beside_growth(name, tmp_path):
    assert name in abi.breaks(edited(tmp_path, *GROWTH, BREAKS[name]))


@pytest.mark.parametrize("old, new, complaint", [
    ("sym_unwind;", "", "sym_unwind"),
    ("sym_unwind;", "sym_unwind; sym_added;", "sym_added was added"),
    ("LIBSYM_1.0 {", "LIBSYM_1.99 { sym_added; };\nLIBSYM_1.0 {", None)])
def test_a_released_version_keeps_exactly_its_symbols(old, new, complaint, tree, tmp_path):
    script = tmp_path / "libsym.map"
    script.write_text((harness.ROOT / "libsym" / "libsym.map").read_text().replace(old, new))
    names = [name.partition("@")[0] for name in exports(tree.libdir / "libsym.so")] + ["sym_added"]
    run("gcc", "-shared", "-fPIC", f"-Wl,--version-script={script},-soname,libsym.so.1", "-x", "c",
        "-", "-o", tmp_path / "library", input="".join(f"void {name}(void) {{}}" for name in names))
    report = abi.breaks(library=tmp_path / "library")
    assert complaint in report if complaint else not report
