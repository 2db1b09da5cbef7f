/* A set of times. */
#ifndef SYMTOOL_SPANS_PERIODS_H
#define SYMTOOL_SPANS_PERIODS_H

#include <libsym/kit/vector.h>

struct period {
    uint64_t begin_ns, end_ns; /* the end is not part of it */
};

/* In order, and apart from each other. */
typedef SYM_VECTOR(struct period) period_list;

/* The first that ends after that time, or NULL. */
static inline const struct period *periods_find(const period_list *periods, uint64_t time_ns)
{
    size_t begun = sym_count_up_to(periods->items, periods->count, sizeof *periods->items, time_ns);
    size_t index = begun - (begun && periods->items[begun - 1].end_ns > time_ns);
    return index < periods->count ? &periods->items[index] : NULL;
}

#endif
