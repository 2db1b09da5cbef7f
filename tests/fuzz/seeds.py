"""Makes each target's first inputs, and the folder that stands for a target's file system."""
from __future__ import annotations

import ctypes
import gzip
import random
import shutil
import struct
import subprocess
from pathlib import Path

import seed_formats as formats

HERE = Path(__file__).resolve().parent
SOURCES = HERE.parent / "workloads" / "symbols"
C_SOURCES = [SOURCES / "first.c", SOURCES / "second.c"]
PROGRAMS = ["library", "tracker", "symtool", "python", "jvm", "dotnet", "node", "kernel", "php",
            "lua", "ruby"]
COMPACT = ["-shared", "-fPIC", "-nostartfiles", "-Wl,-z,noseparate-code,-z,norelro",
           "-Wl,-z,max-page-size=4096", f"-Wl,--build-id=0x{formats.BUILD_ID.hex()}"]


def output(*command: str | Path, given: bytes = b"") -> bytes:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout


def targets(build: Path) -> dict[str, Path]:
    """Each target's name, and its program."""
    programs = [build / "tests" / "fuzz" / f"fuzz-{name}" for name in PROGRAMS]
    return {name: program for program in programs
            for name in output(program, "--list").decode().split()}


def read(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def libraries(scratch: Path) -> dict[str, bytes]:
    """The same small library as several toolchains would leave it."""
    made = scratch / "made.so"

    def build(compiler: str, *flags: str, sources: list[Path] = C_SOURCES) -> bytes:
        output(compiler, "-O2", *COMPACT, f"-ffile-prefix-map={SOURCES}=/src", *flags,
               *sources, "-o", made)
        return made.read_bytes()

    found = {
        "dwarf4": build("gcc", "-gdwarf-4", "-ffunction-sections", "-Wl,--hash-style=sysv"),
        "dwarf2": build("gcc", "-gdwarf-2", "-gz", "-fno-asynchronous-unwind-tables"),
        "odd-split": build("gcc", "-g", "-gsplit-dwarf", "-fcf-protection"),
        "clang": build("clang", "-gdwarf-5", "-ffunction-sections"),
        "arm64": build("aarch64-linux-gnu-gcc", "-g", "-mbranch-protection=standard"),
        "c++": build("g++", "-g", sources=[SOURCES / "shapes.cpp", SOURCES / "canvas.cpp"]),
        "dwarf5": build("gcc", "-gdwarf-5"),
    }
    output("objcopy", "--only-keep-debug", made, scratch / "made.debug")
    output("objcopy", "--strip-debug", scratch / "made.debug", scratch / "mini")
    (scratch / "mini.xz").write_bytes(output("xz", "-0c", "--check=none", scratch / "mini"))
    output("objcopy", "--strip-all", f"--add-gnu-debuglink={scratch}/made.debug",
           f"--add-section=.gnu_debugdata={scratch}/mini.xz", made)
    found["odd-stripped"] = stripped = made.read_bytes()
    found["odd-no-sections"] = stripped[:40] + bytes(8) + stripped[48:60] + bytes(4) + stripped[64:]
    return found


def unwindable(scratch: Path, found: dict[str, bytes]) -> dict[str, bytes]:
    """With .eh_frame, with .debug_frame, with .sframe, and with none."""
    made = {}
    for name, objcopy in ("dwarf5", "objcopy"), ("arm64", "aarch64-linux-gnu-objcopy"):
        path = scratch / "unwindable.so"
        path.write_bytes(found[name])
        made[name] = output(objcopy, "--strip-debug", path) + path.read_bytes()
        made[f"odd-{name}-bare"] = output(objcopy, "-R", ".eh_frame*", path) + path.read_bytes()
    output("gcc", *COMPACT, "-O2", "-Wa,--gsframe", C_SOURCES[0], "-o", path)
    made["odd-sframe"] = output("objcopy", "-R", ".eh_frame*", path) + path.read_bytes()
    output("gcc", *COMPACT, HERE / "unwind_rules.s", "-o", path)
    return made | {"debug-frame": found["dwarf2"], "expressions": path.read_bytes()}


def jit_object(scratch: Path) -> bytes:
    """A relocatable file whose sections have the addresses at which a JIT loaded them."""
    made = scratch / "jit.o"
    output("gcc", "-O2", "-g", "-c", C_SOURCES[0], "-o", made)
    output("objcopy", "--change-section-vma", f".text={formats.BASE:#x}", made)
    return made.read_bytes()


def dated(recording: bytes) -> bytes:
    """Gives a recording's first chunk the time of day that the seeds' spans have."""
    checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    checksum.restype = ctypes.c_uint64
    header = recording[12:68] + struct.pack("<Q", 1_700_000_000 * 10**9) + recording[76:84]
    return (recording[:12] + header + struct.pack("<Q", checksum(header, ctypes.c_size_t(72))) +
            recording[92:])


def generate(build: Path, root: Path) -> dict[str, dict[str, bytes]]:
    found = libraries(root)
    library = found["dwarf5"]
    (root / "lib").mkdir(exist_ok=True)
    (root / "tmp").mkdir(exist_ok=True)
    (root / "lib" / "sample.so").write_bytes(library)
    (root / "tmp" / "perf-7.map").write_text("20000 100 Lshop/Cart;::add\n")
    shutil.copy(HERE / "corpus" / "kallsyms" / "list", root / "kallsyms")
    code, = (formats.BASE + int(line.split()[0], 16) + 4
             for line in output("nm", root / "lib" / "sample.so").splitlines()
             if line.endswith(b" first_local"))
    output("gcc", *COMPACT, HERE / "go_table.s", "-o", root / "go.so")
    dump = formats.raw_dump(code, "x86_64")
    stacks = read(HERE / "corpus" / "printed-stacks" / "json")

    def converted(given: bytes, name: str, *options: str | Path) -> bytes:
        return subprocess.run([build / "tools/symtool/symtool", "report", "-", "-f", name,
                               "--no-cache", "--sysroot", root, *options], input=given,
                              capture_output=True, check=True).stdout

    def tapes(name: str) -> dict[str, bytes]:
        return {path.name: read(path) for path in (HERE.parent / "replay" / name).glob("*.tape*")}

    recordings = [converted(given, "symrec") for given in (dump, stacks)]
    with_date = dated(recordings[1])
    (root / "dated.symrec").write_bytes(with_date)
    with_spans = converted(with_date, "symrec", "--spans", HERE / "corpus" / "spans" / "otlp")
    profile = converted(stacks, "pprof")
    noise, captured = random.Random(1), formats.ebpf_record(code)
    return {
        "elf": found,
        "go": {"1.20": read(root / "go.so")},
        "unwind": unwindable(root, found),
        "jit-object": {"gcc": jit_object(root)},
        "cache": {"intact": b"\0", "odd-changed": struct.pack("<HBHB", 200, 1, 900, 255)},
        "jit": {"dump": formats.jitdump(1), "long-dump": formats.jitdump(260),
                "long-map": b"".join(b"%x 20 f\n" % (formats.BASE + i * 37 % 700)
                                     for i in range(300))},
        "handover": {"record": formats.ebpf_record(code),
                     "function": b"SYMO\1\2\2\0" + bytes(12) + b"f\0raw\0a.py\0m\0python\0"},
        "tracker-events": {f"mishaps-{mishaps}": bytes([mishaps]) + noise.randbytes(1200)
                           for mishaps in (0, 3, 31)},
        "tracker-records": {"chains": formats.perf_pipe(code, False, False),
                            "stacks": formats.perf_pipe(code, True, False),
                            "ebpf": formats.perf_pipe(code, False, False)
                            + struct.pack("<IHH", 68, 0, 8 + len(captured)) + captured},
        "text": {"raw-dump": dump},
        "raw-dump": {"x86-64": dump, "arm64": formats.raw_dump(code, "arm64"),
                     "compressed": gzip.compress(dump, 0, mtime=0)},
        "perf-data": {"chains": formats.perf_pipe(code, False, False),
                      "stacks": formats.perf_pipe(code, True, False),
                      "compressed": formats.perf_pipe(code, False, True),
                      "file": formats.perf_file(code, False),
                      "simpleperf": formats.perf_file(code, True)},
        "json-profiles": {"speedscope": converted(stacks, "speedscope")},
        "address-profiles": formats.address_profiles(code),
        "pprof": {"plain": gzip.decompress(profile), "compressed": profile,
                  "addresses": gzip.decompress(converted(dump, "pprof"))},
        "otlp": {"plain": converted(stacks, "otlp"), "addresses": converted(dump, "otlp")},
        "symrec": {"spans": with_spans, "joined": b"".join(recordings)},
        "core": {"x86-64": formats.core(code, False, library),
                 "arm64": formats.core(code, True, library),
                 "unlisted": formats.core(code, False, library, lists_files=False)},
        "dotnet-code": {"nibbles": formats.ready_to_run(9), "packed": formats.ready_to_run(16)},
        "python": tapes("python"), "jvm": tapes("jvm"), "dotnet": tapes("dotnet"),
        "php": tapes("php"), "node": tapes("node"), "lua": tapes("lua"), "ruby": tapes("ruby"),
    }


def prepare(build: Path, folder: Path) -> None:
    """Fills FOLDER/root, and FOLDER/seeds/NAME for each target."""
    (folder / "root").mkdir(parents=True, exist_ok=True)
    seeds = generate(build, folder / "root")
    for path in HERE.glob("corpus/*/*"):
        seeds.setdefault(path.parent.name, {})[path.name] = read(path)
    for target, files in seeds.items():
        (folder / "seeds" / target).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / "seeds" / target / name).write_bytes(content)
