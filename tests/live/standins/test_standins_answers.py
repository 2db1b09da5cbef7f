"""symtool addr2line and symtool llvm-symbolizer, against the originals."""
import json
import os
import re
import shutil
import subprocess

import pytest

from harness import WORKLOADS, Background, program, run, symtool
from standins_support import assert_same, both, build, every_byte, gnu_answers
from subjects import address_lines, functions_of, subject

SHAPES = [WORKLOADS / "symbols" / name for name in ("shapes.cpp", "canvas.cpp")]
ODD_REQUESTS = ",\n\nmain\nmain+4\nmissing\n5\n0xffffffffffffffff\n"


@pytest.mark.parametrize("flags", ["", "-f", "-aif", "-aifpC", "-Cis -j .text", "-p --func --inl",
                                   "--demangle=gnu-v3 --functions --basenames"])
def test_addr2line_prints_what_gnus_does(links, store, flags):
    requests = "0\n4\n10000\n" if "-j" in flags else ODD_REQUESTS + every_byte(store)
    ours, theirs = both(links, "addr2line", *flags.split(), "-e", store, input=requests)
    assert_same(ours, theirs)
    assert "store.cpp:" in ours


@pytest.mark.parametrize("name, flags", [
    ("llvm-symbolizer", ""),
    ("llvm-symbolizer", "-ap --basenames"),
    ("llvm-symbolizer", "--verbose --relativenames"),
    ("llvm-symbolizer", "--no-inlines --no-demangle --default-arch=x86_64"),
    ("llvm-symbolizer", "--inlining=false -f=short --print-address"),
    ("llvm-symbolizer", "--functions=none --print-source-context-lines=3"),
    ("llvm-symbolizer", "--output-style=GNU --no-inlines"),
    ("llvm-symbolizer", "--adjust-vma=0x10"),
    ("llvm-symbolizer", "--inlining -demangle=false --output-style=JSON"),
    ("llvm-symbolizer", "--output-style=JSON -p --print-source-context-lines=1"),
    ("llvm-addr2line", ""),
    ("llvm-addr2line", "-aifC"),
])
def test_llvm_symbolizer_prints_what_llvms_does(links, store, name, flags):
    start = next(start for start, _, function in functions_of(store) if "run" in function)
    requests = address_lines(list(range(start + 16, start + 64)))
    if "adjust" not in flags and "context" not in flags:
        requests += "main\nmain+4\nabsent\n,\n0x11\n"
    ours, theirs = both(links, name, *flags.split(), f"--obj={store}", input=requests)
    assert_same(ours.replace(r"\u000a", r"\n"), theirs)
    assert "store.cpp" in ours


@pytest.fixture(scope="module")
def clang_store(tmp_path_factory):
    return build(tmp_path_factory.mktemp("clang") / "store", compiler="clang++")


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-gdwarf-4"), ("g++", "-gdwarf-4 -flto"), ("clang++", "-gsplit-dwarf"),
    ("clang++", "-fdebug-info-for-profiling -fdebug-compilation-dir=.")])
def test_columns_declarations_and_variables(links, tmp_path, compiler, flags):
    binary = build(tmp_path / "shapes", *flags.split(), compiler=compiler, sources=SHAPES)
    variables = build(tmp_path / "store", *flags.split(), compiler=compiler)
    data = "".join(f"DATA {variables} {int(row.split()[0], 16) + 1}\n"
                   for row in run("nm", variables).stdout.splitlines()
                   if "calls" in row or "grand_total" in row)
    code = "".join(f"CODE '{binary}' {line}" for line in every_byte(binary).splitlines(True))
    ours, theirs = both(links, "llvm-symbolizer", "--verbose", "--no-demangle", cwd=tmp_path,
                        input=code)
    assert_same(ours, theirs)
    assert "Column: 1" in ours
    # LLVM finds no declaration in split or link-time DWARF. A unit's lines are asked for both
    # before and after its variables.
    first, *found, again, _ = symtool("llvm-symbolizer", "-s", cwd=tmp_path, input=(
        f"{variables} main\n{data}{variables} main\n")).stdout.split("\n\n")
    assert first == again and "store.cpp" in first
    expected = {("calls", "4", "store.cpp:7"), ("grand_total", "32", "store.cpp:6")}
    assert {tuple(answer.split()[i] for i in (0, 2, 3)) for answer in found} == (
        {min(expected)} if "flto" in flags else expected)


@pytest.mark.parametrize("style", ["LLVM", "JSON", "JSON -p"])
def test_requests_on_the_command_line(links, clang_store, style):
    total = next(row.split()[0] for row in run("nm", clang_store).stdout.splitlines()
                 if "grand_total" in row)
    requests = [f"DATA {clang_store} 0x{total}", f'CODE "{clang_store}" main', "FRAME /bin/sh 1",
                "/absent 0x10", "DATA /absent 0x10", f"FILE:{clang_store} 1"]
    ours, theirs = both(links, "llvm-symbolizer", *f"--output-style={style}".split(), *requests)
    assert_same(ours, theirs)
    assert "grand_total" in ours


def test_a_path_with_blanks_needs_no_quotes(store, tmp_path):
    shutil.copy(store, tmp_path / "my store")
    start = next(start for start, _, name in functions_of(store) if name == "main")
    answer = symtool("llvm-symbolizer", input=f"CODE {tmp_path}/my store {start:#x}\n").stdout
    assert "main\n" in answer


def test_a_32_bit_file_and_a_file_of_options(links, tmp_path):
    (tmp_path / "a.c").write_text("int next(int x)\n{\n    return x + 1;\n}\n")
    library = build(tmp_path / "a.so", "--target=i386-linux-gnu", "-shared", "-nostdlib",
                    "-fuse-ld=lld", compiler="clang", sources=["a.c"])
    (tmp_path / "options").write_text(f"-af\n-e '{library}'\n")
    ours, theirs = both(links, "addr2line", f"@{tmp_path}/options", "next", "ffffffffffffffff")
    assert_same(ours, theirs)
    assert "0xffffffff\n" in ours


def test_a_kernel_module(links, tmp_path):
    """decode_stacktrace.sh gives an offset in .text, and faddr2line one in any section."""
    (tmp_path / "m.c").write_text(
        "int state;\nstatic inline int twice(int x) { return x * 2 + state++; }\n"
        '__attribute__((section(".init.text"))) int setup(int a) { return twice(a) + 1; }\n'
        "int work(int a)\n{\n    return twice(a) * a;\n}\n")
    module = build(tmp_path / "m.ko", "-c", compiler="gcc", sources=["m.c"])
    for section, caller in ([], "work"), (["-j", ".init.text"], "setup"):
        ours, theirs = both(links, "addr2line", "-fi", *section, "-e", module, *"0 3 9 c".split())
        assert_same(ours, theirs)
        assert "twice\n" in ours and caller in ours


def test_go_without_dwarf_has_lines(tmp_path):
    (tmp_path / "main.go").write_text("package main\n\nfunc main() {\n\tprintln()\n}\n")
    run(program("go"), "build", "-ldflags=-w", "-o", "app", "main.go", cwd=tmp_path)
    assert symtool("addr2line", "-fse", tmp_path / "app", "main.main").stdout == \
        "main.main\nmain.go:3\n"


@pytest.mark.parametrize("command, request_, lines", [
    ("addr2line -f", ",", 2), ("addr2line -f", "main", 2), ("llvm-symbolizer", "12x", 3),
    ("llvm-symbolizer --output-style=JSON", "main", 1)])
def test_each_answer_comes_before_the_next_request(links, store, command, request_, lines):
    name, *flags = command.split()
    with Background([links / name, *flags, "-e", store], stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as tool:
        for _ in range(2):
            tool.stdin.write(request_.encode() + b"\n")
            assert all(tool.stdout.readline() for _ in range(lines))
        assert tool.communicate()[0] == b"" and tool.returncode == 0


def test_a_name_cannot_add_lines_to_an_answer(store, tmp_path):
    (tmp_path / "odd").write_bytes(store.read_bytes().replace(b"store.cpp", b"s\n\n\x1bre.cp"))
    for command in ["addr2line"], ["llvm-symbolizer", "--functions=none", "--output-style=GNU"]:
        answer = symtool(*command, "-se", tmp_path / "odd", "main").stdout
        assert answer.startswith(r"s\x0a\x0a\x1bre.cp:") and answer.count("\n") == 1


@pytest.mark.parametrize("arguments, words", [
    ("addr2line -e /absent 1", "No such file"), ("llvm-symbolizer -e /etc/passwd 1", "not an ELF"),
    ("addr2line -e /bin/sh -j .absent 1", "no section .absent")])
def test_bad_files(arguments, words):
    done = symtool(*arguments.split(), check=False)
    assert (done.returncode, done.stdout) == (1, "") and words in done.stderr


ASK_GDB = """python
for word in open("addresses"):
    address = int(word, 16)
    block = gdb.block_for_pc(address)
    while block and not block.function:
        block = block.superblock
    source = gdb.find_pc_line(address).symtab
    print("AT", source.filename if source else "?", block.function.name if block else "?")
end
"""


def ask_gdb(binary, addresses, folder):
    """The innermost file and function of each address."""
    (folder / "addresses").write_text(address_lines(addresses))
    (folder / "ask.gdb").write_text(ASK_GDB)
    text = run(program("gdb"), "-q", "-nx", "-batch", "-x", "ask.gdb", binary, cwd=folder).stdout
    answers = re.findall(r"(?m)^AT (\S+) (.*)", text)
    assert len(answers) == len(addresses)
    return answers


def gnu_is_wrong(ours, gnu, llvm, gdb):
    """GNU 2.40 has two faults, both in the innermost frame. In DWARF 5 it may give a unit's own
    file for an included one. And for an inlined function without a linkage name, it may give the
    function that holds it. LLVM and gdb must both side with the stand-in."""
    if not ours or len(ours) != len(gnu) or ours[1:] != gnu[1:]:
        return False
    (name, place), (their_name, their_place) = ours[0], gnu[0]
    (file, _, line), (their_file, _, their_line) = (p.rpartition(":") for p in (place, their_place))
    judges = {os.path.basename(path) for path in (file, llvm[0]["FileName"], gdb[0])}
    return (line == their_line and (file == their_file or len(judges) == 1)
            and (name == their_name or name == llvm[0]["FunctionName"] and name in gdb[1]))


def compare_with_gnu(links, binary, addresses, llvm, folder):
    """The shares that are equal byte for byte, and in which GNU is proved wrong."""
    ours, gnu = map(gnu_answers, both(links, "addr2line", "-aif", "-e", binary,
                                      input=address_lines(addresses)))
    assert len(ours) == len(gnu) == len(llvm) == len(addresses)
    others = [row for row in zip(addresses, ours, gnu, llvm) if row[1] != row[2]]
    gdb = ask_gdb(binary, [row[0] for row in others], folder)
    wrong = sum(gnu_is_wrong(*row[1:], answer) for row, answer in zip(others, gdb))
    return 1 - len(others) / len(addresses), wrong / len(addresses)


def llvm_answers(links, binary, addresses):
    return [[json.loads(line)["Symbol"] for line in text.splitlines()] for text in both(
        links, "llvm-symbolizer", "--output-style=JSON", "--no-demangle", "-e", binary,
        input=address_lines(addresses))]


def agrees_with_llvm(ours, llvm):
    """LLVM leaves empty what only a debug file's symbols, or gcc's implicit constants, tell."""
    optional = "FunctionName", "StartAddress", "StartFileName"
    return len(ours) == len(llvm) and all(
        frame[key] == value or key in optional and not value
        for frame, theirs in zip(ours, llvm) for key, value in theirs.items())


@pytest.mark.parametrize("name", ["libc", pytest.param("python3.11", marks=pytest.mark.full)])
def test_agreement_on_what_distributions_ship(links, name, full, tmp_path):
    target = subject(name)
    addresses = target.addresses(100_000 if full else 10_000)
    ours, llvm = llvm_answers(links, target.binary, addresses)
    assert len(ours) == len(llvm) == len(addresses)
    with_llvm = sum(map(agrees_with_llvm, ours, llvm)) / len(addresses)
    same, wrong = compare_with_gnu(links, target.binary, addresses, llvm, tmp_path)
    print(f"{name}: {with_llvm:.3%} as LLVM, {same:.3%} as GNU, {wrong:.3%} wrong in GNU")
    assert sum(len(frames) > 1 for frames in ours) > len(addresses) / 10
    assert with_llvm >= 0.999 and same + wrong >= 0.999
