"""Code whose mapping is no plain ELF file, and files that share a build ID."""
import os
import shutil
import zipfile

import pytest

from cores.core_files import allow_cores, dump_core
from harness import Target, functions, gaps, holding, program, record, run, share, stacks
from situations import SOURCES
from subjects import functions_of

LIBRARY = """__attribute__((noinline)) static void NAME(void) { for (volatile long i = 0;; i++); }
int entry(void) { NAME(); return 1; }"""


def user_frames(stack):
    return [frame for frame in stack["frames"] if frame["kind"] != "kernel"]


def leaves(stack, count):
    return [frame.get("function") for frame in user_frames(stack)[:count]]


def is_exact(stack):
    return not gaps(stack) and not any(frame.get("flags") for frame in user_frames(stack))


@pytest.fixture(scope="module")
def relocating(tmp_path_factory):
    binary = tmp_path_factory.mktemp("relocating") / "relocating"
    run(program("gcc"), "-g", "-O0", "-fomit-frame-pointer", "-o", binary, SOURCES / "relocating.c")
    return binary


@pytest.mark.parametrize("how", ["part", "whole", "memfd"])
def test_code_that_was_moved_keeps_its_names(relocating, how, tmp_path):
    with Target(relocating, how, cwd=tmp_path, preexec_fn=allow_cores) as target:
        found = record(target.pid, 10) + record(target.pid, 10, sampler="ptrace")
        if how == "whole":
            found += stacks("dump", "--core", dump_core("gcore", target, tmp_path))
    assert all(map(is_exact, found)) and leaves(found[-1], 3) == ["hot", "middle", "main"]
    assert share(found, lambda stack: leaves(stack, 3) == ["hot", "middle", "main"]) > 0.8
    assert user_frames(found[-1])[0]["module"] == str(relocating)


def test_other_code_in_its_place_gets_none_of_them(relocating):
    with Target(relocating, "foreign") as target:
        found = record(target.pid, 10)
    assert not holding(found, "hot")
    assert share(found, lambda stack: user_frames(stack)[0].get("reason") == "unknown-code") > 0.5


def build_library(path, name, *flags):
    run(program("gcc"), "-O0", "-shared", "-fPIC", "-nostdlib", f"-DNAME={name}", *flags, "-xc",
        "-o", path, "-", input=LIBRARY)
    return path


def entry_of(library):
    return next(function.start for function in functions_of(library) if function.name == "entry")


def store_aligned(archive, name, data):
    """As zipalign does. Returns where the data lies."""
    member = zipfile.ZipInfo(name)
    member.extra = bytes(-(archive.fp.tell() + 30 + len(name)) % 4096)
    archive.writestr(member, data)
    return archive.fp.tell() - len(data)


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_library_inside_an_archive(relocating, tmp_path, linker):
    libraries = {name: build_library(tmp_path / name, f"in_{name}", "-g", f"-fuse-ld={linker}")
                 for name in ("first", "other")}
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        offsets = {name: store_aligned(archive, f"lib/{name}.so", path.read_bytes())
                   for name, path in libraries.items()}
    for name, path in libraries.items():
        with Target(relocating, tmp_path / "app.zip", offsets[name], entry_of(path)) as target:
            stack = record(target.pid, 10)[-1]
        assert leaves(stack, 4) == [f"in_{name}", "entry", "call_member", "main"]
        assert is_exact(stack) and user_frames(stack)[1]["line"] == 2
        assert user_frames(stack)[0]["module"] == f"{tmp_path}/app.zip!/lib/{name}.so"


def resolve_logged(*libraries):
    """In one run, the first function of each library."""
    lines = [f"    #{i} 0x7f0000001000  ({path}+{entry_of(path) - 4:#x}) (BuildId: abcdef01)\n"
             for i, path in enumerate(libraries)]
    stack, = stacks("resolve", input="".join(lines))
    return stack["frames"]


def test_files_that_share_a_build_id_keep_their_own_names(tmp_path):
    first, other = (build_library(tmp_path / f"{name}.so", name, "-Wl,--build-id=0xabcdef01")
                    for name in ("first", "other"))
    assert first.stat().st_size == other.stat().st_size
    frames = resolve_logged(first, other, shutil.copy(first, tmp_path / "copy.so"))
    assert [frame["function"] for frame in frames] == ["first", "other", "first"]
    assert frames[2]["module"] == str(first)  # a true copy still shares its module


def test_another_file_s_debug_file_is_refused_despite_its_build_id(tmp_path):
    same_id = "-Wl,--build-id=0xabcdef01"
    whole = build_library(tmp_path / "whole.so", "first", "-g", same_id)
    other = build_library(tmp_path / "other.so", "other", "-g", "-O2", same_id)
    debug = tmp_path / "debug" / ".build-id" / "ab" / "cdef01.debug"
    os.makedirs(debug.parent)
    run("strip", "-o", tmp_path / "stripped.so", whole)
    for source, name in (other, None), (whole, "first"):
        run("objcopy", "--only-keep-debug", source, debug)
        stack, = stacks("resolve", "-e", tmp_path / "stripped.so", "--debug-dir",
                        tmp_path / "debug", input=f"{entry_of(whole) - 4:#x}\n")
        assert functions(stack) == [name]
