"""Oopses of other machines, and kernel modules."""
import re

import pytest

from crashes import CALLERS, FAULT, Text, places
from harness import WORKLOADS, functions, program, run, symtool

MODULE = WORKLOADS / "text" / "module.c"
EXPECTED = [(name, number) for name in ("first", "helper", "second", "start", "stop")
            for number, line in enumerate(MODULE.read_text().splitlines(), 1)
            if f"line of {name} " in line]


def build_module(path, *compiler):
    """Returns a trace through each of its calls, by what llvm-objdump finds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    run(program(compiler[0]), *compiler[1:], "-O1", "-g", "-fno-pic", "-c", MODULE, "-o", path)
    sizes = {name: int(size, 16) for size, name in
             re.findall(r"\w+ (\w+) T (\w+)", run("nm", "-S", path).stdout)}
    code = run(program("llvm-objdump-19"), "-d", "--no-show-raw-insn", path).stdout
    returns = re.findall(r"(?s)(\w+) <(\w+)>:\n.*?\t(?:call\w?|bl)\t[^\n]*\n +(\w+):", code)
    return "Call Trace:\n" + "".join(
        f" {name}+{int(after, 16) - int(start, 16):#x}/{sizes[name]:#x} [snd_my_card]\n"
        for start, name, after in returns)


def lines_of(stack):
    return [(frame["function"], frame.get("line")) for frame in stack["frames"]]


@pytest.mark.parametrize("compiler", ["gcc", "gcc -gdwarf-4 -gz", "gcc -m32",
                                      "clang --target=aarch64-linux-gnu"])
def test_a_modules_frames_get_lines(compiler, tmp_path):
    module = tmp_path / "sound" / "snd-my_card.ko"
    text = Text(build_module(module, *compiler.split()))
    for options in ("--debug-dir", tmp_path), ("-e", module):
        [stack] = text.stacks(*options)
        assert lines_of(stack) == EXPECTED
        assert {frame["language"] for frame in stack["frames"]} == {"kernel"}


@pytest.mark.parametrize("packer", ["xz --check=crc32", "zstd -q --rm", "gzip"])
def test_a_compressed_module_is_read(packer, tmp_path):
    text = Text(build_module(tmp_path / "snd_my_card.ko", "gcc"))
    name, *flags = packer.split()
    run(program(name), *flags, tmp_path / "snd_my_card.ko")
    [stack] = text.stacks("--debug-dir", tmp_path)
    assert lines_of(stack) == EXPECTED and stack["frames"][0]["module"] == "[snd_my_card]"
    [packed] = tmp_path.iterdir()
    packed.write_bytes(packed.read_bytes()[:-20])
    [stack] = text.stacks("--debug-dir", tmp_path)
    assert not any("line" in frame for frame in stack["frames"])


def test_modules_are_found_where_vmlinux_is(app, tmp_path):
    for image, folder in ("tree/vmlinux", "tree/sound"), ("boot/vmlinux-6.1", "lib/modules/6.1/a"):
        text = Text(build_module(tmp_path / folder / "snd_my_card.ko", "gcc"))
        (tmp_path / image).parent.mkdir(exist_ok=True)
        (tmp_path / image).write_bytes(app.path.read_bytes())
        assert lines_of(*text.stacks("--vmlinux", tmp_path / image)) == EXPECTED


def test_a_module_of_another_build_gives_no_line(tmp_path):
    text = build_module(tmp_path / "snd_my_card.ko", "gcc")
    other = re.sub(r"(first\+\w+)/\w+", r"\1/0x999", text)
    [stack] = Text(other).stacks("--debug-dir", tmp_path)
    assert lines_of(stack) == [("first", None), *EXPECTED[1:]]
    assert all("guessed" in frame["flags"] for frame in stack["frames"][1:])
    [stack] = Text(text.replace("card]", f"card {'ab' * 20}]")).stacks("--debug-dir", tmp_path)
    assert not any("line" in frame for frame in stack["frames"])


def test_an_address_in_a_module_counts_from_its_text(tmp_path):
    build_module(tmp_path / "a.ko", "gcc")
    size = int(re.search(r"\.text +(\d+)", run("size", "-A", tmp_path / "a.ko").stdout)[1])
    addresses = "".join(f"{address:#x}\n" for address in range(size))
    theirs = run(program("addr2line"), "-i", "-j", ".text", "-e", tmp_path / "a.ko",
                 input=addresses)
    ours = symtool("resolve", "-e", tmp_path / "a.ko", input=addresses)
    assert re.findall(r"\.c:(\d+)", ours.stdout) == re.findall(r"\.c:(\d+)", theirs.stdout) != []


OOPSES = {
    "arm": "PC is at {pc}\nLR is at {a}\npc : [<c01f3218>]    lr : [<c01f32a0>]    psr: 60000013\n"
           "Backtrace:\n[<c01f3200>] (fail) from [<c01f32a0>] ({a})\n"
           " r4:00000000 r3:c0ffee00\n[<c01f3264>] (caller) from [<c0242000>] ({b})",
    "newer arm": "PC is at {pc}\nLR is at {a}\n fail from {a}\n caller from {b}",
    "powerpc": "NIP [c000000000ac0ce8] {pc}\nLR [c000000000159748] {a}\nCall Trace:\n"
               "[c000003fdc18bd40] [c000000000150aec] {a}\n"
               "[c000003fdc18bda0] [c00000000010c124] {b}\n"
               "Instruction dump:\nebe1fff8 7d908120 4e800020 3860ffea",
    "mips": "epc   : 8026a400 {pc}\nra    : 8026a3e4 {a}\n"
            "Stack : 00000000 8026a3e4 80130620 00000000\n"
            "Call Trace:\n[<8026a400>] {pc}\n[<8026a3e4>] {a}\n[<80130620>] {b}",
    "risc-v": "epc : {pc}\n ra : {a}\n"
              "epc : ffffffff80003c8e ra : ffffffff80003c7a sp : ff20000000013d60\n"
              "[<ffffffff80003c8e>] {pc}\n[<ffffffff80003c7a>] {a}\n[<ffffffff800040aa>] {b}",
    "old x86": "RIP: 0010:[<ffffffff810c6b21>]  [<ffffffff810c6b21>] {pc}\nStack:\n"
               " 0000032404ca6b57 202020ab00000000 ffffffff810c6b21 0000000002404220\nCall Trace:\n"
               " [<ffffffffc0115f94>] {a}\n [<ffffffffc011e468>] {b}",
}


@pytest.mark.parametrize("machine", OOPSES)
def test_an_oops_is_one_whole_stack(machine, app):
    text = OOPSES[machine].format(pc=app.kernel(app.fault, 0), a=app.kernel(app.returns[0]),
                                  b=app.kernel(app.returns[1]))
    [stack] = Text(text).stacks("--vmlinux", app.path)
    assert places(stack) == FAULT + CALLERS and len(stack["frames"]) == 4


def test_arms_first_callee_is_a_frame():
    [stack] = Text("[<c1>] (unwind) from [<c2>] (show+0x10/0x14)\n"
                   "[<c3>] (show) from [<c4>] (dump+0x8/0x20)\n").stacks()
    assert functions(stack) == ["unwind", "show", "dump"]


def test_an_address_without_a_symbol_keeps_its_place():
    for prefix in "", "Tue Jan 10 12:24:53 2023 kern.warn kernel: [92612.658988] ":
        lines = ["Call Trace:", " <IRQ>", " f+0x1/0x9", " 0xffffffffa06a4368",
                 " </IRQ>", " g+0x1/0x9"]
        [stack] = Text("".join(f"{prefix}{line}\n" for line in lines)).stacks()
        assert [(frame.get("function"), frame["kind"]) for frame in stack["frames"]] == [
            ("f", "kernel"), (None, "kernel"), ("g", "kernel")]


def test_lines_that_syzbot_added_stay():
    [stack] = Text("Call Trace:\n inl lib/a.c:88 [inline]\n f+0x1/0x9 lib/a.c:106\n"
                   " [<c1>] g+0x1/0x9 [<c2>] h+0x1/0x9\n").stacks()
    assert lines_of(stack) == [("inl", 88), ("f", 106), ("g", None), ("h", None)]
