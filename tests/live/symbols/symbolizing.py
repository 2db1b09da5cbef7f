"""Resolving with symtool, and comparing the answers with llvm-symbolizer's."""
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from harness import WORKLOADS, program, run, stacks
from subjects import Frame, address_lines, functions_of, llvm_frames

SOURCES = WORKLOADS / "symbols"
SUFFIX = re.compile(r"(@.*|\.(cold|part|isra|constprop|lto_priv|llvm|localalias|abi0)\b.*)$")


def compile_to(output, compiler, *arguments):
    output.parent.mkdir(parents=True, exist_ok=True)
    run(program(compiler), *arguments, "-o", output, cwd=output.parent)
    return output


def sample(output, *flags, compiler="gcc"):
    """The two-unit C program, or the C++ one for a C++ compiler."""
    names = ["shapes.cpp", "canvas.cpp"] if compiler.endswith("++") else ["first.c", "second.c"]
    return compile_to(output, compiler, "-O2", "-Wl,--build-id", *flags,
                      *(SOURCES / name for name in names))


def resolve(binary, addresses, *options, **more):
    """Each address's frames."""
    found = stacks("resolve", "-e", binary, *options, input=address_lines(addresses), **more)
    assert len(found) == len(addresses)
    return [stack["frames"] for stack in found]


def address_of(binary, name):
    return next(function.start for function in functions_of(binary) if function.name == name)


def every_byte(binary, pattern=""):
    return sorted({address for start, size, name in functions_of(binary) if re.search(pattern, name)
                   for address in range(start, start + size)})


def names_in(answers):
    return {frame.get("function") for frames in answers for frame in frames}


def without_module(answers):
    return [[{key: value for key, value in frame.items() if key != "module"} for frame in frames]
            for frames in answers]


@dataclass
class Agreement:
    answers: list
    compared: int = 0
    inlined: int = 0
    other_lines: list = field(default_factory=list)
    other_names: list = field(default_factory=list)

    def assert_exact(self):
        assert self.inlined, "the program has no inlined calls to compare"
        assert not self.other_lines[:3]
        assert not self.other_names[:3]


def compare(binary, addresses, *options, truth=None):
    """`truth` is a file with the same code, for llvm-symbolizer to read in place of `binary`."""
    truth = truth or binary
    places = defaultdict(set)
    for function in functions_of(truth):
        places[SUFFIX.sub("", function.name)].add(function.start)

    def same_name(ours, theirs):
        ours, theirs = SUFFIX.sub("", ours), SUFFIX.sub("", theirs)
        return not theirs or ours == theirs or places[ours] & places[theirs]

    result = Agreement(resolve(binary, addresses, *options))
    for address, frames, theirs in zip(addresses, result.answers, llvm_frames(truth, addresses)):
        ours = [Frame(frame.get("raw", frame.get("function", "")), Path(frame.get("file", "")).name,
                      frame.get("line", 0)) for frame in frames]
        result.compared += 1
        result.inlined += len(theirs) > 1
        # Where there is no line, llvm-symbolizer takes a file name from the symbol table.
        if [frame.line and frame[1:] for frame in ours] != [f.line and f[1:] for f in theirs]:
            result.other_lines.append((hex(address), ours, theirs))
        elif not all(same_name(a.name, b.name) or frame.get("function") == b.name
                     or frame.get("function", "").endswith("::" + b.name)
                     for frame, a, b in zip(frames, ours, theirs)):
            result.other_names.append((hex(address), ours, theirs))
    return result
