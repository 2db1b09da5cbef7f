/* The lines of a text as people save it: in UTF-8 or UTF-16, with any line ending. */
#ifndef SYMTOOL_FORMATS_TEXT_LINES_H
#define SYMTOOL_FORMATS_TEXT_LINES_H

#include "formats/text/source.h"

#include <stdbool.h>
#include <stdint.h>

/* The deepest stack takes about this much as JSON. */
#define LINES_LONGEST (16U << 20)

/* Valid until the next line is read. */
struct line {
    const char *bytes; /* as they came, with the ending, though never as UTF-16 */
    size_t length;
    /* For parsing: without the ending, terminal escapes, invisible marks or trailing space. It is
     * empty if the line is binary, was cut short, or is too long and so given in pieces. */
    const char *text;
    uint64_t number; /* from 1 */
};

struct lines;

/* As source_open(). */
struct lines *lines_open(const char *path, struct source_idle idle);
/* Takes the source over, even if it fails. */
struct lines *lines_from(struct source *source);
void lines_close(struct lines *lines);
const char *lines_name(const struct lines *lines);
const struct source *lines_source(const struct lines *lines);

/* 1 for a line, 0 at the end, or -1 after saying what is wrong. */
int lines_next(struct lines *lines, struct line *line);

/* Makes a line's `text` of its bytes. It needs room for one more, and may be the same buffer. */
void lines_clean(char *text, const char *bytes, size_t length);

#endif
