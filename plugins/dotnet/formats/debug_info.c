#include "formats/debug_info.h"

#include "formats/pdb.h"

#include <libsym/kit/vector.h>

/* In place of the size of the bounds: a profiler rewrote the IL, and two sizes follow. */
#define HAS_TWO_BOUNDS UINT32_MAX

/* Stored IL offsets begin with three special ones. */
enum { STORED_EPILOGUE, STORED_PROLOGUE, STORED_NO_MAPPING, STORED_BIAS };

/* An entry for a call instruction lies inside its statement's, and adds nothing to it. */
#define NIBBLE_CALL 0x10
#define PACKED_CALL 1

struct bits {
    struct sym_cursor bytes;
    uint64_t pending;
    unsigned count;
};

/* Up to 32 bits, lowest first. */
static uint32_t read_bits(struct bits *bits, unsigned count)
{
    for (; bits->count < count; bits->count += 8)
        bits->pending |= (uint64_t)sym_cursor_u8(&bits->bytes) << bits->count;
    uint32_t value = (uint32_t)(bits->pending & ((UINT64_C(1) << count) - 1));
    bits->pending >>= count;
    bits->count -= count;
    return value;
}

/* Three bits to a nibble, highest first. The fourth says that more follow. */
static uint32_t read_number(struct bits *bits)
{
    uint32_t value = 0;
    for (unsigned i = 0; i < 11; i++) {
        uint32_t nibble = read_bits(bits, 4);
        value = value << 3 | (nibble & 7);
        if (nibble < 8)
            return value;
    }
    bits->bytes.failed = true;
    return 0;
}

bool debug_info_find_bounds(struct sym_cursor header, uint64_t *offset, uint32_t *size)
{
    struct bits bits = {header, 0, 0};
    uint32_t skipped = 0;
    *size = read_number(&bits);
    if (*size == HAS_TWO_BOUNDS) {
        /* The second are for the IL that the PDB describes. */
        skipped = read_number(&bits);
        *size = read_number(&bits);
    }
    read_number(&bits); /* the size of the variables' locations */
    *offset = bits.bytes.position + (uint64_t)skipped;
    return *size && !bits.bytes.failed;
}

uint32_t debug_info_rewritten_size(struct sym_cursor header)
{
    struct bits bits = {header, 0, 0};
    return read_number(&bits) == HAS_TWO_BOUNDS ? read_number(&bits) : 0;
}

bool debug_info_il_offset(struct sym_cursor bounds, enum bounds_format format,
                          uint32_t native_offset, uint32_t *il_offset)
{
    struct bits bits = {bounds, 0, 0};
    uint32_t count = read_number(&bits), native_bits = 0, il_bits = 0;
    *il_offset = IL_OFFSET_UNKNOWN;
    if (format == BOUNDS_PACKED) {
        native_bits = read_number(&bits) + 1;
        il_bits = read_number(&bits) + 1;
        bits.pending = bits.count = 0;
        if (native_bits > 32 || il_bits > 32)
            return false;
    }
    uint32_t found = STORED_NO_MAPPING, nearest = STORED_BIAS;
    for (uint64_t native = 0; count && !bits.bytes.failed; count--) {
        uint32_t stored;
        bool is_call;
        if (format == BOUNDS_PACKED) {
            is_call = read_bits(&bits, 2) & PACKED_CALL;
            native += read_bits(&bits, native_bits);
            stored = read_bits(&bits, il_bits);
        } else {
            native += read_number(&bits);
            stored = read_number(&bits);
            is_call = read_number(&bits) & NIBBLE_CALL;
        }
        if (native > native_offset)
            break;
        if (!is_call)
            found = stored;
        if (stored >= STORED_BIAS)
            nearest = stored;
    }
    if (bits.bytes.failed)
        return false;
    if (found == STORED_NO_MAPPING) {
        *il_offset = nearest - STORED_BIAS;
        return false;
    }
    *il_offset =
        found == STORED_EPILOGUE ? IL_OFFSET_LAST : SYM_MAX(found, STORED_BIAS) - STORED_BIAS;
    return true;
}
