#include "formats/text/lines.h"

#include "cli/messages.h"

#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

#define CHUNK (32 << 10)
#define NEAR 1024 /* keeps the search linear in a text whose lines end in CR alone */

enum encoding { ENCODING_UNKNOWN, ENCODING_BYTES, ENCODING_UTF16_LE, ENCODING_UTF16_BE };

struct lines {
    struct source *source;
    enum encoding encoding;
    bool ended, inside_long_line;
    uint64_t number;
    size_t raw_length; /* bytes of `raw` that are not decoded yet */
    size_t start, end; /* of what `decoded` holds that has not been given out */
    size_t searched;   /* so many bytes from `start` hold no line's end */
    char *decoded, *text;
    size_t capacity; /* of each */
    uint8_t raw[CHUNK];
};

struct lines *lines_open(const char *path, struct source_idle idle)
{
    return lines_from(source_open(path, idle));
}

struct lines *lines_from(struct source *source)
{
    struct lines *lines = source ? malloc(sizeof *lines) : NULL;
    if (lines) {
        memset(lines, 0, offsetof(struct lines, raw));
        lines->source = source;
    } else if (source) {
        message_out_of_memory();
        source_close(source);
    }
    return lines;
}

void lines_close(struct lines *lines)
{
    if (!lines)
        return;
    source_close(lines->source);
    free(lines->decoded);
    free(lines->text);
    free(lines);
}

const char *lines_name(const struct lines *lines)
{
    return source_name(lines->source);
}

const struct source *lines_source(const struct lines *lines)
{
    return lines->source;
}

/* Without a byte-order mark, UTF-16 shows in the zero byte of its first character. */
static enum encoding detect_encoding(const uint8_t *bytes)
{
    if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
        return ENCODING_UTF16_LE;
    if ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]))
        return ENCODING_UTF16_BE;
    return ENCODING_BYTES;
}

/* Returns how many raw bytes it used. */
static size_t decode_utf16(struct lines *lines, struct sym_text *text)
{
    uint8_t *raw = lines->raw;
    bool big = lines->encoding == ENCODING_UTF16_BE;
    size_t units = lines->raw_length / 2;
    if (units && !lines->ended && raw[2 * units - 1 - big] >> 2 == 0x36)
        units--; /* the other half of a surrogate pair is still to come */
    for (size_t i = 0; big && i < units; i++) {
        uint8_t high = raw[2 * i];
        raw[2 * i] = raw[2 * i + 1];
        raw[2 * i + 1] = high;
    }
    sym_text_add_utf16(text, raw, units);
    return 2 * units;
}

/* For a chunk, which may grow by half as it is decoded. */
static bool make_room(struct lines *lines)
{
    if (lines->start)
        memmove(lines->decoded, lines->decoded + lines->start, lines->end - lines->start);
    lines->end -= lines->start;
    lines->start = 0;
    size_t needed = lines->end + 2 * CHUNK;
    if (needed <= lines->capacity)
        return true;
    size_t capacity = needed + needed / 2;
    char *decoded = realloc(lines->decoded, capacity);
    lines->decoded = decoded ? decoded : lines->decoded;
    free(lines->text);
    lines->text = decoded ? malloc(capacity) : NULL;
    lines->capacity = lines->text ? capacity : 0;
    if (!lines->text)
        message_out_of_memory();
    return lines->text;
}

static bool read_more(struct lines *lines)
{
    if (!make_room(lines))
        return false;
    ssize_t length =
        source_read(lines->source, lines->raw + lines->raw_length, CHUNK - lines->raw_length);
    if (length < 0)
        return false;
    lines->ended = !length;
    lines->raw_length += (size_t)length;
    if (lines->encoding == ENCODING_UNKNOWN) {
        if (lines->raw_length < 2 && !lines->ended)
            return true;
        if (lines->raw_length >= 4 && !memcmp(lines->raw, "\177ELF", 4)) {
            message_error("%s is an ELF file, not text; name a program with -e, and give its "
                          "addresses in a text file or on standard input",
                          lines_name(lines));
            return false;
        }
        lines->encoding = lines->raw_length < 2 ? ENCODING_BYTES : detect_encoding(lines->raw);
    }
    struct sym_text text = sym_text_in(lines->decoded + lines->end, lines->capacity - lines->end);
    size_t used = lines->raw_length;
    if (lines->encoding == ENCODING_BYTES)
        sym_text_add_bytes(&text, lines->raw, used);
    else
        used = decode_utf16(lines, &text);
    lines->end += text.length;
    lines->raw_length -= used;
    memmove(lines->raw, lines->raw + used, lines->raw_length);
    return true;
}

/* The length of the first line with its ending, or 0 if that has not come yet. */
static size_t whole_line(struct lines *lines)
{
    size_t length = lines->end - lines->start;
    if (!length)
        return 0;
    const char *bytes = lines->decoded + lines->start;
    const char *feed =
        memchr(bytes + lines->searched, '\n', SYM_MIN(length - lines->searched, NEAR));
    size_t i = lines->searched;
    if (feed) /* as in nearly every line; only a CR can come first */
        i = (size_t)((const char *)(memchr(bytes + i, '\r', (size_t)(feed - bytes) - i) ?: feed) -
                     bytes);
    for (; i < length; i++) {
        if (bytes[i] == '\n')
            return i + 1;
        if (bytes[i] == '\r' && i + 1 < length && bytes[i + 1] != '\n' && bytes[i + 1] != '\r')
            return i + 1;
    }
    lines->searched = length - 1; /* a last CR is judged by what follows it */
    return 0;
}

/* The length of what stands at `at` and shows nothing, or 0. */
static size_t invisible_length(const char *at, size_t left)
{
    static const char *const marks[] = {"\ufeff", "\u200b", "\u200e", "\u200f", "\u2060"};
    if (left > 2 && at[0] == '\033' && at[1] == '[') {
        size_t length = 2;
        while (length < left && at[length] >= 0x20 && at[length] < 0x40)
            length++;
        return SYM_MIN(length + 1, left);
    }
    if (left > 2 && !memcmp(at, "\033(B", 3)) /* half of terminfo's reset */
        return 3;
    for (size_t i = 0; left > 2 && i < SYM_COUNT(marks); i++)
        if (!memcmp(at, marks[i], 3))
            return 3;
    return *at == '\032'; /* the end of a DOS file */
}

void lines_clean(char *text, const char *bytes, size_t length)
{
    size_t kept = 0;
    for (uint64_t word; kept + sizeof word <= length; kept += sizeof word) {
        memcpy(&word, bytes + kept, sizeof word);
        if ((word | (word - 0x2020202020202020)) & 0x8080808080808080) /* not all plain ASCII */
            break;
        memcpy(text + kept, &word, sizeof word);
    }
    for (size_t i = kept, skip; i < length; i += skip ? skip : 1) {
        bool plain = (uint8_t)(bytes[i] - 0x20) < 0x5f;
        skip = plain ? 0 : invisible_length(bytes + i, length - i);
        if (!plain && i + 1 < length && !memcmp(bytes + i, "\u00a0", 2)) {
            text[kept++] = ' ';
            skip = 2;
        } else if (!bytes[i]) {
            kept = 0;
            break;
        } else if (!skip) {
            text[kept++] = bytes[i];
        }
    }
    while (kept && (text[kept - 1] == ' ' || (text[kept - 1] >= '\t' && text[kept - 1] <= '\r')))
        kept--;
    text[kept] = '\0';
}

int lines_next(struct lines *lines, struct line *line)
{
    size_t length;
    while (!(length = whole_line(lines)) && !lines->ended &&
           lines->end - lines->start < LINES_LONGEST)
        if (!read_more(lines))
            return -1;
    bool piece = !length && (!lines->ended || source_was_cut(lines->source));
    if (!length)
        length = lines->end - lines->start;
    if (!length)
        return 0;
    lines->number += !lines->inside_long_line;
    *line = (struct line){lines->decoded + lines->start, length, lines->text, lines->number};
    /* Most lines of a stack start with a tab, and the rest of them is cleaned faster without it. */
    size_t cleaned = piece || lines->inside_long_line ? 0 : length;
    bool has_tab = cleaned && *line->bytes == '\t';
    lines_clean(lines->text + has_tab, line->bytes + has_tab, cleaned - has_tab);
    if (has_tab)
        lines->text[0] = lines->text[1] ? '\t' : '\0';
    lines->inside_long_line = piece;
    lines->start += length;
    lines->searched = 0;
    return 1;
}
