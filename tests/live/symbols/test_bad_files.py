"""Files that are missing, not ELF, cut short or damaged."""
import os
import re

import pytest

from harness import run, symtool
from symbolizing import address_of, every_byte, names_in, resolve, sample


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return sample(tmp_path_factory.mktemp("whole") / "program", "-g", "-rdynamic")


def refusal(path):
    done = symtool("resolve", "-e", path, input="0x1000\n", check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    assert str(path) in done.stderr
    return done.stderr


@pytest.mark.parametrize("content", [b"", b"#!/bin/sh\n" * 20, b"!<arch>\n"])
def test_not_elf(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    assert "ELF" in refusal(tmp_path / "file")


def test_not_a_file(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    for path in (tmp_path / "fifo", tmp_path, tmp_path / "missing"):
        refusal(path)


@pytest.mark.parametrize("length", [20, 100, 5000, -10])
def test_cut_short(tmp_path, whole, length):
    (tmp_path / "file").write_bytes(whole.read_bytes()[:length])
    assert re.search("truncated|cut short", refusal(tmp_path / "file"))


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_damaged_dwarf_leaves_the_symbols(tmp_path, whole, section, compressed):
    binary = tmp_path / "program"
    run("objcopy", f"--compress-debug-sections={'zlib' if compressed else 'none'}", whole, binary)
    found = re.search(rf"{section} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", binary).stdout)
    offset, size = int(found[1], 16), int(found[2], 16)
    kept = 32 if compressed else 0
    with open(binary, "r+b") as file:
        file.seek(offset + kept)
        file.write(b"\xee" * (size - kept))
    answers = resolve(binary, every_byte(whole, "second_total"))
    assert names_in([frames[-1:] for frames in answers]) == {"second_total"}
    assert not any("file" in frame for frames in answers for frame in frames)


def test_a_truncated_debug_file_is_named_as_the_reason(tmp_path, whole):
    binary, debug = tmp_path / "program", tmp_path / "program.debug"
    run("objcopy", "--only-keep-debug", whole, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", whole, binary)
    os.truncate(debug, debug.stat().st_size // 2)
    [main], [local] = resolve(binary, [address_of(whole, name) for name in ("main", "first_local")])
    assert main["function"] == "main"
    assert local["reason"] == "bad-file"
