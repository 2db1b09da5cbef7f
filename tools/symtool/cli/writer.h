/* Buffered output, and the one place where a target's text is made safe for it. */
#ifndef SYMTOOL_CLI_WRITER_H
#define SYMTOOL_CLI_WRITER_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The error of a write that was given up, as symtool was told to end and the reader took nothing.
 */
#define WRITER_STALLED ETIME

/* Bytes collect in memory, and reach `fd` only when the caller says, so that a file ends at a whole
 * record. All zeros is a writer for memory alone. After an error nothing more reaches the file. */
struct writer {
    char *bytes;
    size_t length, capacity;
    int fd;
    int error;        /* the first errno */
    uint64_t written; /* by the flushes that succeeded */
};

/* Every style gives valid UTF-8 with no line breaks or terminal escapes. */
enum escape {
    ESCAPE_TERMINAL,
    ESCAPE_TABBED, /* as for a terminal, but tabs stay */
    ESCAPE_FOLDED, /* `;` becomes `:` */
    ESCAPE_XML,    /* for text, and for attributes in quotes */
    ESCAPE_JSON,   /* the inside of a string, which decodes to the text itself */
};

bool writer_grow(struct writer *writer, size_t extra);
void writer_free(struct writer *writer);

/* These are false after any error. */
bool writer_flush(struct writer *writer);
bool writer_flush_if_full(struct writer *writer);

static inline void write_bytes(struct writer *writer, const void *bytes, size_t length)
{
    if (length && (length <= writer->capacity - writer->length || writer_grow(writer, length))) {
        memcpy(writer->bytes + writer->length, bytes, length);
        writer->length += length;
    }
}

static inline void write_string(struct writer *writer, const char *string)
{
    write_bytes(writer, string, strlen(string));
}

static inline void write_char(struct writer *writer, char c)
{
    write_bytes(writer, &c, 1);
}

static inline void write_leb128(struct writer *writer, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        write_char(writer, (char)(value | 0x80));
    write_char(writer, (char)value);
}

void write_decimal(struct writer *writer, uint64_t value);
void write_hex(struct writer *writer, uint64_t value); /* with 0x */
__attribute__((format(printf, 2, 3))) void write_format(struct writer *writer, const char *format,
                                                        ...);

void write_escaped(struct writer *writer, const char *text, enum escape style);
/* At most `limit` characters, of which the last is an ellipsis if the text was cut. */
void write_clipped(struct writer *writer, const char *text, size_t limit, enum escape style);

#endif
