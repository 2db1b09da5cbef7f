/* Finds what is missing from a call chain that another tool has named: its outer frames, or an
 * interpreter's. The library does the same for a chain of addresses. */
#ifndef SYMTOOL_FORMATS_READ_HOLES_H
#define SYMTOOL_FORMATS_READ_HOLES_H

#include <libsym/kit/vector.h>
#include <libsym/sym.h>

/* What a frame shows of its chain. */
enum chain_part {
    PART_OTHER = 1,
    PART_NAMELESS,
    PART_GAP,
    PART_KERNEL,
    PART_MANAGED,
    PART_ROOT,
    PART_INTERPRETS,
    PART_MAY_INTERPRET,
};

struct hole {
    size_t before; /* the index of the frame that is rootward of it */
    struct sym_frame gap;
};

/* All zeros is empty. */
struct holes {
    SYM_VECTOR(uint8_t) parts;     /* the caller's chain, leaf first, as enum chain_part */
    SYM_VECTOR(struct hole) found; /* in order */
};

enum chain_part holes_classify(sym_context *context, const struct sym_frame *frame);

/* Fills `found` from `parts`. False when memory ran out. */
bool holes_find(struct holes *holes);

void holes_free(struct holes *holes);

#endif
