/* The checked reader for untrusted little-endian bytes. A read past the end gives zero and sets
 * `failed`, which stays set: read a whole structure, then check once before using any of it. */
#ifndef LIBSYM_KIT_CURSOR_H
#define LIBSYM_KIT_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct sym_cursor {
    const uint8_t *bytes;
    size_t length, position;
    bool failed;
};

static inline struct sym_cursor sym_cursor_of(const void *bytes, size_t length)
{
    struct sym_cursor cursor = {(const uint8_t *)bytes, length, 0, false};
    return cursor;
}

static inline size_t sym_cursor_left(const struct sym_cursor *cursor)
{
    return cursor->failed ? 0 : cursor->length - cursor->position;
}

static inline bool sym_cursor_seek(struct sym_cursor *cursor, uint64_t position)
{
    if (position > cursor->length)
        cursor->failed = true;
    else
        cursor->position = position;
    return !cursor->failed;
}

/* The next `length` bytes, or NULL. */
static inline const uint8_t *sym_cursor_take(struct sym_cursor *cursor, uint64_t length)
{
    if (cursor->failed || !cursor->bytes || length > cursor->length - cursor->position) {
        cursor->failed = true;
        return NULL;
    }
    cursor->position += length;
    return cursor->bytes + cursor->position - length;
}

/* A cursor over part of another's bytes, wherever that one stands. */
static inline struct sym_cursor sym_cursor_slice(const struct sym_cursor *cursor, uint64_t offset,
                                                 uint64_t length)
{
    struct sym_cursor slice = {NULL, 0, 0, true};
    if (!cursor->failed && cursor->bytes && offset <= cursor->length &&
        length <= cursor->length - offset)
        slice = sym_cursor_of(cursor->bytes + offset, length);
    return slice;
}

/* An unsigned number of up to 8 bytes. */
static inline uint64_t sym_cursor_uint(struct sym_cursor *cursor, size_t width)
{
    uint64_t value = 0;
    const uint8_t *bytes = sym_cursor_take(cursor, width <= 8 ? width : UINT64_MAX);
    if (bytes && width <= 8)
        memcpy(&value, bytes, width);
    return value;
}

static inline uint8_t sym_cursor_u8(struct sym_cursor *cursor)
{
    return (uint8_t)sym_cursor_uint(cursor, 1);
}

static inline uint16_t sym_cursor_u16(struct sym_cursor *cursor)
{
    return (uint16_t)sym_cursor_uint(cursor, 2);
}

static inline uint32_t sym_cursor_u32(struct sym_cursor *cursor)
{
    return (uint32_t)sym_cursor_uint(cursor, 4);
}

static inline uint64_t sym_cursor_u64(struct sym_cursor *cursor)
{
    return sym_cursor_uint(cursor, 8);
}

static inline uint64_t sym_cursor_leb(struct sym_cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 70; shift += 7) {
        uint8_t byte = sym_cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift < 57)
            value |= UINT64_MAX << (shift + 7);
        return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}

static inline uint64_t sym_cursor_uleb(struct sym_cursor *cursor)
{
    return sym_cursor_leb(cursor, false);
}

static inline int64_t sym_cursor_sleb(struct sym_cursor *cursor)
{
    return (int64_t)sym_cursor_leb(cursor, true);
}

/* A string that ends within the bytes, or NULL. */
static inline const char *sym_cursor_string(struct sym_cursor *cursor)
{
    size_t left = sym_cursor_left(cursor);
    const uint8_t *start = left ? cursor->bytes + cursor->position : NULL;
    const uint8_t *end = start ? (const uint8_t *)memchr(start, 0, left) : NULL;
    size_t length = end ? (size_t)(end - start) : left;
    return (const char *)sym_cursor_take(cursor, (uint64_t)length + 1);
}

#endif
