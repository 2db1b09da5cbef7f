/* From a position in an instruction sequence, in words, to a line. */
#ifndef RUBY_LINES_H
#define RUBY_LINES_H

#include "runtime.h"

struct lines {
    uint32_t count;
    const uint32_t *numbers;
    const uint8_t *ranks; /* NULL if there is one number at most */
};

/* Copies the tables of the body whose bytes are given. False when memory ran out. */
bool lines_read(struct runtime *runtime, struct sym_reader *reader, const void *body,
                struct lines *lines);

/* The position must be inside the sequence. 0 if it has no line. */
uint32_t lines_find(const struct lines *lines, uint32_t position);

#endif
