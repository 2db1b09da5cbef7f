/* The times that some spans cover, which differ from thread to thread. */
#ifndef SYMTOOL_SPANS_WINDOW_H
#define SYMTOOL_SPANS_WINDOW_H

#include "profile/tables.h"
#include "spans/periods.h"

/* Set `tables`, which then gain no origins, and zero the rest. */
struct window {
    const struct tables *tables;
    struct window_origin *origins;
    SYM_VECTOR(uint32_t) scopes; /* that have spans */
    SYM_VECTOR(uint32_t) shapes; /* of those, each once */
    struct sym_map by_hash;      /* a scope's hash, or the next free key -> its number + 1 */
    period_list any;             /* the times of them all */
    bool failed;                 /* memory ran out */
};

void window_add(struct window *window, const struct scoped_span *scoped);
/* Call this between adding and finding. */
void window_seal(struct window *window);
/* The origin's first stretch of covered time from `time_ns` on. It may stop short once it has
 * passed `limit_ns`. False if there is none. */
bool window_find(struct window *window, uint32_t origin, uint64_t time_ns, uint64_t limit_ns,
                 struct period *found);
/* The scopes that have spans and cover the origin. There must have been a span. */
const uint32_t *window_scopes(struct window *window, uint32_t origin, size_t *count);
void window_free(struct window *window);

#endif
