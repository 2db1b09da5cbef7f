/* Building a string in the caller's buffer. What doesn't fit is cut off and sets `overflowed`. The
 * text always ends with a NUL. */
#ifndef LIBSYM_KIT_TEXT_H
#define LIBSYM_KIT_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct sym_text {
    char *chars;
    size_t length, capacity;
    bool overflowed;
};

static inline struct sym_text sym_text_in(char *buffer, size_t capacity)
{
    struct sym_text text = {buffer, 0, capacity, false};
    buffer[0] = '\0';
    return text;
}

static inline void sym_text_add_bytes(struct sym_text *text, const void *bytes, size_t length)
{
    size_t room = text->capacity - 1 - text->length;
    if (length > room) {
        length = room;
        text->overflowed = true;
    }
    if (length)
        memcpy(text->chars + text->length, bytes, length);
    text->length += length;
    text->chars[text->length] = '\0';
}

static inline void sym_text_add(struct sym_text *text, const char *string)
{
    sym_text_add_bytes(text, string, strlen(string));
}

static inline void sym_text_add_char(struct sym_text *text, char c)
{
    sym_text_add_bytes(text, &c, 1);
}

/* In lower case, as a build ID is written. */
static inline void sym_text_add_hex(struct sym_text *text, const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        sym_text_add_char(text, "0123456789abcdef"[bytes[i] >> 4]);
        sym_text_add_char(text, "0123456789abcdef"[bytes[i] & 15]);
    }
}

__attribute__((format(printf, 2, 3))) static inline void sym_text_printf(struct sym_text *text,
                                                                         const char *format, ...)
{
    size_t room = text->capacity - text->length;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text->chars + text->length, room, format, arguments);
    va_end(arguments);
    bool fits = length >= 0 && (size_t)length < room;
    text->overflowed |= !fits;
    if (length > 0)
        text->length += fits ? (size_t)length : room - 1;
    text->chars[text->length] = '\0';
}

/* Adds a code point as UTF-8. NUL, a surrogate or one out of range becomes U+FFFD. */
static inline void sym_text_add_code_point(struct sym_text *text, uint32_t point)
{
    if (!point || point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
        point = 0xfffd;
    size_t length = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    uint8_t bytes[4];
    for (size_t i = length - 1; i; i--, point >>= 6)
        bytes[i] = (uint8_t)(0x80 | (point & 0x3f));
    bytes[0] = (uint8_t)(length == 1 ? point : 0xff00U >> length | point);
    sym_text_add_bytes(text, bytes, length);
}

/* Adds `count` little-endian UTF-16 code units. */
static inline void sym_text_add_utf16(struct sym_text *text, const void *units, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint16_t pair[2] = {0, 0};
        memcpy(pair, (const char *)units + 2 * i, i + 1 < count ? 4 : 2);
        uint32_t point = pair[0];
        if (pair[0] >> 10 == 0x36 && pair[1] >> 10 == 0x37) {
            point = 0x10000 + ((point & 0x3ff) << 10 | (pair[1] & 0x3ffU));
            i++;
        }
        sym_text_add_code_point(text, point);
    }
}

static inline bool sym_starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

static inline bool sym_ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string), tail = strlen(suffix);
    return length >= tail && memcmp(string + length - tail, suffix, tail) == 0;
}

static inline const char *sym_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

#endif
