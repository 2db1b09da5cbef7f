"""Where debug files are found, and which are refused."""
import os
import shutil

import pytest

from harness import program, run
from subjects import build_id_path, functions_of
from symbolizing import (SOURCES, address_of, compile_to, every_byte, names_in, resolve, sample,
                         without_module)


class Stripped:
    """A stripped program in a folder of its own, with a link to a debug file that is elsewhere."""

    def __init__(self, folder, *flags):
        self.whole = sample(folder / "build" / "whole", "-g", *flags)
        self.debug = folder / "build" / "program.debug"
        self.binary = folder / "root" / "bin" / "program"
        self.binary.parent.mkdir(parents=True)
        run("objcopy", "--only-keep-debug", self.whole, self.debug)
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={self.debug}", self.whole, self.binary)
        self.addresses = every_byte(self.whole, "first_local|main$")

    def assert_resolves(self, *options, binary=None):
        assert without_module(resolve(binary or self.binary, self.addresses, *options)) == \
            without_module(resolve(self.whole, self.addresses))

    def assert_nameless(self, reason, *options, binary=None):
        answers = resolve(binary or self.binary, self.addresses, *options)
        assert {(frame.get("function"), frame.get("file"), frame["reason"])
                for frames in answers for frame in frames} == {(None, None, reason)}


def put(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, path)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("place", ["beside", "hidden", "debug-dir"])
def test_debuglink(tmp_path, place, build_id):
    stripped = Stripped(tmp_path, f"-Wl,--build-id={build_id}")
    stripped.assert_nameless("no-symbol")
    folder = stripped.binary.parent
    folder = {"beside": folder, "hidden": folder / ".debug",
              "debug-dir": tmp_path / folder.relative_to("/")}[place]
    put(stripped.debug, folder / "program.debug")
    stripped.assert_resolves("--debug-dir", tmp_path)


def test_build_id_folder(tmp_path):
    stripped = Stripped(tmp_path)
    put(stripped.debug, build_id_path(tmp_path, stripped.binary))
    stripped.assert_resolves("--debug-dir", tmp_path)


def test_the_build_id_counts_before_the_crc(tmp_path):
    stripped = Stripped(tmp_path)
    run("objcopy", "--compress-debug-sections", stripped.debug,
        stripped.binary.parent / "program.debug")
    stripped.assert_resolves()


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_debug_file_of_another_build_is_never_used(tmp_path, build_id):
    stripped = Stripped(tmp_path, f"-Wl,--build-id={build_id}")
    other = Stripped(tmp_path / "other", f"-Wl,--build-id={build_id}", "-O1")
    put(other.debug, stripped.binary.parent / "program.debug")
    if build_id != "none":
        put(other.debug, build_id_path(tmp_path, stripped.binary))
    stripped.assert_nameless("debug-file-mismatch", "--debug-dir", tmp_path)


def test_a_mismatch_stands_beside_the_binary_s_own_name(tmp_path):
    stripped = Stripped(tmp_path, "-rdynamic")
    put(Stripped(tmp_path / "other", "-O1").debug, stripped.binary.parent / "program.debug")
    [[frame]] = resolve(stripped.binary, [address_of(stripped.whole, "main")])
    assert (frame["function"], frame["reason"]) == ("main", "debug-file-mismatch")
    assert "file" not in frame


def test_debug_files_inside_a_root(tmp_path):
    stripped = Stripped(tmp_path)
    root = tmp_path / "root"
    link = build_id_path(root / "usr/lib/debug", stripped.binary)
    link.parent.mkdir(parents=True)
    link.symlink_to(stripped.debug)
    os.mkfifo(stripped.binary.parent / "program.debug")
    stripped.assert_nameless("no-symbol", "--sysroot", root, binary="/bin/program")
    put(stripped.debug, root / stripped.debug.relative_to("/"))
    stripped.assert_resolves("--sysroot", root, binary="/bin/program")


def test_split_files_are_looked_for_only_inside_the_root(tmp_path):
    code = compile_to(tmp_path / "second.o", "gcc", "-c", "-O2", "-g", "-gsplit-dwarf", "-fPIC",
                      SOURCES / "second.c")
    root = tmp_path / "root"
    library = compile_to(root / "library", "gcc", "-shared", code)
    addresses = every_byte(library, "second_total")
    assert "scramble" in names_in(resolve(library, addresses))
    assert names_in(resolve("/library", addresses, "--sysroot", root)) == {"second_total"}
    put(tmp_path / "second.dwo", root / tmp_path.relative_to("/") / "second.dwo")
    assert "scramble" in names_in(resolve("/library", addresses, "--sysroot", root))


def test_a_supplement_is_looked_for_only_inside_the_root(tmp_path):
    root, common = tmp_path / "root", tmp_path / "common"
    binary = sample(root / "program", "-g")
    addresses = every_byte(binary, "second_total")
    run(program("dwz"), "-m", common, binary, shutil.copy(binary, tmp_path / "twin"))
    assert "scramble" not in names_in(resolve("/program", addresses, "--sysroot", root))
    put(common, root / common.relative_to("/"))
    assert "scramble" in names_in(resolve("/program", addresses, "--sysroot", root))


def test_minidebuginfo(tmp_path):
    whole = sample(tmp_path / "whole", "-g", "-rdynamic")
    mini, binary = tmp_path / "mini", tmp_path / "program"
    exported = {function.name for function in functions_of(whole, "-D")}
    kept = [f"--keep-symbol={name}" for _, _, name in functions_of(whole) if name not in exported]
    run("objcopy", "--only-keep-debug", whole, mini)
    run("objcopy", "--strip-all", *kept, mini)
    run(program("xz"), mini)
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}.xz", whole, binary)
    assert "first_local" not in exported and "main" in exported
    for name in ("first_local", "main"):
        assert names_in(resolve(binary, every_byte(whole, f"^{name}$"))) == {name}
