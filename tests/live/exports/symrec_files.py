"""Reads and writes .symrec from its description in docs/formats.md, sharing no code with it."""
import ctypes
import struct
from typing import NamedTuple

START = b"\x89SYMREC\n" + struct.pack("<I", 1)
HEADER = struct.Struct("<4sIIIQQQQQQQ")
HEADER_SIZE = HEADER.size + 8
STRING, FRAME, STACK, ORIGIN, SAMPLE, USAGE, LOST = range(7)
SECOND = 10**9

xxhash, zstd = ctypes.CDLL("libxxhash.so.0"), ctypes.CDLL("libzstd.so.1")
xxhash.XXH3_64bits.restype = ctypes.c_uint64
size_t = ctypes.c_size_t


def checksum(data):
    return xxhash.XXH3_64bits(data, size_t(len(data)))


class Chunk(NamedTuple):
    start: int
    end: int
    samples: int
    first_ns: int
    last_ns: int
    epoch_ns: int
    content: bytes


def chunks(data):
    """The whole chunks of an undamaged file."""
    found, at = [], len(START)
    assert data.startswith(START) or not data
    while at + HEADER_SIZE <= len(data):
        marker, _, stored, size, _, _, samples, first, last, epoch, digest = HEADER.unpack_from(
            data, at)
        frame = data[at + HEADER_SIZE:at + HEADER_SIZE + stored]
        if len(frame) < stored:
            break
        assert marker == b"\xf5SRC" and digest == checksum(frame)
        content = ctypes.create_string_buffer(size)
        assert zstd.ZSTD_decompress(content, size_t(size), frame, size_t(stored)) == size
        found.append(Chunk(at, at + HEADER_SIZE + stored, samples, first, last, epoch, content.raw))
        at = found[-1].end
    return found


def take_number(data, at, signed=False):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value - (1 << shift if signed and data[at - 1] & 0x40 else 0), at


def usage(data):
    """(interval, CPU time, memory) of each usage record."""
    found = []
    for chunk in chunks(data):
        at = 0
        while at < len(chunk.content):
            kind, at = take_number(chunk.content, at)
            length, at = take_number(chunk.content, at)
            end, fields = at + length, []
            while kind == USAGE and at < end:
                value, at = take_number(chunk.content, at)
                fields.append(value)
            if fields:
                found.append(tuple(fields[2:]))
            at = end
    return found


def numbers(*values):
    """With a spare bit, so that each is also the signed form of itself."""
    out = bytearray()
    for value in values:
        while value >= 0x40:
            out.append(value & 0x7f | 0x80)
            value >>= 7
        out.append(value)
    return bytes(out)


def record(kind, body):
    return numbers(kind, len(body)) + body


def chunk(content, samples=0, epoch_ns=0):
    room = len(content) + 1024
    frame = ctypes.create_string_buffer(room)
    stored = zstd.ZSTD_compress(frame, size_t(room), content, size_t(len(content)), 1)
    header = HEADER.pack(b"\xf5SRC", 1, stored, len(content), checksum(content), 0, samples, 0, 0,
                         epoch_ns, checksum(frame.raw[:stored]))
    return header + struct.pack("<Q", checksum(header)) + frame.raw[:stored]


def one_stack(function, host=b"here", time_ns=SECOND, count=1):
    """The records of a sample of `function`, by a thread of that name, and its process's usage."""
    strings = [function, b"python", b"host", host, b"thread"]
    return b"".join([
        *(record(STRING, numbers(i + 1) + text + b"\0") for i, text in enumerate(strings)),
        record(FRAME, numbers(1, 1, 0, 1, 0, 0, 2, 0, 2, 0, 0xf2d24b, 7, 0)),
        record(STACK, numbers(1, 1, 1)),
        record(ORIGIN, numbers(1, 42, 43, 0, 0, 2, 3, 4, 5, 1)),
        record(SAMPLE, numbers(time_ns, 1, 1, count, count * 10**7)),
        record(USAGE, numbers(1000, 1, SECOND, SECOND // 2, 1 << 20)),
    ])
