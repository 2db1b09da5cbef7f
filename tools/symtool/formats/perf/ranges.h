/* Ranges of addresses, of which a later one replaces what it overlaps. All zeros is empty. */
#ifndef SYMTOOL_FORMATS_PERF_RANGES_H
#define SYMTOOL_FORMATS_PERF_RANGES_H

#include <libsym/kit/vector.h>

struct range {
    uint64_t start, end;
    uint64_t base; /* the owner's; it stays as it is when the range is cut */
    void *owner;
};

typedef SYM_VECTOR(struct range) range_list;

/* A range with no owner only removes. False when memory ran out. */
bool ranges_put(range_list *ranges, struct range range);
const struct range *ranges_find(const range_list *ranges, uint64_t address);

#endif
