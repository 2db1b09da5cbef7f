"""Small files in the binary formats that other programs write. `code` is an address in the sample
library, which is mapped at BASE."""
from __future__ import annotations

import json
import struct
from struct import pack

BASE, STACK, KERNEL_TEXT = 0x10000, 0x7f0000, 0xffffffff81000000
SAMPLE = "/lib/sample.so"
BUILD_ID = bytes(range(1, 9))


def padded(text: str) -> bytes:
    return text.encode() + bytes(8 - len(text) % 8)


def words(*values: int) -> bytes:
    return pack(f"<{len(values)}Q", *values)


def stack_bytes(code: int) -> bytes:
    return words(*[code + 8, STACK + 32] * 8)


def raw_dump(code: int, arch: str) -> bytes:
    events = [
        {"format": "libsym-raw", "version": 1, "arch": arch},
        {"type": "process", "pid": 7, "name": "app"},
        {"type": "thread", "pid": 7, "tid": 8, "name": "worker"},
        {"type": "mapping", "pid": 7, "start": hex(BASE), "end": BASE + 4096, "offset": 0,
         "path": SAMPLE, "build_id": BUILD_ID.hex(), "executable": True, "time_ns": 1},
        {"type": "sample", "pid": 7, "tid": 8, "chain": [code, hex(code + 9)], "count": 2,
         "kernel_chain": [hex(KERNEL_TEXT + 0x112)], "weight_ns": 9, "time_ns": 2, "event": "e"},
        {"type": "process", "pid": 9, "forked_from": 7},
        {"type": "sample", "pid": 9, "registers": {"pc": code, "sp": STACK, "rbp": STACK, "lr": 1},
         "windows": [{"address": STACK, "bytes": stack_bytes(code).hex()}], "state": "sleep",
         "thread_pointer": 1, "pac_mask": "0xff000000000000", "thread": "t", "time_ns": 3},
        {"type": "mapping", "pid": 7, "start": BASE, "end": BASE + 8, "removed": True},
        {"type": "lost", "count": 1},
        {"type": "exit", "pid": 9},
    ]
    return "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events).encode()


def perf_record(kind: int, misc: int, body: bytes) -> bytes:
    return pack("<IHH", kind, misc, len(body) + 8) + body


def perf_attributes(copies_stack: bool) -> bytes:
    """Samples have an address, IDs, a time, a period and a chain, and perhaps a stack's copy."""
    fields = 0x127 | copies_stack * 0x3000
    return pack("<IIQQQQQ32xQ40x", 1, 128, 0, 1000, fields, 0, 1 << 18, 0xff0fff * copies_stack)


def perf_records(code: int, copies_stack: bool) -> bytes:
    def event(kind: int, misc: int, body: bytes) -> bytes:
        return perf_record(kind, misc, body + pack("<iiQ", 7, 7, 1))

    def sample(pid: int, time: int) -> bytes:
        chain = [2**64 - 128, KERNEL_TEXT + 0x112, 0xffffffffc0100010]
        chain += [] if copies_stack else [2**64 - 512, code, code + 9, 0x20010]
        stack = stack_bytes(code)
        copy = words(2, *[STACK] * 8, code, *[0] * 11, len(stack)) + stack + words(len(stack))
        return perf_record(9, 1, pack("<QiiQ", chain[1], pid, pid, time) +
                           words(1000, len(chain), *chain) + copy * copies_stack)

    return b"".join([
        event(1, 1, pack("<iiQQQ", -1, 0, KERNEL_TEXT, 0x9000, KERNEL_TEXT) +
              padded("[kernel.kallsyms]_text")),
        event(1, 1, pack("<iiQQQ", -1, 0, 0xffffffffc0100000, 0x2000, 0) + padded("/snd-pcm.ko")),
        event(17, 0, pack("<QIHH", 0xffffffffc0108000, 64, 1, 0) + padded("bpf_prog_1_x")),
        event(3, 1 << 13, pack("<ii", 7, 7) + padded("app")),
        event(10, 2, pack("<iiQQQ24xII", 7, 7, BASE, 4096, 0, 5, 2) + padded(SAMPLE)),
        event(1, 2, pack("<iiQQQ", 7, 7, 0x20000, 4096, 0) + padded("//anon")),
        sample(7, 20), perf_record(68, 0, b""),
        event(7, 0, pack("<iiiiQ", 9, 7, 9, 7, 1)), sample(9, 10),
        event(2, 0, words(0, 3)), event(4, 0, pack("<iiiiQ", 9, 7, 9, 7, 30)),
    ])


def perf_string(text: str) -> bytes:
    return pack("<I", len(padded(text))) + padded(text)


def zstd_frame(data: bytes) -> bytes:
    """One raw block, so that a change of a byte is a change of a record."""
    return pack("<IBB", 0xfd2fb528, 0, 0x40) + pack("<I", len(data) << 3 | 1)[:3] + data


def perf_pipe(code: int, copies_stack: bool, compressed: bool) -> bytes:
    records = perf_records(code, copies_stack)
    return (b"PERFILE2" + words(16) + perf_record(64, 0, perf_attributes(copies_stack) + words(1)) +
            perf_record(80, 0, words(6) + perf_string("x86_64") + bytes(4)) +
            perf_record(78, 0, words(2, 1) + padded("mine")) +
            (perf_record(81, 0, zstd_frame(records)) if compressed else records))


def perf_file(code: int, by_simpleperf: bool) -> bytes:
    features = {
        2: perf_record(0, 2, pack("<i24s", -1, BUILD_ID) + padded(SAMPLE) + bytes(4)),
        3: perf_string("host"), 4: perf_string("6.1"), 6: perf_string("x86_64"),
        12: pack("<II", 1, 0) + pack("<I", 1) + perf_string("cpu-clock") + words(1),
    }
    if by_simpleperf:
        old = SAMPLE.encode() + pack("<xIQI", 2, 0, 1) + pack("<QI", code - BASE, 64) + b"f\0"
        new = b"\x0a\x06//anon\x10\x02\x18\x00\x22\x07\x08\x00\x10\x40\x1a\x01g\x32\x02\x08\x00"
        features |= {128: pack("<I", len(old) + 8) + old + words(0),
                     129: b"event_type_info\0cpu-clock,1,0\0", 132: pack("<I", len(new)) + new}
    records = perf_records(code, False)
    start = 104 + 8 + 144
    table, at = b"", start + len(records) + 16 * len(features)
    for body in features.values():
        table += words(at, len(body))
        at += len(body)
    return (b"PERFILE2" + words(104, 144, 112, 144, start, len(records), 0, 0) +
            sum(1 << bit for bit in features).to_bytes(32, "little") + words(1) +
            perf_attributes(False) + words(104, 8) + records + table + b"".join(features.values()))


def jitdump(moves: int) -> bytes:
    """A reader sorts only what is more than a few hundred records."""
    def record(kind: int, time: int, body: bytes) -> bytes:
        return pack("<IIQ", kind, len(body) + 16, time) + body

    lines = b"".join(pack("<QII", BASE + 24 * i, 10 + i, 0) + b"a.js\0" for i in range(3))
    return (pack("<6IQQ", 0x4a695444, 1, 40, 62, 0, 7, 0, 0) +
            record(2, 5, words(BASE, 3) + lines) +
            record(0, 5, words(7, BASE, BASE, 96, 1) + b"JS:*run a.js:1\0" + bytes(96)) +
            b"".join(record(1, 15 + i, words(7, 0, BASE, BASE + 256 + i, 96, 1))
                     for i in range(moves)))


def core(code: int, arm64: bool, library: bytes, lists_files: bool = True) -> bytes:
    """Without its list of files, a core is read through the dynamic linker's."""
    def note(kind: int, body: bytes) -> bytes:
        return pack("<III8s", 5, len(body), kind, b"CORE") + body + bytes(-len(body) % 4)

    registers = [STACK] * 32 + [code, 0] if arm64 else [STACK] * 16 + [code] + [STACK] * 10
    entry, headers_at = struct.unpack_from("<QQ", library, 24)
    stack = stack_bytes(code) + padded(SAMPLE)
    notes = (note(3, pack("<24xi12x16s80x", 7, b"app")) +
             note(1, pack("<12xH18xi76x", 11, 7) + words(*registers)) + note(0x401, words(STACK)) +
             note(6, words(9, BASE + entry, 3, BASE + headers_at, 31, STACK + 128, 33, STACK)) +
             note(0x46494c45, words(1, 4096, BASE, BASE + 4096, 0) + padded(SAMPLE)) * lists_files)
    parts = [(4, 0, 0, notes), (1, 6, STACK, stack), (1, 5, BASE, library[:512])]
    headers, at = b"", 64 + 56 * len(parts)
    for kind, flags, address, body in parts:
        headers += pack("<II6Q", kind, flags, at, address, 0, len(body), 4096, 4)
        at += len(body)
    return (pack("<4s3B9xHHIQQQI6H", b"\x7fELF", 2, 1, 1, 4, 183 if arm64 else 62, 1, 0, 64, 0, 0,
                 64, 56, len(parts), 0, 0, 0) + headers + b"".join(part[3] for part in parts))


def ebpf_record(code: int) -> bytes:
    tail = words(KERNEL_TEXT) + pack("<QII", STACK, 128, 0) + stack_bytes(code)
    return (pack("<5IHH", 1, 344 + len(tail), 7, 7, 0, 1, 1) + words(1, 0, 0x10000ffff) +
            words(*[STACK] * 32, code, 0, 0, 0, 0) + tail)


def ready_to_run(version: int) -> bytes:
    """64 bytes of code, the header, and the tables of a method with one handler."""
    code = bytes.fromhex("5541574883ec20eb004883c420415f5dc3").ljust(32, b"\x90") * 2
    unwind = bytes.fromhex("190703000732 03f00150").ljust(16, b"\0")
    clause = pack("<6I", 1, 0, 8, 32, 49, 40)
    bounds = bytes.fromhex("5929072134422209275b0c224c322003" if version < 16 else
                           "49294605824032c80e3ba8201d00")
    at = len(code) + 16 + 4 * 12
    tables = {102: pack("<6I", 0, 17, at, 32, 49, at),
              104: pack("<4I", 0, at + len(unwind), 2**32 - 1, at + len(unwind) + len(clause)),
              106: bytes(8), 105: bytes([2 << 2 << 1, 1, 0, 0]) + bounds}
    header = pack("<IHHII", 0x525452, version, 0, 0, len(tables))
    at += len(unwind) + len(clause)
    for kind, body in tables.items():
        header += pack("<III", kind, at, len(body))
        at += len(body)
    return code + header + unwind + clause + b"".join(tables.values())


def address_profiles(code: int) -> dict[str, bytes]:
    """jemalloc's heap profile, and gperftools' of the heap and the CPU."""
    maps = b"%x-%x r-xp 00000000 00:00 7 /lib/sample.so\n" % (BASE, BASE + 0x10000)
    chain, ending = b"@ %#x %#x\n" % (code, code + 8), b"\nMAPPED_LIBRARIES:\n" + maps
    return {
        "jemalloc": b"heap_v2/524288\n" + chain + b"  t*: 2: 64 [3: 96]\n" + ending,
        "heap": b"heap profile: 1: 8 [2: 16] @ heapprofile\n 1: 8 [2: 16] " + chain + ending,
        "cpu": struct.pack("<13Q", 0, 3, 0, 10000, 0, 4, 3, code, code, code + 8, 0, 1, 0) + maps,
    }
