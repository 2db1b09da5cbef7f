import gzip
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from cli_support import address_of, assert_fails, build, line_of, on_terminal
from harness import (SYMTOOL, Target, functions, need_root, parse_stacks, program, run, stacks,
                     symtool)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return build(tmp_path_factory.mktemp("resolve") / "app [1]", "-g")


@pytest.fixture(scope="module")
def address(app):
    return address_of(app, "inside_inner")


def assert_inlined_call(stack):
    assert [(f["function"], f["line"], f.get("flags")) for f in stack["frames"]] == [
        ("inner", line_of("inner"), ["inlined"]), ("outer", line_of("outer"), None)]


def test_each_line_gives_one_stack_in_order(app, address):
    main = address_of(app, "main")
    found = stacks("resolve", "-e", app, input=f"{address}\n{main}\n0xfffffff\n{address[2:]}\n")
    assert [functions(stack) for stack in found] == [
        ["inner", "outer"], ["main"], [None], ["inner", "outer"]]
    assert_inlined_call(found[0])
    assert found[2]["frames"][0]["reason"] == "no-symbol"


def test_text_annotates_addresses_and_passes_the_rest_through(app, address):
    text = f"Crash:\n\n{address}\n\tthe end"
    lines = symtool("resolve", "-e", app, input=text).stdout.split("\n")
    assert lines[:2] == ["Crash:", ""] and lines[4:] == ["\tthe end"]
    assert re.fullmatch(rf"{address} inner at .*\.c:{line_of('inner')} \[c, inlined]", lines[2])
    assert re.fullmatch(rf" +outer at .*\.c:{line_of('outer')} \[c]", lines[3])


def test_a_return_address_names_its_call(app, address):
    after = hex(int(address, 16) + 1)
    assert_inlined_call(*stacks("resolve", "-e", app, "--return-addresses", input=after))
    assert functions(*stacks("resolve", "-e", app, input=after)) == ["outer"]


def test_a_live_process_and_then_its_maps_under_a_sysroot(app, tmp_path):
    copy = Path(shutil.copy(app, tmp_path / "gone"))
    with Target(copy) as target:
        address = target.ready.split()[1]
        [live] = stacks("resolve", "-p", target.pid, input=address)
        maps = Path(f"/proc/{target.pid}/maps").read_text()
    assert_inlined_call(live)
    assert live["pid"] == target.pid

    (tmp_path / "maps").write_text(maps.replace("\n", "\r\n"), encoding="utf-16")
    moved = tmp_path / "root" / copy.relative_to("/")
    moved.parent.mkdir(parents=True)
    copy.rename(moved)
    options = ["resolve", "--maps", tmp_path / "maps"]
    assert stacks(*options, input=address)[0]["frames"][0]["reason"] == "no-file"
    assert_inlined_call(*stacks(*options, "--sysroot", tmp_path / "root", input=address))


def test_kernel_addresses_and_perf_maps(tmp_path):
    (tmp_path / "kallsyms").write_text("ffffffff81000000 T _stext\nffffffff81000100 T do_work\n"
                                       "ffffffff81000200 T _etext\n")
    (tmp_path / "map").write_text("7f0000001000 40 generated\n")
    found = stacks("resolve", "--kallsyms", tmp_path / "kallsyms", "--perf-map", tmp_path / "map",
                   input="ffffffff81000110\n7f0000001010\n")
    assert [functions(stack) for stack in found] == [["do_work"], ["generated"]]


def test_debug_dir_and_no_demangle(app, tmp_path):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", app).stdout)[1]
    debug = tmp_path / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", app, debug)
    run("strip", app, "-o", tmp_path / "bare")
    assert_inlined_call(*stacks("resolve", "-e", tmp_path / "bare", "--debug-dir", tmp_path,
                                input=address_of(app, "inside_inner")))

    run("objcopy", "-g", "--redefine-sym", "main=_ZN1a1bEv", app, tmp_path / "mangled")
    options = dict(input=address_of(app, "main"))
    [plain] = stacks("resolve", "-e", tmp_path / "mangled", **options)
    [raw] = stacks("resolve", "-e", tmp_path / "mangled", "--no-demangle", **options)
    assert functions(plain)[0].startswith("a::b") and functions(raw) == ["_ZN1a1bEv"]


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "upper": lambda text: text.upper().encode(),
    "title": lambda text: f"Addresses of Tuesday\n\n{text.rstrip()}".encode(),
    "quoted": lambda text: re.sub(r"(?m)^(.+)", "> \t\033[31m\\1\033[0m\u00a0", text).encode(),
    "gzip": lambda text: gzip.compress(text[:4].encode()) + gzip.compress(text[4:].encode()),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_text_as_people_save_it(app, address, tmp_path, variant):
    text = f"{address}\n{address_of(app, 'main')}\n"
    (tmp_path / "in").write_bytes(SAVED_AS[variant](text))
    found = stacks("resolve", "-e", app, tmp_path / "in")
    assert [functions(stack) for stack in found] == [["inner", "outer"], ["main"]]


def test_a_gzip_file_that_is_cut_short_gives_its_whole_lines(app, address, tmp_path):
    whole = gzip.compress(f"{address}\n".encode() * 100, compresslevel=0)
    (tmp_path / "in").write_bytes(whole[:-8 - 3])
    done = symtool("resolve", "-e", app, "-f", "json", tmp_path / "in")
    assert "cut short" in done.stderr
    assert [functions(stack) for stack in parse_stacks(done.stdout)] == [["inner", "outer"]] * 99


@pytest.mark.parametrize("output", ["text", "json"])
def test_an_answer_comes_before_the_input_ends(app, output):
    with Target(SYMTOOL, "resolve", "-e", app, "-f", output, ready=None) as resolver:
        for name in "main", "_start":
            resolver.send(address_of(app, name))
            assert name in resolver.expect("")


def test_colour_is_for_terminals_and_a_log_cannot_drive_one(app, address, tmp_path):
    (tmp_path / "log").write_text(f"a\t\033]0;title\007\n{address}\n")
    assert re.search("\033\\[38;5;\\d+minner", on_terminal("resolve", "-e", app, tmp_path / "log"))
    plain = on_terminal("resolve", "-e", app, tmp_path / "log", env={"NO_COLOR": "1"})
    assert "\033" not in plain and "a\t\\x1b]0;title\\x07" in plain


def test_bad_input_gets_one_line(app, address, tmp_path):
    def resolve(*arguments, text=address):
        return symtool("resolve", *arguments, input=text, check=False)

    (tmp_path / "script").write_text("#!/bin/sh\n" * 20)
    (tmp_path / "half").write_bytes(app.read_bytes()[:3000])
    os.mkfifo(tmp_path / "fifo")
    assert_fails(resolve("-e", tmp_path / "script"), "script is not an ELF file")
    assert_fails(resolve("-e", tmp_path / "half"), "half is truncated", "again")
    assert_fails(resolve("-e", tmp_path / "fifo"), "not a regular file")
    assert_fails(resolve("-e", tmp_path / "no\nsuch"), "no such file", "no\\x0asuch")
    assert_fails(resolve("-p", 2**31 - 1), "no such process", "ps")
    assert_fails(resolve("--maps", tmp_path / "script"), "holds no mappings")
    assert_fails(resolve("-e", app, tmp_path), "Is a directory")
    assert_fails(resolve(app), "is an ELF file", "-e")
    assert_fails(resolve(), "line 1", "give -e ELF")
    assert_fails(resolve("-e", app, text="hello\n"), "no address was recognised")
    assert_fails(resolve("-e", app, "--debug-dir", tmp_path / "typo"), "typo", "--debug-dir")


def test_another_users_process_needs_permission():
    need_root()
    with Target("/bin/cat", user=65534, ready=None) as target:
        done = run(program("setpriv"), "--bounding-set=-all", "--inh-caps=-all", SYMTOOL, "resolve",
                   "-p", target.pid, input="0x1000", check=False)
    assert_fails(done, "no permission", "sudo")


def test_a_reader_that_has_had_enough_is_not_told_off(app, address, tmp_path):
    (tmp_path / "in").write_text(f"{address}\n" * 50000)
    with subprocess.Popen([SYMTOOL, "resolve", "-f", "json", "-e", app, tmp_path / "in"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert_inlined_call(json.loads(process.stdout.readline()))
        process.stdout.close()
        assert process.stderr.read() == b""
