"""The Python package's structs, constants and prototypes are those of the headers."""
import ctypes
import re
import runpy

from harness import ROOT, run

PACKAGE = ROOT / "bindings" / "python"
ABI = runpy.run_path(str(PACKAGE / "libsym" / "_abi.py"))
PRELUDE = """
#include <libsym/sampler.h>
#include <type_traits>
template <class T> constexpr char sort() {
    return std::is_void_v<T> ? 'v' : std::is_pointer_v<T> ? 'p' : std::is_array_v<T> ? 'a'
         : std::is_signed_v<T> ? 's' : 'u';
}
template <class T> constexpr unsigned long code() {
    if constexpr (std::is_void_v<T>) return 'v'; else return sizeof(T) * 256 + sort<T>();
}
template <class R, class... A> constexpr unsigned long shape(R (*)(A...)) {
    unsigned long all = code<R>();
    ((all = all * 4099 + code<A>()), ...);
    return all;
}
"""


def code(kind):
    if kind is None:
        return ord("v")
    letter = getattr(kind, "_type_", "P")
    sort = ("a" if issubclass(kind, ctypes.Array) else "p" if letter in ("P", "z")
            or not isinstance(letter, str) else "s" if letter.islower() else "u")
    return ctypes.sizeof(kind) * 256 + ord(sort)


def shape(kinds):
    total = 0
    for kind in kinds:
        total = (total * 4099 + code(kind)) % 2**64
    return f"{total}UL"


def claims(abi):
    for name, value in abi.items():
        if name.startswith("SYM_"):
            yield f"{name} == {value}"
        if not name.startswith("sym_"):
            continue
        grows = issubclass(value, abi["Sized"])
        yield f"sizeof({name}) {'>=' if grows else '=='} {ctypes.sizeof(value)}"
        for field, kind in value._fields_:
            yield f"offsetof({name}, {field}) == {getattr(value, field).offset}"
            yield f"code<decltype({name}::{field})>() == {code(kind)}"
            if hasattr(kind, "_argtypes_"):
                yield f"shape({name}().{field}) == {shape([kind._restype_, *kind._argtypes_])}"
    for name, kinds in abi["FUNCTIONS"].items():
        yield f"shape(decltype(&{name})()) == {shape(kinds)}"


def false_claims(abi):
    # The function sym_sampler_stats() hides the struct of its name.
    source = PRELUDE + "typedef struct sym_sampler_stats stats;\n" + "".join(
        f'static_assert({claim}, "{claim}");\n' if "&" in claim else
        f'static_assert({claim.replace("sym_sampler_stats", "stats")}, "{claim}");\n'
        for claim in claims(abi))
    return run("g++", "-std=c++17", "-fsyntax-only", "-I", ROOT / "libsym" / "include", "-x", "c++",
               "-", input=source, check=False).stderr


def test_they_agree():
    assert len(list(claims(ABI))) > 200 and not false_claims(ABI)


def test_a_difference_is_found():
    class sym_location(ctypes.Structure):
        _fields_ = [("value", ctypes.c_int64), ("flags", ctypes.c_uint32)]

    said = false_claims({**ABI, "SYM_ESRCH": -3, "sym_location": sym_location,
                         "FUNCTIONS": {"sym_sampler_poll": [ctypes.c_int, ctypes.c_void_p]}})
    for wrong in "SYM_ESRCH", "sym_location::value", "sym_location, flags", "sym_sampler_poll":
        assert re.search(f"static assertion failed: .*{wrong}", said), wrong


def test_no_flag_of_a_frame_is_missing():
    text = (ROOT / "libsym" / "include" / "libsym" / "sym.h").read_text()
    assert set(re.findall(r"(SYM_FRAME_\w+) = 1 <<", text)) == {
        name for name in ABI if name.startswith("SYM_FRAME_")}


def test_the_version_is_the_projects():
    version = re.search(r"version: '(.*?)'", (ROOT / "meson.build").read_text())[1]
    assert f'version = "{version}"' in (PACKAGE / "pyproject.toml").read_text()
