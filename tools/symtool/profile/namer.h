/* Turns locations into a stack in the tables, resolving each distinct location once. */
#ifndef SYMTOOL_PROFILE_NAMER_H
#define SYMTOOL_PROFILE_NAMER_H

#include "profile/tables.h"

#define NAMER_RECENT_BITS 10

/* A location, and its run in `frames`. */
struct named_location {
    struct sym_location location;
    uint32_t first, count;
};

/* Set `context` and `tables`, and zero the rest. */
struct namer {
    sym_context *context;
    struct tables *tables;
    sym_stack *resolved;
    uint64_t stalled_ns; /* when it first kept a frame whose file had stalled, or 0 */
    struct intern_table locations;
    SYM_VECTOR(size_t) ends;                              /* of each location's run in `frames` */
    SYM_VECTOR(uint32_t) frames;                          /* of every location */
    SYM_VECTOR(uint32_t) scratch;                         /* of the stack in hand */
    struct named_location recent[1 << NAMER_RECENT_BITS]; /* far cheaper to ask than `locations` */
};

/* These return the stack's number, or NO_ID when memory ran out. `leaves` come before the frames of
 * the locations. */
uint32_t namer_add_locations(struct namer *namer, struct frame_list leaves,
                             const struct sym_location *locations, size_t count);
uint32_t namer_add_frames(struct namer *namer, const struct sym_frame *frames, size_t count);

/* Frees all that it remembers. It may be used again. */
void namer_clear(struct namer *namer);

#endif
