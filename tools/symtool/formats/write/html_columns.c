#include "formats/write/html_columns.h"

#include <libsym/kit/vector.h>

void column_add(struct column *column, int64_t value)
{
    uint64_t step = (uint64_t)value - (uint64_t)column->last;
    write_leb128(&column->packed, step >> 63 ? ~(step << 1) : step << 1);
    column->last = value;
    column->count++;
}

/* With no padding, which a browser does not need. */
static void write_base64(struct writer *out, const struct writer *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes->length && writer_flush_if_full(out); at += 3) {
        size_t count = SYM_MIN(bytes->length - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(uint8_t)bytes->bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i <= count; i++)
            write_char(out, digits[group >> (18 - 6 * i) & 0x3f]);
    }
}

/* Frees a writer for memory, and passes its error on. */
static void release(struct writer *out, struct writer *memory)
{
    out->error = out->error ? out->error : memory->error;
    writer_free(memory);
}

void page_write_table(struct writer *out, const char *name, struct column *columns)
{
    write_format(out, ",\n\"%s\":{", name);
    for (struct column *column = columns; column->name; column++) {
        struct writer whole = {0};
        write_leb128(&whole, column->count);
        write_bytes(&whole, column->packed.bytes, column->packed.length);
        write_format(out, "%s\"%s\":\"", column > columns ? "," : "", column->name);
        write_base64(out, &whole);
        write_char(out, '"');
        release(out, &whole);
        release(out, &column->packed);
    }
    write_char(out, '}');
}

static void write_text(struct writer *out, const char *text, enum escape style)
{
    struct writer shown = {0};
    write_escaped(&shown, text ? text : "", style);
    write_char(out, '"');
    for (size_t i = 0; i < shown.length; i++) {
        if (strchr("<\"\\\t", shown.bytes[i]))
            write_format(out, "\\u%04x", shown.bytes[i]);
        else
            write_char(out, shown.bytes[i]);
    }
    write_char(out, '"');
    release(out, &shown);
}

void page_write_text(struct writer *out, const char *text)
{
    write_text(out, text, ESCAPE_TERMINAL);
}

void page_write_code(struct writer *out, const char *text)
{
    write_text(out, text, ESCAPE_TABBED);
}

void page_write_member(struct writer *out, const char *name, const char *text)
{
    write_format(out, "\"%s\":", name);
    page_write_text(out, text);
    write_char(out, ',');
}
