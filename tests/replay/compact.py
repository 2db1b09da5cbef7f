"""Makes a tape (tape.h) smaller, and quicker to play."""
import struct

ENTRY = struct.Struct("<HHIQQ")
MEMORY = 5
MAX_HOLE = 48


def compact(tape):
    """Joins the many small reads into spans, the longest first, since the replay searches them."""
    others, reads, at = b"", [], 0
    while at < len(tape):
        kind, name_length, _, key, length = ENTRY.unpack_from(tape, at)
        end = at + ENTRY.size + name_length + length
        if kind == MEMORY:
            reads.append((key, tape[end - length:end]))
        else:
            others += tape[at:end]
        at = end
    spans = []
    for address, data in sorted(reads):
        if not spans or address > spans[-1][0] + len(spans[-1][1]) + MAX_HOLE:
            spans.append((address, bytearray()))
        start, span = spans[-1]
        span.extend(bytes(max(0, address - start - len(span))))
        span[address - start:address - start + len(data)] = data
    spans.sort(key=lambda span: -len(span[1]))
    return others + b"".join(ENTRY.pack(MEMORY, 0, 0, start, len(span)) + span
                             for start, span in spans)
