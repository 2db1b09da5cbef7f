"""Each limit of docs/limits.md from both sides, under caps on memory and CPU time."""
import ctypes
import gzip
import json
import lzma
import resource
import struct

import pytest

import harness

MIB = 1 << 20
HEADER = {"format": "libsym-raw", "version": 1, "arch": "x86_64"}
DEEPEST, DEEPEST_PRINTED = 65536, 262144


def capped(*arguments, megabytes=256, seconds=10, status=0, **options):
    """Past a cap, symtool is killed or runs out of memory, and either fails the test."""
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds,) * 2)

    done = harness.symtool(*arguments, check=False, preexec_fn=cap, **options)
    assert done.returncode == status and "out of memory" not in done.stderr, done.stderr
    return done


def stacks(*arguments, **options):
    return harness.parse_stacks(capped(*arguments, "-f", "json", **options).stdout)


def raw_dump(*events):
    return "".join(json.dumps(event) + "\n" for event in (HEADER, *events))


def bomb(path, head, unit, megabytes, tail=b""):
    """Members of a gzip file simply follow each other."""
    path.write_bytes(gzip.compress(head) + gzip.compress(unit * (MIB // len(unit))) * megabytes +
                     gzip.compress(tail))
    return path


def library(folder, source, *flags, suffix="c"):
    (folder / f"a.{suffix}").write_text(source)
    harness.run("gcc", "-shared", "-nostdlib", "-Wl,-Ttext=0x10000", *flags,
                folder / f"a.{suffix}", "-o", folder / "a.so")
    return folder / "a.so"


def frames_at(path, **options):
    stack, = stacks("resolve", "-e", path, input="0x10000\n", **options)
    return stack["frames"]


# ---- Stacks ----

@pytest.mark.parametrize("depth, gaps", [(DEEPEST, ["incomplete-chain"]),
                                         (DEEPEST + 1, ["too-deep"])])
def test_a_call_chain(depth, gaps):
    stack, = stacks("report", "-", input=raw_dump(
        {"type": "sample", "pid": 1, "chain": [0x1000] * depth}))
    assert (len(harness.functions(stack)), harness.gaps(stack)) == (DEEPEST, gaps)


def test_an_unwound_stack(tmp_path):
    program = tmp_path / "deep"
    harness.run("gcc", "-xc", "-", "-o", program, input="""
        #include <stdio.h>
        #include <unistd.h>
        void dive(int left) { if (left) dive(left - 1); puts("READY"); fflush(stdout); pause(); }
        int main(void) { dive(100000); }""")
    with harness.Target(program) as target:
        stack, = stacks("dump", "-p", target.pid)
    assert harness.gaps(stack) == ["too-deep"]
    assert DEEPEST - 50 < harness.functions(stack).count("dive") < DEEPEST


@pytest.mark.parametrize("depth, gaps", [(DEEPEST_PRINTED, []), (4_000_000, ["too-deep"])])
def test_a_printed_stack(depth, gaps):
    folded = capped("report", "-", "-f", "folded",
                    input="app" + ";f" * (depth - 1) + ";leaf 1\n").stdout
    assert folded == ";".join(["app", *(f"[gap: {gap}]" for gap in gaps),
                               *["f"] * (DEEPEST_PRINTED - 1), "leaf 1\n"])


@pytest.mark.parametrize("name", ["html", "svg", "table", "text", "speedscope", "pprof", "symrec"])
def test_every_format_takes_the_deepest_stack(tmp_path, name):
    capped("report", "-", "-f", name, "-o", tmp_path / "out",
           input="app" + ";f;g" * (DEEPEST_PRINTED // 2) + " 1\n")
    assert (tmp_path / "out").stat().st_size


def field(number, body):
    length, size = b"", len(body)
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + body


PPROF_HEAD = field(1, b"\x08\x01") + b"".join(field(6, text) for text in (b"", b"samples", b"f"))


def test_a_pprof_stack_that_multiplies(tmp_path):
    """A hundred thousand locations, each of as many inlined calls."""
    (tmp_path / "a.pb").write_bytes(
        PPROF_HEAD + field(2, field(1, b"\x01" * 100_000) + b"\x10\x01") +
        field(4, b"\x08\x01" + field(4, b"\x08\x01") * 100_000) + field(5, b"\x08\x01\x10\x02"))
    folded = capped("report", tmp_path / "a.pb", "-f", "folded").stdout
    assert "[gap: too-deep]" in folded and folded.count(";f") == DEEPEST_PRINTED


# ---- Lines ----

def test_the_deepest_stack_fits_on_a_line():
    frame = {"function": "com.example.shop.Inventory.reserve", "file": "Inventory.java", "line": 9,
             "raw": "x" * 100, "language": "java", "kind": "jit", "color": "#123456"}
    line = json.dumps({"frames": [frame] * DEEPEST})
    assert 14 * MIB < len(line) < 16 * MIB
    stack, = stacks("report", "-", input=line + "\n")
    assert len(stack["frames"]) == DEEPEST


def test_an_endless_line_is_skipped(tmp_path):
    path = bomb(tmp_path / "a.gz", b"app;first 1\napp;", b"x", 300, b" 1\napp;last 1\n")
    done = capped("report", path, "-f", "folded")
    assert done.stdout == "app;first 1\napp;last 1\n" and "from line 2" in done.stderr


def test_a_raw_dump_refuses_a_long_line(tmp_path):
    path = bomb(tmp_path / "a.gz", raw_dump().encode() + b'{"x": "', b"x", 2000, b'"}\n')
    assert "line 2" in (message := capped("report", path, status=1).stderr) and "16 MiB" in message


@pytest.mark.parametrize("unit", ["(", "#1 0x1 in ", "a(+0x1) [", "[1.0] ", " at a:1", "+0x1/0x2 ",
                                  "},", "111111 222222 333333 x "])
@pytest.mark.parametrize("length", [MIB - 16, 2 * MIB])
def test_a_long_line_of_a_log_passes_through(tmp_path, unit, length):
    line = unit * (length // len(unit))
    done = capped("resolve", input=f"{line}\n/absent(+0x1) [0x2]\n")
    assert done.stdout.startswith(line)


# ---- Names ----

def named_library(folder, name):
    return library(folder, f'.text\n.type {name}, %function\n{name}: nop\n.size {name}, 1\n',
                   suffix="s")


@pytest.mark.parametrize("length", [2047, 5 * MIB])
def test_a_symbols_name(tmp_path, length):
    frame, = frames_at(named_library(tmp_path, "f" * length))
    assert frame["function"] == "f" * 2047


def test_a_name_that_doubles_with_each_part(tmp_path):
    """Each template's arguments are the one before it, twice."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    name = "_Z1fI1aIiiE" + "".join(f"S0_IS{digit}_S{digit}_E" for digit in digits[1:]) + "Evv"
    frame, = frames_at(named_library(tmp_path, name))
    assert frame["function"].startswith("f<a<int, int>, a<a<int, int>, a<int, int> >")
    assert (len(frame["function"]), frame["raw"]) == (2047, name)


@pytest.mark.parametrize("length, demangled", [(1024, True), (1025, False), (MIB, False)])
def test_a_mangled_name(tmp_path, length, demangled):
    name = "_Z1f" + "i" * (length - 4)
    frame, = frames_at(named_library(tmp_path, name))
    assert frame["function"] == ("f" if demangled else name[:2047])


@pytest.mark.parametrize("length", [4000, 20 * MIB])
def test_a_perf_maps_name(tmp_path, length):
    (tmp_path / "map").write_text(f"1000 10 {'f' * length}\n2000 10 next\n")
    found = stacks("resolve", "--perf-map", tmp_path / "map", input="0x1000\n0x2000\n")
    (first,), (second,) = map(harness.functions, found)
    assert 4000 <= len(first) <= min(length, 4095) and second == "next"


# ---- Sizes ----

def test_a_perf_map_over_4_gib_is_not_read(tmp_path):
    with open(tmp_path / "map", "w") as file:
        file.write("1000 10 f\n")
        file.truncate(4096 * MIB + 1)
    done = capped("resolve", "--perf-map", tmp_path / "map", "-f", "json", input="0x1000\n")
    assert harness.functions(*harness.parse_stacks(done.stdout)) == [None]
    assert "4 GiB" in done.stderr


@pytest.mark.full
def test_a_jitdump_of_too_many_loads(tmp_path):
    load = struct.pack("<II6Q8s", 0, 64, 1, 1, 0x1000, 0x1000, 16, 1, b"f")
    (tmp_path / "dump").write_bytes(struct.pack("<6I16x", 0x4a695444, 1, 40, 62, 0, 1) +
                                    load * (2 * MIB + 1))
    done = capped("resolve", "--perf-map", tmp_path / "dump", "-f", "json", input="0x1000\n")
    assert harness.functions(*harness.parse_stacks(done.stdout)) == [None]
    assert "2,097,152 loads" in done.stderr


def test_a_pprof_profile_over_256_mib(tmp_path):
    path = bomb(tmp_path / "a.pb.gz", PPROF_HEAD, field(6, b"x" * 62), 4000)
    assert "256 MiB" in capped("report", path, megabytes=512, status=1).stderr


@pytest.mark.full
def test_a_pprof_profile_of_empty_messages(tmp_path):
    path = bomb(tmp_path / "a.pb.gz", PPROF_HEAD, field(2, b""), 200)
    assert "2 GiB" in capped("report", path, megabytes=2600, seconds=20, status=1).stderr


@pytest.mark.full
def test_a_tracers_object_over_256_mib(tmp_path):
    path = bomb(tmp_path / "a.gz", b'{"resourceSpans": [', b"0,", 4000)
    assert "256 MiB" in capped("report", "-", "--spans", path, input="app;f 1\n", megabytes=512,
                               status=1).stderr


def test_a_chunk_over_64_mib_is_damage(tmp_path):
    harness.symtool("report", "-", "-o", tmp_path / "a.symrec", input="app;f 1\n")
    whole = (tmp_path / "a.symrec").read_bytes()
    header = bytearray(whole[12:84])
    struct.pack_into("<I", header, 12, 2**32 - 1)
    (tmp_path / "b.symrec").write_bytes(whole[:12] + header + xxh3(header) + whole[92:] + whole)
    done = capped("report", tmp_path / "b.symrec", "-f", "folded")
    assert done.stdout == "app;f 1\n" and "is damaged" in done.stderr


def xxh3(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return struct.pack("<Q", function(bytes(data), ctypes.c_size_t(len(data))))


def section_header(image, name):
    """Where its offset and size are."""
    table, = struct.unpack_from("<Q", image, 40)
    count, names_index = struct.unpack_from("<HH", image, 60)
    names, = struct.unpack_from("<Q", image, table + 64 * names_index + 24)
    return next(at + 24 for at in range(table, table + 64 * count, 64) if image.startswith(
        name + b"\0", names + struct.unpack_from("<I", image, at)[0]))


@pytest.mark.parametrize("how", ["compressed", "sparse"])
def test_a_section_that_claims_too_much_costs_only_itself(tmp_path, how):
    path = library(tmp_path, "int f(int x) { return x; }" + "".join(
        f"int unused{i};" for i in range(50)), "-g", "-gz" if how == "compressed" else "-gz=none")
    assert frames_at(path)[0]["line"] == 1
    image = bytearray(path.read_bytes())
    header = section_header(image, b".debug_info")
    start, = struct.unpack_from("<Q", image, header)
    struct.pack_into("<Q", image, *((start + 8, 1 << 30) if how == "compressed" else
                                    (header + 8, 17 << 30)))
    with open(path, "wb") as file:
        file.write(image)
        file.truncate(18 << 30 if how == "sparse" else len(image))
    frame, = frames_at(path)
    assert (frame["function"], frame.get("line")) == ("f", None)


@pytest.mark.full
def test_embedded_symbols_over_256_mib(tmp_path):
    path = library(tmp_path, "static int f(int x) { return x; }")
    (tmp_path / "bomb").write_bytes(lzma.compress(bytes(300 * MIB), preset=0))
    harness.run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={tmp_path}/bomb", path)
    frame, = frames_at(path, megabytes=512)
    assert "function" not in frame and frame["reason"]


# ---- Counts and nesting ----

@pytest.mark.full
def test_mappings(tmp_path):
    path = library(tmp_path, "int f(int x) { return x; }")
    lines = [f"{at << 12:x}-{at + 1 << 12:x} r--p 0 0:0 0\n" for at in range(4096, 1_200_000)]
    first = f"10000-11000 r-xp {0x1000:x} 0:0 0 {path}\n"
    (tmp_path / "maps").write_text(first + "".join(lines))
    done = capped("resolve", "--maps", tmp_path / "maps", input="0x10000\n", megabytes=512)
    assert " f" in done.stdout and "1048576 mappings" in done.stderr


@pytest.mark.parametrize("depth", [255, 300])
def test_inlined_calls(tmp_path, depth):
    inline = "static inline __attribute__((always_inline)) void"
    path = library(tmp_path, f'{inline} f0(void) {{ __asm__ volatile("nop"); }}\n' + "".join(
        f"{inline} f{i}(void) {{ f{i - 1}(); }}\n" for i in range(1, depth)) +
        f"void top(void) {{ f{depth - 1}(); }}", "-g", "-O1", "-fcf-protection=none")
    assert [frame["function"] for frame in frames_at(path)] == \
        [*(f"f{i}" for i in range(depth - 255, depth)), "top"]


def test_nested_json():
    nested = "[" * 1_000_000 + "]" * 1_000_000
    message = capped("report", "-", status=1, input=raw_dump() + f'{{"x": {nested}}}\n').stderr
    assert "line 2" in message and "depth" in message
