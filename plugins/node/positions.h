/* V8's source position tables, which lead from an offset in bytecode or machine code to a character
 * of a script. */
#ifndef NODE_POSITIONS_H
#define NODE_POSITIONS_H

#include "heap.h"

/* Either is -1 for none. */
struct position {
    int32_t character;
    int32_t inlining; /* the inlined call whose function that character is in */
};

struct position_row {
    int32_t offset;
    struct position position;
};

struct positions {
    SYM_VECTOR(struct position_row) rows; /* by offset */
    uint64_t digest;                      /* of the encoded table; 0 if there is none */
};

struct position position_unpack(uint64_t packed);

void positions_add(struct heap *heap, struct positions *positions, int64_t offset,
                   struct position position);

/* These fill an empty table, which the caller frees even if the reading fails. V8 may not have made
 * a table, which is no failure. */
void positions_read(struct heap *heap, uint64_t table, struct positions *positions);
/* `data` is a function's bytecode, or what stands in its place and leads to it. */
void positions_read_bytecode(struct heap *heap, uint64_t data, struct positions *positions);
/* For Sparkplug's Code. The digest is that of its bytecode's table. */
void positions_read_baseline(struct heap *heap, uint64_t code, struct positions *positions);

/* The position of the last row at or before the offset. */
struct position positions_find(const struct positions *positions, int64_t offset);

#endif
