"""Every byte of small programs, as each toolchain describes it, against llvm-symbolizer."""
import shutil

import pytest

from harness import program, run
from subjects import build_id_path
from symbolizing import (SOURCES, address_of, compare, compile_to, every_byte, names_in, resolve,
                         sample, without_module)

OURS = "^(main|first_|second_|complain|_Z)"


def check(binary, *options, truth=None):
    result = compare(binary, every_byte(truth or binary, OURS), *options, truth=truth)
    result.assert_exact()
    return result.answers


def languages(answers):
    return {frame["language"] for frames in answers for frame in frames}


@pytest.mark.parametrize("flags", ["-gdwarf-2", "-gdwarf-3", "-gdwarf-4", "-gdwarf-5",
                                   "-gdwarf-5 -gdwarf64", "-g -gz=zlib",
                                   "-gdwarf-4 -ffunction-sections", "-g -ffunction-sections"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_versions(tmp_path, compiler, flags):
    answers = check(sample(tmp_path / "program", *flags.split(), compiler=compiler))
    assert {"main", "first_local", "tally_add", "scramble"} <= names_in(answers)
    assert languages(answers) == {"c"}
    files = {frame["file"] for frames in answers for frame in frames if frame.get("line")}
    assert files == {str(SOURCES / name) for name in ("first.c", "second.c", "shared.h")}


@pytest.mark.parametrize("layout", ["-pie", "-no-pie", "-static"])
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_linkers(tmp_path, linker, layout):
    check(sample(tmp_path / "program", "-g", f"-fuse-ld={linker}", layout))


@pytest.mark.parametrize("compiler", ["gcc", "g++", "clang"])
def test_link_time_optimisation(tmp_path, compiler):
    linker = "lld" if compiler == "clang" else "bfd"
    check(sample(tmp_path / "program", "-g", "-flto", f"-fuse-ld={linker}", compiler=compiler))


def test_arm64(tmp_path):
    check(sample(tmp_path / "program", "-g", compiler="aarch64-linux-gnu-gcc"))


def test_32_bit(tmp_path):
    check(compile_to(tmp_path / "library", "gcc", "-m32", "-O2", "-g", "-shared", "-nostdlib",
                     "-fPIC", SOURCES / "second.c"))


@pytest.mark.parametrize("method", ["zlib-gnu", "zstd"])
def test_compressed_sections(tmp_path, method):
    plain = sample(tmp_path / "plain", "-g")
    run("objcopy", f"--compress-debug-sections={method}", plain, tmp_path / "packed")
    assert (tmp_path / "packed").stat().st_size < plain.stat().st_size
    check(tmp_path / "packed", truth=plain)


@pytest.mark.full
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("compiler, linker", [("gcc", "bfd"), ("gcc", "gold"), ("clang", "lld")])
def test_discarded_code_takes_no_blame(tmp_path, compiler, linker, version):
    binary = sample(tmp_path / "program", version, "-DLARGE_UNUSED", "-ffunction-sections",
                    "-Wl,--gc-sections", f"-fuse-ld={linker}", compiler=compiler)
    body = (SOURCES / "second.c").read_text().split("\n")
    first_live_line = next(n for n, line in enumerate(body, 1) if "long second_total" in line)
    answers = resolve(binary, range(0, address_of(binary, "second_total") + 0x200))
    outermost = [frames[-1] for frames in answers if frames[-1].get("line")]
    assert {(frame["function"], frame["file"].rsplit("/")[-1]) for frame in outermost} == {
        ("main", "first.c"), ("first_local", "first.c"), ("complain", "first.c"),
        ("second_total", "second.c")}
    assert min(frame["line"] for frame in outermost
               if frame["function"] == "second_total") >= first_live_line


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_names_are_qualified(tmp_path, compiler):
    answers = check(sample(tmp_path / "program", "-g", compiler=compiler))
    names = names_in(answers)
    assert {"main", "geometry::Box::area", "geometry::total<geometry::Box>",
            "geometry::Canvas::paint", "geometry::(anonymous namespace)::Ruler::measure"} <= names
    lambdas = [name for name in names if name.endswith("::operator()")]
    assert len(lambdas) == 2 and all(name.startswith("geometry::Canvas::paint") for name in lambdas)
    assert languages(answers) == {"cpp"}


def test_no_demangle(tmp_path):
    binary = sample(tmp_path / "program", "-g", compiler="g++")
    names = names_in(resolve(binary, every_byte(binary, "^_Z"), "--no-demangle"))
    assert {"_ZN8geometry6Canvas5paintEl", "_ZNK8geometry3Box4areaEv"} <= names


def test_a_cold_part_has_its_function_s_name(tmp_path):
    binary = sample(tmp_path / "program", "-g")
    cold = every_byte(binary, r"^first_local\.cold")
    frame = resolve(binary, cold[:1])[0][-1]
    assert (frame["function"], frame["raw"]) == ("first_local", "first_local.cold")


@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust(tmp_path, mangling):
    binary = compile_to(tmp_path / "orbit", "rustc", "-g", "-O", *mangling, SOURCES / "orbit.rs")
    result = compare(binary, every_byte(binary, "orbit"))
    result.assert_exact()
    names = {name.replace("<orbit::physics::Body>", "orbit::physics::Body")
             for name in names_in(result.answers)}
    assert {"orbit::physics::Body::advance", "orbit::physics::Body::pull", "orbit::main",
            "orbit_unmangled"} <= names
    assert languages(result.answers) == {"rust"}


@pytest.mark.parametrize("place", ["relative", "absolute", "build-id", "missing"])
@pytest.mark.parametrize("compiler", ["gcc", "g++"])
def test_dwz(tmp_path, compiler, place):
    plain = sample(tmp_path / "plain", "-g", compiler=compiler)
    binary, twin = (shutil.copy(plain, tmp_path / name) for name in ("binary", "twin"))
    common = tmp_path / "common"
    link = common if place == "absolute" else "common"
    run(program("dwz"), "-m", common, "-M", link, binary, twin)
    addresses = every_byte(plain, OURS)
    expected = resolve(plain, addresses)
    (tmp_path / "debug").mkdir()
    if place == "build-id":
        moved = build_id_path(tmp_path / "debug", common)
        moved.parent.mkdir(parents=True)
        common.rename(moved)
    elif place == "missing":
        common.unlink()
    answers = resolve(binary, addresses, "--debug-dir", tmp_path / "debug")
    if place != "missing":
        assert without_module(answers) == without_module(expected)
        return
    pairs = [pair for both in zip(answers, expected) for pair in zip(*both, strict=True)]
    assert any("function" not in ours and ours["reason"] for ours, _ in pairs)
    for ours, whole in pairs:
        assert ours.get("line") == whole.get("line")
        assert whole["function"].endswith(ours.get("function", "").split("::")[-1])


def split_and_whole(tmp_path, compiler, version):
    """The same code twice. The compilers' options for debugging don't change it."""
    flags = [version, "-ffunction-sections"] if compiler.endswith("++") else [version]
    names = ["shapes.cpp", "canvas.cpp"] if compiler.endswith("++") else ["first.c", "second.c"]
    built = []
    for folder, more in (("split", ["-gsplit-dwarf"]), ("whole", [])):
        objects = [compile_to(tmp_path / folder / f"{name}.o", compiler, "-c", "-O2", *flags, *more,
                              SOURCES / name) for name in names]
        built.append(compile_to(tmp_path / folder / "program", compiler, *objects))
    assert len(list((tmp_path / "split").glob("*.dwo"))) == 2
    return built


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++"])
def test_split_dwarf(tmp_path, compiler, version):
    split, whole = split_and_whole(tmp_path, compiler, version)
    check(split, truth=whole)
    moved = (tmp_path / "split").rename(tmp_path / "moved")
    check(moved / "program", truth=whole)


@pytest.mark.parametrize("compiler, version, packer", [
    ("gcc", "-gdwarf-4", "dwp"), ("clang", "-gdwarf-4", "llvm-dwp-19"),
    ("clang++", "-gdwarf-5", "llvm-dwp-19")])
def test_dwarf_package(tmp_path, compiler, version, packer):
    split, whole = split_and_whole(tmp_path, compiler, version)
    objects = list(split.parent.glob("*.dwo"))
    run(program(packer), "-o", f"{split}.dwp", *objects)
    for path in objects:
        path.unlink()
    check(split, truth=whole)


def test_a_split_file_of_another_unit_is_not_used(tmp_path):
    split, whole = split_and_whole(tmp_path, "gcc", "-gdwarf-5")
    shutil.copy(split.parent / "first.c.dwo", split.parent / "second.c.dwo")
    lacking, whole = (resolve(split, every_byte(split, name))
                      for name in ("second_total", "first_local"))
    assert names_in(lacking) == {"second_total"} and "scramble" in names_in(whole)
    assert {frame.get("reason") for frames in lacking for frame in frames} == {"no-split-dwarf"}
    assert {frame.get("reason") for frames in whole for frame in frames} == {None}
