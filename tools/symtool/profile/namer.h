/* Turns locations into a stack in the tables, resolving each distinct location once. */
#ifndef SYMTOOL_PROFILE_NAMER_H
#define SYMTOOL_PROFILE_NAMER_H

#include "profile/tables.h"

/* A location, and its run in `frames`. Where it has one frame, `first` is that frame itself. */
struct named_location {
    struct sym_location location;
    uint32_t first, count;
};

/* Set `context` and `tables`, and zero the rest. */
struct namer {
    sym_context *context;
    struct tables *tables;
    sym_stack *resolved;
    uint64_t stalled_ns;          /* when it first kept a frame whose file had stalled, or 0 */
    struct named_location *slots; /* open addressing; a free one has no frames */
    size_t capacity, used;
    SYM_VECTOR(uint32_t) frames;  /* of the locations that have several */
    SYM_VECTOR(uint32_t) scratch; /* of the stack in hand */
};

/* These return the stack's number, or NO_ID when memory ran out. `leaves` come before the frames of
 * the locations. */
uint32_t namer_add_locations(struct namer *namer, struct frame_list leaves,
                             const struct sym_location *locations, size_t count);
uint32_t namer_add_frames(struct namer *namer, const struct sym_frame *frames, size_t count);

/* Frees all that it remembers. It may be used again. */
void namer_clear(struct namer *namer);

#endif
