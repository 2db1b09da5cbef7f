"""Names without DWARF: symbol tables, PLT slots, the vDSO and Go's own table."""
import re
import struct

import pytest

from harness import CACHE, Target, conda, need, program, run, stacks
from subjects import address_lines, functions_of, llvm_frames
from symbolizing import SOURCES, address_of, compile_to, every_byte, names_in, resolve, sample


def drop_section_headers(path):
    content = bytearray(path.read_bytes())
    struct.pack_into("<Q", content, 0x28, 0)
    struct.pack_into("<HH", content, 0x3c, 0, 0)
    path.write_bytes(content)


@pytest.mark.parametrize("form", ["stripped", "no-sections-gnu", "no-sections-sysv"])
def test_outside_every_exported_symbol_there_is_no_name(tmp_path, form):
    style = "sysv" if form.endswith("sysv") else "gnu"
    whole = sample(tmp_path / "whole", "-rdynamic", f"-Wl,--hash-style={style}")
    binary = tmp_path / "program"
    run("strip", "-o", binary, whole)
    if form != "stripped":
        drop_section_headers(binary)
    expected = {address: name for start, size, name in functions_of(whole, "-D")
                for address in range(start, start + size)}
    code = every_byte(whole)
    addresses = [*range(code[0], code[-1] + 1), 0, 1 << 40, (1 << 64) - 1]
    assert address_of(whole, "first_local") not in expected and "main" in expected.values()
    for address, [frame] in zip(addresses, resolve(binary, addresses)):
        assert frame.get("function") == expected.get(address), hex(address)
        assert frame.get("reason") == (None if address in expected else "no-symbol")


def test_sizeless_and_nested_symbols(tmp_path):
    whole = compile_to(tmp_path / "whole", "gcc", "-shared", "-nostdlib", SOURCES / "labels.s")
    run("strip", "-o", tmp_path / "stripped", whole)
    start = address_of(whole, "sized")

    def names(binary):
        return [frames[0].get("function") for frames in resolve(binary, range(start, start + 81))]

    sized = ["sized"] * 16 + [None] * 16
    assert names(whole) == sized + ["sizeless"] * 16 + [None] * 16 + \
        ["outer"] * 8 + ["inner"] * 4 + ["outer"] * 4 + [None]
    assert names(tmp_path / "stripped") == sized + ["sizeless"] + [None] * 31 + \
        ["outer"] * 16 + [None]


def test_language_by_mangling(tmp_path):
    binary = sample(tmp_path / "program", compiler="g++")
    [paint], [main] = resolve(binary, [address_of(binary, name)
                                       for name in ("_ZN8geometry6Canvas5paintEl", "main")])
    assert (paint["function"], paint["language"]) == ("geometry::Canvas::paint", "cpp")
    assert (main["function"], main["language"]) == ("main", "native")


@pytest.mark.parametrize("machine, flags", [
    *(("x86_64", flags) for flags in (
        "-fuse-ld=bfd", "-fuse-ld=bfd -Wl,-z,now", "-fuse-ld=bfd -no-pie",
        "-fuse-ld=bfd -fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld",
        "-fuse-ld=lld -Wl,-z,force-ibt", "-fuse-ld=mold", "-fuse-ld=mold -Wl,-z,now")),
    *(("aarch64", flags) for flags in (
        "-fuse-ld=bfd", "-fuse-ld=bfd -no-pie -Wl,-z,force-bti,-z,pac-plt", "-fuse-ld=lld",
        "-fuse-ld=lld -no-pie -Wl,-z,force-bti", "-fuse-ld=mold"))])
def test_plt_slots(tmp_path, machine, flags):
    """The object file's relocations say whom `main` calls, and the linked code says where."""
    for linker in ("lld", "mold"):
        (tmp_path / f"ld.{linker}").symlink_to(program(f"ld.{linker}"))
    compiler, objdump = f"{machine}-linux-gnu-gcc", program("llvm-objdump-19")
    code = compile_to(tmp_path / "first.o", compiler, "-c", "-O2", SOURCES / "first.c")
    binary = compile_to(tmp_path / "program", compiler, f"-B{tmp_path}", *flags.split(), code,
                        SOURCES / "second.c")
    callees = re.findall(r"R_\w+_(?:PLT32|CALL26|PC32)\s+([a-z_]+|\.text)\b",
                         run(objdump, "-r", "--disassemble-symbols=main", code).stdout)
    targets = re.findall(r"\t(?:callq|bl)\t0x(\w+)",
                         run(objdump, "--disassemble-symbols=main", binary).stdout)
    slots = {name: int(target, 16) for name, target in zip(callees, targets, strict=True)
             if name in ("strtol", "printf", "puts")}
    assert len(slots) == 3
    run(program("llvm-strip-19"), binary)
    for name, address in slots.items():
        assert names_in(resolve(binary, range(address, address + 16))) == {f"{name}@plt"}


def test_plt_slots_of_a_static_program_name_their_ifunc(tmp_path):
    binary = sample(tmp_path / "program", "-static")
    listing = run(program("llvm-objdump-19"), "--disassemble-symbols=_IO_puts,puts", binary).stdout
    first_call = re.search(r"\tcallq\t0x(\w+)", listing)[1]
    assert names_in(resolve(binary, [int(first_call, 16)])) == {"strlen@plt"}


def test_vdso(tmp_path):
    with Target("sh", "-c", "echo READY; read line") as target:
        with open(f"/proc/{target.pid}/maps") as maps:
            found = re.search(r"^(\w+)-(\w+) .*\[vdso\]", maps.read(), re.M)
        need(found, "needs a vDSO")
        start, end = int(found[1], 16), int(found[2], 16)
        with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
            memory.seek(start)
            (tmp_path / "vdso").write_bytes(memory.read(end - start))
        offset = next(function.start for function in functions_of(tmp_path / "vdso", "-D")
                      if "clock_gettime" in function.name)
        [stack] = stacks("resolve", "-p", target.pid, input=address_lines([start + offset]))
    assert stack["frames"][-1]["module"] == "[vdso]"
    assert stack["frames"][-1]["function"].endswith("clock_gettime")


@pytest.mark.parametrize("release, flags, machine", [
    (None, "", "x86_64"), (None, "-buildmode=pie", "x86_64"),
    *(pytest.param(*case, marks=pytest.mark.full) for case in [
        (None, "-buildmode=pie -ldflags=-linkmode=external", "x86_64"),
        (None, "", "aarch64"), ("1.17", "-ldflags=-compressdwarf=false", "x86_64"),
        ("1.22", "", "x86_64"),
        ("1.26", "", "x86_64"), ("1.26", "-buildmode=pie", "x86_64")])])
def test_stripped_go_has_lines_and_inlined_calls(tmp_path, release, flags, machine):
    whole, binary = tmp_path / "whole", tmp_path / "program"
    go = conda(f"go-nocgo={release}") / "bin" / "go" if release else program("go")
    run(go, "build", *flags.split(), "-o", whole, SOURCES / "ledger.go",
        env={"GOCACHE": str(CACHE / "go"), "GOPROXY": "off", "GOTOOLCHAIN": "local", "CC": "gcc",
             "GOARCH": "amd64" if machine == "x86_64" else "arm64"})
    run(program(f"{machine}-linux-gnu-strip"), "-o", binary, whole)
    own = every_byte(whole, r"^main\.")
    addresses = own + every_byte(whole, r"^runtime\.(m|g|s)")[::41]
    answers = resolve(binary, addresses)
    assert names_in(answers[:len(own)]) - {None} == {"main.main", "main.(*ledger).fill",
                                                     "main.(*ledger).add", "main.mix"}
    # Symbols include the padding after a function, which the runtime's table doesn't.
    pairs = [(frames, theirs) for frames, theirs in zip(answers, llvm_frames(whole, addresses))
             if "function" in frames[0]]
    assert len(pairs) > 0.9 * len(addresses)
    assert {frame["language"] for frames, _ in pairs for frame in frames} == {"go"}
    different = [(frames, theirs) for frames, theirs in pairs
                 if [(frame["function"], frame.get("line")) for frame in frames] !=
                 [(frame.name.removesuffix(".abi0"), frame.line) for frame in theirs]]
    assert len(different) <= len(pairs) / 100, different[:3]
    assert "main.mix" in names_in(resolve(whole, own))
