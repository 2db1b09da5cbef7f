import re

from harness import SYMTOOL, WORKLOADS, program, run
from subjects import address_lines, functions_of

STORE = WORKLOADS / "standins" / "store.cpp"
ORIGINALS = {"addr2line": "addr2line", "llvm-symbolizer": "llvm-symbolizer-19",
             "llvm-addr2line": "llvm-addr2line-19"}


def line_of(mark):
    return next(number for number, line in enumerate(STORE.read_text().splitlines(), 1)
                if line.endswith(f"// {mark}"))


def build(output, *flags, compiler="g++", sources=(STORE,)):
    run(program(compiler), "-g", "-O2", *flags, *sources, "-o", output, cwd=output.parent)
    return output


def make_links(folder):
    folder.mkdir(exist_ok=True)
    for name in ORIGINALS:
        (folder / name).symlink_to(SYMTOOL)
    return folder


def every_byte(binary):
    return address_lines(sorted({address for start, size, _ in functions_of(binary)
                                 for address in range(start, start + size)}))


def both(links, name, *arguments, **options):
    """The stand-in's output, and the original's."""
    return [run(tool, *arguments, **options).stdout
            for tool in (links / name, program(ORIGINALS[name]))]


def assert_same(ours, theirs):
    """Shows only the first difference, since pytest takes minutes over all."""
    ours, theirs = ours.splitlines(True), theirs.splitlines(True)
    first = next((i for i, (a, b) in enumerate(zip(ours, theirs)) if a != b), len(ours))
    near = slice(max(first - 3, 0), first + 3)
    assert ours[near] == theirs[near], (ours[near], theirs[near])


def gnu_answers(text):
    """Of `addr2line -aif`: each address's names and places, innermost first."""
    blocks = (block.splitlines()[1:] for block in re.split(r"(?m)^(?=0x[\da-f]+$)", text)[1:])
    return [list(zip(lines[::2], lines[1::2])) for lines in blocks]
