"""The kernel plugin, on the running kernel and on a saved list with a generated image."""
import random
import shutil
from pathlib import Path

import pytest

from harness import (SYMTOOL, Target, functions, need, need_root, parse_stacks, run, symtool,
                     wait_until)
from recordings.recordings_support import PerfPipe

BASE, SLIDE, MODULE = 0xffffffff81000000, 0x1a000000, 0xffffffffc0a80000
IMAGE = """\
asm(".text; .globl _stext; _stext:");
static inline __attribute__((always_inline)) int inner(volatile int *p)
{
    return *p * 3;
}
int first(volatile int *p) { PADDING; return inner(p); }
int second(volatile int *p) { return *p + 2; }
int third(volatile int *p) { return *p + 3; }
asm(".text; .globl _etext; _etext:");
"""
OUTSIDE = """\
ffffffffc0401000 t ext4_read.isra.0\t[ext4]
ffffffffc0401200 T ext4_write\t[ext4]
ffffffffc0401400 d ext4_table\t[ext4]
ffffffffc0900010 t bpf_prog_6deef7357e7b4530_filter\t[bpf]
"""


def resolve(addresses, *options, under=()):
    text = "".join(f"{address:#x}\n" for address in addresses)
    done = run(*under, SYMTOOL, "resolve", "-f", "json", *options, input=text)
    return [stack["frames"] for stack in parse_stacks(done.stdout)]


@pytest.fixture(params=[[], ["setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin"]],
                ids=["asking the kernel", "reading kallsyms"])
def under(request):
    return request.param


def build_image(path, padding):
    run("gcc", "-x", "c", "-", "-O2", "-g", "-fno-toplevel-reorder", "-mcmodel=kernel", "-fno-pie",
        "-no-pie", "-nostdlib", "-static", f"-DPADDING={padding}", f"-Wl,-Ttext={BASE:#x},-e,first",
        "-o", path, input=IMAGE)
    return path


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    rows = [line.split() for line in run("nm", build_image(folder / "vmlinux", "")).stdout
            .splitlines()]
    symbols = {name: int(address, 16) + SLIDE for address, kind, name in rows if kind == "T"}
    (folder / "kallsyms").write_text(
        "".join(f"{address:x} T {name}\n" for name, address in symbols.items()) + OUTSIDE)
    return folder, symbols


def test_a_saved_list_names_modules_and_programs(saved):
    folder, symbols = saved
    frames = [found[0] for found in resolve(
        [symbols["first"], 0xffffffffc04011ff, 0xffffffffc0401200, 0xffffffffc0900020,
         symbols["_etext"], 0xffffffffc0401400, 0xffffffffc0a00000],
        "--kallsyms", folder / "kallsyms")]
    assert [(frame.get("function"), frame["module"]) for frame in frames[:4]] == [
        ("first", "[kernel]"), ("ext4_read", "[ext4]"), ("ext4_write", "[ext4]"),
        ("bpf_prog_6deef7357e7b4530_filter", "[bpf]")]
    assert frames[1]["raw"] == "ext4_read.isra.0"
    assert [frame.get("reason") for frame in frames[4:]] == ["no-kernel-symbols"] * 3
    assert {(f["language"], f["kind"], f["color"]) for f in frames} == {
        ("kernel", "kernel", "#f4a6c6")}


def test_a_return_address_names_the_call(saved):
    folder, symbols = saved
    frames, = resolve([symbols["third"]], "--kallsyms", folder / "kallsyms", "--return-addresses")
    assert frames[0]["function"] == "second"


def test_vmlinux_gives_lines_under_kaslr(saved):
    folder, symbols = saved
    frames, = resolve([symbols["first"]], "--kallsyms", folder / "kallsyms",
                      "--vmlinux", folder / "vmlinux")
    assert [(f["function"], f["line"], f["language"]) for f in frames] == [
        ("inner", 4, "kernel"), ("first", 6, "kernel")]


def test_the_vmlinux_of_another_build_is_refused(saved, tmp_path):
    folder, symbols = saved
    other = build_image(tmp_path / "vmlinux", 'asm(".fill 200, 1, 0x90")')
    done = symtool("resolve", "-f", "json", "--kallsyms", folder / "kallsyms", "--vmlinux", other,
                   input=f"{symbols['third']:#x}\n")
    frame, = parse_stacks(done.stdout)[0]["frames"]
    assert frame["function"] == "third" and "line" not in frame
    assert "not the kernel that kallsyms describes" in done.stderr


def build_module(path, padding):
    path.parent.mkdir(exist_ok=True)
    source = IMAGE.replace("_stext", "_begin").replace("_etext", "_end")
    run("gcc", "-x", "c", "-", "-c", "-O2", "-g", "-fno-toplevel-reorder", f"-DPADDING={padding}",
        "-o", path, input=source)
    return {name: MODULE + int(address, 16) for address, _, name in
            map(str.split, run("nm", path).stdout.splitlines()) if name[0] != "_"}


@pytest.mark.parametrize("is_same_build", [True, False])
def test_a_module_near_vmlinux_gives_lines_to_a_recording(saved, tmp_path, is_same_build):
    folder, symbols = saved
    shutil.copy(folder / "vmlinux", tmp_path)
    loaded = build_module(tmp_path / "sound" / "snd-pcm.ko", "")
    if not is_same_build:
        build_module(tmp_path / "sound" / "snd-pcm.ko", 'asm(".fill 200, 1, 0x90")')
    (tmp_path / "kallsyms").write_text((folder / "kallsyms").read_text() + "".join(
        f"{address:x} t {name}\t[snd_pcm]\n"
        for name, address in (loaded | {"last": MODULE + 0x1800}).items()))
    pipe = PerfPipe()
    pipe.map(-1, symbols["_stext"], 0x1000, "[kernel.kallsyms]_stext", offset=symbols["_stext"])
    pipe.map(-1, MODULE, 0x2000, "/lib/modules/x/snd-pcm.ko.xz")
    pipe.sample(0, 10, kernel=[loaded["first"], loaded["third"] + 1, symbols["second"] + 1])
    done = symtool("report", "-f", "json", pipe.save(tmp_path), "--kallsyms", tmp_path / "kallsyms",
                   "--vmlinux", tmp_path / "vmlinux")
    stack, = parse_stacks(done.stdout)
    assert [(f["function"], f.get("line")) for f in stack["frames"]] == (
        [("inner", 4), ("first", 6), ("third", 8), ("second", 7)] if is_same_build else
        [("first", None), ("third", None), ("second", 7)])
    assert ("not the build of the module" in done.stderr) != is_same_build


def running_symbols():
    need_root()
    names = {}
    for line in Path("/proc/kallsyms").read_text().splitlines():
        address, kind, name, *module = line.split()
        if kind in "tTwW":
            names.setdefault(int(address, 16), []).append((name, module))
    need(len(names) > 1, "needs a readable /proc/kallsyms")
    return names


def test_the_running_kernel(under):
    names = running_symbols()
    functions_only = [address for address, found in names.items()
                      if not any(module or "text" in name for name, module in found)]
    picked = random.Random(1).sample(functions_only, 2000)
    for address, frames in zip(picked, resolve(picked, under=under), strict=True):
        assert frames[-1].get("raw", frames[-1]["function"]) in dict(names[address])


def test_a_loaded_ebpf_program(under):
    """The test's own recording keeps one loaded. Others may come and go meanwhile."""
    def programs():
        return {(address, found[0][0]) for address, found in running_symbols().items()
                if found[0][1] == ["[bpf]"] and found[0][0].startswith("bpf_prog_")}

    def all_named():
        before = sorted(programs())
        found = resolve([address for address, _ in before], under=under) if before else []
        named = {(address, frames[0].get("function"))
                 for (address, _), frames in zip(before, found, strict=True)}
        lasting = set(before) & programs()
        return lasting and lasting <= named

    with Target(SYMTOOL, "record", "--sampler", "bpf", "-o", "/dev/null", "-f", "json", "--", "cat",
                ready=None):
        wait_until(all_named, "the loaded programs to have kallsyms's names")


def test_restricted_kallsyms_gives_the_reason_and_the_remedy():
    need_root()
    done = run("setpriv", "--bounding-set=-syslog", SYMTOOL, "record", "-f", "json", "-F", 999,
               "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=5000")
    found = parse_stacks(done.stdout)
    frames = [frame for stack in found for frame in stack["frames"] if frame["kind"] == "kernel"]
    assert {(frame.get("function"), frame["reason"]) for frame in frames} == {
        (None, "kallsyms-restricted")}
    assert any("read" in str(functions(stack, "c")) for stack in found)
    assert "CAP_SYSLOG" in done.stderr
