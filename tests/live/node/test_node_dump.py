"""A blocked thread of Node, against V8's own stack trace."""
import json
import shutil
import struct
import time
from pathlib import Path

import pytest

import harness
import node_tools
import nodes
from nodes import SOURCES, Parked, script_frames

PARKED = ("--allow-natives-syntax", SOURCES / "parked.js")
CLASS_MEMBERS = {"測る": "Größe.測る", "get 𝒳": "Größe.get 𝒳"}


def main_stack(pid, *source):
    stack, = (stack for stack in harness.stacks("dump", *(source or ("-p", pid)))
              if stack["tid"] == pid)
    return stack


def assert_is_trace(stack, trace):
    reading, *frames = script_frames(stack)
    assert (reading["function"], reading["file"]) == ("readSync", "node:fs")
    assert [(frame["file"], frame["line"], frame["function"]) for frame in frames] == [
        (file, line, CLASS_MEMBERS.get(name, name or "<anonymous>")) for file, line, name in trace]
    assert not harness.gaps(stack)
    assert not [frame for frame in stack["frames"] if "guessed" in frame.get("flags", ())]
    assert not [frame for frame in frames if nodes.is_marked(frame)]
    return {frame["function"]: frame for frame in frames}


@pytest.mark.parametrize("version, fate", [
    (None, "keep"), (None, "deoptimize"),
    *(pytest.param(version, fate, marks=pytest.mark.full) for version in nodes.VERSIONS
      for fate in ("keep", "deoptimize") if (version, fate) != (26, "deoptimize"))])
def test_every_tier_is_the_trace(version, fate):
    with Parked(nodes.binary(version), *PARKED, fate) as target:
        stack = main_stack(target.pid)
        assert ";park_[js];" in harness.symtool("dump", "-p", target.pid, "-f", "folded").stdout
    frames = assert_is_trace(stack, target.trace)
    assert [frames[name]["kind"] for name in ("park", "midTier", "sparkplug")] == [
        "interpreted", "jit", "jit"]
    assert "inlined" in frames["innermost"]["flags"]
    order = [next(i for i, name in enumerate(harness.functions(stack)) if part in (name or ""))
             for part in ("node::fs::Read", "park", "revive", "JsonParse", "Legacy.run", "uv_run")]
    assert order == sorted(order)
    assert all("internal" in frame["flags"] for frame in stack["frames"]
               if frame.get("function", "").startswith("Builtins_"))


@pytest.mark.full
def test_a_maglev_frame_that_has_lost_its_place_is_marked():
    with Parked(nodes.binary(26), *PARKED, "deoptimize") as target:
        frames = script_frames(main_stack(target.pid))
    assert [frame["function"] for frame in frames if nodes.is_marked(frame)] == ["midTier"]


@pytest.mark.full
def test_a_stripped_library(tmp_path):
    """Node 26 exports nothing that leads to its builtins, or to the sizes of its bytecodes."""
    program = Path(nodes.binary(26))
    library, = program.parents[1].glob("lib/libnode.so.*")
    harness.run("strip", "-o", tmp_path / library.name, library)
    with Parked(program, *PARKED, env={"LD_PRELOAD": str(tmp_path / library.name),
                                       "LD_LIBRARY_PATH": str(library.parent)}) as target:
        stack = main_stack(target.pid)
    frames = script_frames(stack)[1:]
    assert len(frames) == len(target.trace) and not harness.gaps(stack)
    assert [frame["function"] for frame, (_, line, _) in zip(frames, target.trace)
            if frame["line"] != line or nodes.is_marked(frame)] == ["sparkplug"]
    assert "V8 builtin" in harness.functions(stack)


@pytest.mark.full
def test_debians_stripped_build():
    with Parked(*nodes.debians_own("bookworm"), *PARKED) as target:
        assert_is_trace(main_stack(target.pid), target.trace)


@pytest.mark.full
def test_a_core(tmp_path):
    with Parked(nodes.binary(), *PARKED, env={"MALLOC_ARENA_MAX": "1"}) as target:
        harness.run(harness.program("gcore"), "-o", tmp_path / "core", target.pid)
    core = tmp_path / f"core.{target.pid}"
    stack = main_stack(target.pid, "--core", core)
    core.unlink()
    assert_is_trace(stack, target.trace)


@pytest.mark.full
def test_an_unknown_version_gives_a_gap(tmp_path):
    """The number is changed in a copy of the library, once V8 has checked it at its start."""
    program = Path(shutil.copy(nodes.binary(20), tmp_path))
    libraries = Path(nodes.binary(20)).parents[1] / "lib"
    holder = shutil.copy(next(libraries.glob("libnode.so.*")), tmp_path)
    address, = (int(line.split()[0], 16) for line in harness.run("nm", "-Dp", holder).stdout
                .splitlines() if line.endswith("Version6minor_E"))
    headers = map(str.split, harness.run("readelf", "-lW", holder).stdout.splitlines())
    start, offset = max((int(words[2], 16), int(words[1], 16)) for words in headers
                        if words[:1] == ["LOAD"] and int(words[2], 16) <= address)
    with Parked(program, *PARKED, env={"LD_LIBRARY_PATH": f"{tmp_path}:{libraries}"}) as target:
        with open(holder, "r+b") as file:
            file.seek(address - start + offset)
            file.write(struct.pack("<i", 99))
        stack = main_stack(target.pid)
        advice = harness.symtool("doctor", "-p", target.pid, check=False).stdout
    assert harness.gaps(stack) == ["unsupported-runtime"]
    assert "uv_run" in harness.functions(stack) and not harness.functions(stack, "javascript")
    assert "--perf-basic-prof" in advice


def compile_typed(folder, inline):
    script = """const [source, inline] = process.argv.slice(1), fs = require("fs");
        const made = require("typescript").transpileModule(fs.readFileSync(source, "utf8"), {
          fileName: "typed.ts", compilerOptions: { target: "es2022", sourceRoot: "../my%20src",
            [inline === "True" ? "inlineSourceMap" : "sourceMap"]: true } });
        fs.writeFileSync("typed.js", made.outputText);
        if (made.sourceMapText) fs.writeFileSync("typed.js.map", made.sourceMapText);"""
    folder.mkdir()
    harness.run(*node_tools.node("-e", script, SOURCES / "typed.ts", inline), cwd=folder)
    return folder / "typed.js"


def places(target):
    return [(frame["function"], frame["file"], frame["line"])
            for frame in script_frames(main_stack(target.pid))[1:4]]


@pytest.mark.parametrize("inline", [False, pytest.param(True, marks=pytest.mark.full)])
def test_a_source_map(tmp_path, inline):
    script = compile_typed(tmp_path / "out", inline)
    source = str(tmp_path / "my src" / "typed.ts")
    with Parked(nodes.binary(), script) as target:
        assert places(target) == [("Till.take", source, 15), ("checkout", source, 20),
                                  ("<anonymous>", source, 23)]
        if not inline:  # as a new release would, over the old one's files
            time.sleep(0.05)
            script.with_suffix(".js.map").touch()
            assert {file for _, file, _ in places(target)} == {str(script)}


def test_minified_names_in_a_module(tmp_path):
    """The map has `Till` at column 6, `take` at 8, and `checkout` at 79, on lines 1, 2 and 3."""
    line = 'class a{b(){f.writeSync(1,"READY[]\\n");f.readSync(0,Buffer.alloc(1))}}'
    assert len(line) == 70
    script = tmp_path / "ünï.mjs"
    script.write_text(f'import f from"fs";\n{line}function c(){{new a().b()}}\nc()\n'
                      "//# sourceMappingURL=min.map\n")
    (tmp_path / "min.map").write_text(json.dumps({
        "version": 3, "sources": ["shop.js"], "names": ["Till", "take", "checkout"],
        "mappings": ";MAAAA,EACAC,uEACAC"}))
    with Parked(nodes.binary(), script) as target:
        assert places(target) == [("Till.take", str(tmp_path / "shop.js"), 2),
                                  ("checkout", str(tmp_path / "shop.js"), 3),
                                  ("<anonymous>", str(script), 3)]
