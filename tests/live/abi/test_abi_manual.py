"""The code of docs/linking.md and docs/plugins.md."""
import re
import shutil

import pytest

import harness
from abi_support import blocks_of, commands_of
from harness import Target


def build_and_run(name, tree, folder):
    source, = [block for block in blocks_of("linking.md", "c") if block.startswith(f"/* {name} */")]
    (folder / name).write_text(source)
    done = tree.shell(commands_of("linking.md", name).replace("cc ", "cc -Wall -Wextra ", 1),
                      cwd=folder)
    assert not done.stderr
    return source, done.stdout


def test_the_first_program(tree, tmp_path):
    source, output = build_and_run("caller.c", tree, tmp_path)
    line = source[:source.index(": print_caller(")].count("\n") + 1
    assert output == f"main, line {line}\n"


def test_the_command_that_compiles_an_ebpf_program(tree, tmp_path):
    shutil.copy(harness.ROOT / "examples" / "bpf_profiler.bpf.c", tmp_path)
    harness.program("clang")
    tree.shell(commands_of("linking.md", "-target bpf"), cwd=tmp_path)
    assert "on_timer" in harness.run("readelf", "-sW", tmp_path / "bpf_profiler.bpf.o").stdout


def test_static_linking(tree, tmp_path):
    _, output = build_and_run("alone.c", tree, tmp_path)
    assert re.fullmatch(r"libsym 1\.\d+\.\d+: no error\n", output)
    assert "libsym" not in harness.run("readelf", "-d", tmp_path / "alone").stdout


@pytest.mark.parametrize("page", ["inside.md", "linking.md", "plugins.md"])
def test_all_other_code_is_taken_from_the_examples(page):
    """Those are compiled and run by their own tests."""
    sources = [path.read_text().split() for path in (harness.ROOT / "examples").rglob("*.c")]
    excerpts = [block for block in blocks_of(page, "c")
                if not block.startswith(("/* caller.c */", "/* alone.c */"))]
    assert excerpts
    for excerpt in excerpts:
        assert any(" ".join(excerpt.split()) in " ".join(words) for words in sources), excerpt


def test_the_transcript_of_the_lua_plugin(lua_plugin):
    (lua_plugin.parent / "app.lua").write_text(*blocks_of("plugins.md", "lua"))
    command, *shown = blocks_of("plugins.md", "text")[0].splitlines(keepends=True)
    expected = "".join(line for line in shown if "…" not in line)
    with Target(harness.program("lua5.4"), "app.lua", cwd=lua_plugin.parent) as target:
        words = command.replace("PID", str(target.pid)).split()[2:]
        harness.wait_until(
            lambda: expected in harness.symtool(*words, cwd=lua_plugin.parent).stdout, expected)
