#include "cli/writer.h"

#include "cli/stall.h"

#include <errno.h>
#include <libsym/kit/vector.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define FULL (64 << 10)
#define INVALID UINT32_MAX

bool writer_grow(struct writer *writer, size_t extra)
{
    writer->bytes = sym_vector_grow(writer->bytes, &writer->capacity, writer->length, extra, 1);
    if (extra <= writer->capacity - writer->length)
        return true;
    writer->error = writer->error ? writer->error : ENOMEM;
    return false;
}

void writer_free(struct writer *writer)
{
    free(writer->bytes);
    writer->bytes = NULL;
    writer->length = writer->capacity = 0;
}

static int write_all(int fd, const char *bytes, size_t count)
{
    struct stall_timer timer;
    stall_timer_start(&timer, fd);
    int error = 0;
    for (size_t done = 0; done < count && !error;) {
        ssize_t length = write(fd, bytes + done, count - done);
        if (length > 0)
            done += (size_t)length;
        else if (length < 0 && errno == EAGAIN) /* an inherited descriptor may be non-blocking */
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (length == 0 || errno != EINTR)
            error = length ? errno : EIO;
        if (!error && done < count && stall_has_lasted(&timer, length > 0))
            error = WRITER_STALLED;
    }
    stall_timer_stop(&timer);
    return error;
}

bool writer_flush(struct writer *writer)
{
    if (writer->length && !writer->error)
        writer->error = write_all(writer->fd, writer->bytes, writer->length);
    if (!writer->error)
        writer->written += writer->length;
    writer->length = 0;
    return !writer->error;
}

bool writer_flush_if_full(struct writer *writer)
{
    return writer->length < FULL ? !writer->error : writer_flush(writer);
}

static inline void write_digits(struct writer *writer, uint64_t value, unsigned base)
{
    char digits[20], *first = digits + sizeof digits;
    do
        *--first = "0123456789abcdef"[value % base];
    while (value /= base);
    write_bytes(writer, first, (size_t)(digits + sizeof digits - first));
}

void write_decimal(struct writer *writer, uint64_t value)
{
    write_digits(writer, value, 10);
}

void write_hex(struct writer *writer, uint64_t value)
{
    write_string(writer, "0x");
    write_digits(writer, value, 16);
}

void write_format(struct writer *writer, const char *format, ...)
{
    for (size_t wanted = 128;;) {
        if (wanted > writer->capacity - writer->length && !writer_grow(writer, wanted))
            return;
        size_t room = writer->capacity - writer->length;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(writer->bytes + writer->length, room, format, arguments);
        va_end(arguments);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            writer->length += (size_t)length;
            return;
        }
        wanted = (size_t)length + 1;
    }
}

/* Steps over one character. A sequence that is cut short counts as a single invalid one. */
static uint32_t next_code_point(const char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    uint32_t point = (uint8_t) * (*text)++;
    if (point < 0x80)
        return point;
    if (point < 0xc2 || point > 0xf4)
        return INVALID;
    unsigned more = point < 0xe0 ? 1 : point < 0xf0 ? 2 : 3;
    point &= 0x3fU >> more;
    for (unsigned i = 0; i < more; i++) {
        if ((**text & 0xc0) != 0x80)
            return INVALID;
        point = point << 6 | (*(*text)++ & 0x3f);
    }
    bool surrogate = point >= 0xd800 && point < 0xe000;
    return point < smallest[more] || point > 0x10ffff || surrogate ? INVALID : point;
}

/* Also the line separators, the marks that reorder text, and the two that XML forbids. */
static bool is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069) ||
           point == 0xfffe || point == 0xffff;
}

static const char *const replacements[][256] = {
    [ESCAPE_TABBED] = {['\t'] = "\t"},
    [ESCAPE_FOLDED] = {[';'] = ":"},
    [ESCAPE_XML] =
        {['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;", ['\''] = "&#39;"},
    [ESCAPE_JSON] = {['"'] = "\\\"", ['\\'] = "\\\\"},
};

static const char *write_character(struct writer *writer, const char *text, enum escape style)
{
    const char *start = text, *replacement = replacements[style][(uint8_t)*text];
    uint32_t point = next_code_point(&text);
    if (replacement)
        write_string(writer, replacement);
    else if (point == INVALID)
        write_string(writer, "\ufffd");
    else if (!is_control(point))
        write_bytes(writer, start, (size_t)(text - start));
    else if (style == ESCAPE_JSON || point > 0xff)
        write_format(writer, "\\u%04x", point);
    else
        write_format(writer, "\\x%02x", point);
    return text;
}

void write_escaped(struct writer *writer, const char *text, enum escape style)
{
    while (*text) {
        const char *plain = text;
        while ((uint8_t)(*text - 0x20) < 0x5f && !replacements[style][(uint8_t)*text])
            text++;
        write_bytes(writer, plain, (size_t)(text - plain));
        if (*text)
            text = write_character(writer, text, style);
    }
}

/* How many cells of a fixed-width font the character takes once it is escaped. */
static size_t next_width(const char **text)
{
    uint32_t point = next_code_point(text);
    if (is_control(point))
        return point > 0xff ? 6 : 4;
    return point >= 0x2e80 && point != INVALID ? 2 : 1;
}

void write_clipped(struct writer *writer, const char *text, size_t limit, enum escape style)
{
    const char *cut = text, *end = text;
    size_t width = 0;
    while (*end && (width += next_width(&end)) <= limit)
        if (width < limit)
            cut = end;
    if (width <= limit)
        cut = end;
    while (text < cut)
        text = write_character(writer, text, style);
    if (width > limit && limit)
        write_string(writer, "\u2026");
}
