#include "lines.h"

#include <libsym/kit/cursor.h>

struct decoder {
    struct sym_cursor cursor;
    struct line_row *rows;
    size_t count;
    uint32_t offset, line;
    uint32_t last_line; /* of the latest row */
};

/* The next `length` bytes of bytecode are on `line`. */
static void cover(struct decoder *decoder, uint32_t length, uint32_t line)
{
    if (!length)
        return;
    if (line > INT32_MAX)
        line = 0;
    if (!decoder->count || line != decoder->last_line) {
        if (decoder->rows)
            decoder->rows[decoder->count] = (struct line_row){decoder->offset, line};
        decoder->count++;
        decoder->last_line = line;
    }
    decoder->offset += length;
}

/* Up to 3.9: pairs of a length and the change of line that follows it. */
static void decode_lnotab(struct decoder *decoder)
{
    while (sym_cursor_left(&decoder->cursor) >= 2) {
        cover(decoder, sym_cursor_u8(&decoder->cursor), decoder->line);
        decoder->line += (uint32_t)(int8_t)sym_cursor_u8(&decoder->cursor);
    }
    cover(decoder, 1, decoder->line);
}

/* 3.10: pairs of a length and the change of line that precedes it, where -128 means no line. */
static void decode_ranges(struct decoder *decoder)
{
    while (sym_cursor_left(&decoder->cursor) >= 2) {
        uint8_t length = sym_cursor_u8(&decoder->cursor);
        int8_t change = (int8_t)sym_cursor_u8(&decoder->cursor);
        if (change != INT8_MIN)
            decoder->line += (uint32_t)change;
        cover(decoder, length, change == INT8_MIN ? 0 : decoder->line);
    }
}

/* Six bits to a byte, lowest first, with the sign in the number's lowest bit. */
static uint32_t signed_varint(struct sym_cursor *cursor)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += 6) {
        uint8_t byte = sym_cursor_u8(cursor);
        value |= (uint32_t)(byte & 63) << shift;
        if (!(byte & 64))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: only an entry's first byte has its top bit set. It holds a form, and a length in
 * instructions. The bytes that follow the change of line are columns. */
static void decode_locations(struct decoder *decoder)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LINE = 15 };
    while (sym_cursor_left(&decoder->cursor)) {
        uint8_t head = sym_cursor_u8(&decoder->cursor);
        if (!(head & 128))
            continue;
        uint32_t form = head >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG)
            decoder->line += signed_varint(&decoder->cursor);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            decoder->line += form - SAME_LINE;
        cover(decoder, ((head & 7U) + 1) * 2, form == NO_LINE ? 0 : decoder->line);
    }
}

size_t lines_decode(enum line_format format, const uint8_t *table, size_t length,
                    uint32_t first_line, struct line_row *rows)
{
    struct decoder decoder = {
        .cursor = sym_cursor_of(table, length), .rows = rows, .line = first_line};
    if (format == LINES_LNOTAB)
        decode_lnotab(&decoder);
    else if (format == LINES_RANGES)
        decode_ranges(&decoder);
    else
        decode_locations(&decoder);
    return decoder.count;
}

uint32_t lines_find(const struct line_row *rows, size_t count, uint32_t offset)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (rows[middle].offset <= offset)
            low = middle + 1;
        else
            count = middle;
    }
    return low ? rows[low - 1].line : 0;
}
