/* A code object's table of lines, in any of its three formats. */
#ifndef PYTHON_LINES_H
#define PYTHON_LINES_H

#include "layout.h"

/* The bytecode from `offset` on, in bytes, is on `line`. Line 0 is the compiler's own code. */
struct line_row {
    uint32_t offset, line;
};

/* Returns how many rows the table has, and writes them unless `rows` is NULL. */
size_t lines_decode(enum line_format format, const uint8_t *table, size_t length,
                    uint32_t first_line, struct line_row *rows);

uint32_t lines_find(const struct line_row *rows, size_t count, uint32_t offset);

#endif
