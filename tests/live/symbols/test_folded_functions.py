"""Functions that the linker folded into one are flagged, and aliases are not."""
import pytest

from harness import program, run
from symbolizing import SOURCES, compile_to, resolve

NAMES = ["never_runs", "really_runs", "_Z10overloadedi", "_Z10overloadedl", "alone", "library_open",
         "_ZN3BoxC1Ev", "main"]


@pytest.mark.parametrize("linker, debug", [("lld", "-g"), ("gold", "-g0"), ("mold", "-g"),
                                           ("bfd", "-g")])
def test_folded_functions_are_ambiguous(tmp_path, linker, debug):
    binary = compile_to(tmp_path / "folded", "clang++", "-O1", debug, "-ffunction-sections",
                        f"-fuse-ld={linker}", *([] if linker == "bfd" else ["-Wl,--icf=all"]),
                        SOURCES / "folded.cpp")
    listed = [line.split() for line in run(program("nm"), binary).stdout.splitlines()]
    starts = {words[2]: int(words[0], 16) for words in listed if len(words) == 3}
    # mold makes a weak symbol a local one, so its weak alias looks like another function.
    addresses = [starts[name] for name in NAMES if (linker, name) != ("mold", "library_open")]
    folded = [addresses.count(address) > 1 for address in addresses]
    assert sum(folded) == (0 if linker == "bfd" else 4)
    flagged = ["ambiguous" in frames[-1].get("flags", []) for frames in resolve(binary, addresses)]
    assert flagged == folded
