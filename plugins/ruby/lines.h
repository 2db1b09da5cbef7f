/* From a position in an instruction sequence, in words, to a line. */
#ifndef RUBY_LINES_H
#define RUBY_LINES_H

#include "runtime.h"

#define DIRECT_POSITIONS 54U
#define DIRECT_PER_WORD 9U
#define BLOCK_POSITIONS 512U
#define BLOCK_SIZE 80U
#define WORDS_DIGESTED 16384U /* the tables of a longer sequence are too much for every sample */

struct lines {
    uint32_t count;
    uint32_t flags; /* for every frame */
    const uint32_t *numbers;
    const uint8_t *ranks; /* NULL if there is one number at most */
};

/* Reads the tables of the body whose bytes are given into the runtime's `tables`, and moves the
 * digest on. With `is_limited`, long tables are left out. The second function keeps the tables, and
 * reads those that were left out, whose lines are then approximate. False when memory ran out. */
bool lines_read(struct runtime *runtime, struct sym_reader *reader, const void *body,
                bool is_limited, uint64_t *digest);
bool lines_keep(struct runtime *runtime, const void *body, struct lines *lines);

/* The position must be inside the sequence. 0 if it has no line. */
uint32_t lines_find(const struct lines *lines, uint32_t position);

#endif
