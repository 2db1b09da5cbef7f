/* The ranges of addresses that the runtime keeps code in. */
#ifndef DOTNET_RANGES_H
#define DOTNET_RANGES_H

#include "formats/ready_to_run.h"
#include "runtime.h"

enum { RANGE_COLLECTIBLE = 1, RANGE_CODE_HEAP = 2, RANGE_OF_STUBS = 4 };

struct range {
    uint64_t begin, end, flags;
    uint64_t heap, module;

    /* Of an image with precompiled code. */
    uint64_t entry_points;
    struct pager pager;
    struct ready_to_run tables;
};

/* SYM_ENOENT if none holds the address. A collectible range is read afresh each time, into
 * `scratch`; the others are kept. With SYM_EFORMAT only the range's flags are set, and they say
 * collectible if it was freed while it was read. */
int range_find(struct runtime *runtime, uint64_t address, struct range *scratch,
               const struct range **range);

/* The part of a code heap that has been given out so far. It never shrinks. */
bool range_read_used(const struct runtime *runtime, const struct range *heap, uint64_t *first,
                     uint64_t *end);

/* Calls `visit` for each collectible code heap, until it returns non-zero. */
int ranges_visit_collectible(const struct runtime *runtime,
                             int (*visit)(void *user, const struct range *), void *user);

void ranges_forget(struct runtime *runtime);

#endif
