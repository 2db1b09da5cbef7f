/* The `span` and `trace` filters of a query. The chosen spans are collected first, so that samples
 * can then be judged one file at a time. All times are on one clock. */
#ifndef SYMTOOL_SERVE_SIEVE_H
#define SYMTOOL_SERVE_SIEVE_H

#include "serve/query.h"
#include "spans/window.h"

/* Set `query`, and zero the rest. */
struct sieve {
    const struct query *query;
    struct tables chosen;
    struct tables local; /* the origins of the file in hand, by its numbers, and then scopes */
    struct window window;
};

/* If not, it lets everything through, and need not collect or focus. */
bool sieve_is_used(const struct sieve *sieve);

/* These two are false when memory ran out. */
bool sieve_collect(struct sieve *sieve, const struct origin *scope, const struct span *span);
/* Readies it for a file that holds nothing outside `period`. */
bool sieve_focus(struct sieve *sieve, const struct tables *file, struct period period);

/* The next part of a sample that lies within the spans: a wait may have several. `*cursor` starts
 * as 0. False if there is no other. */
bool sieve_next_piece(struct sieve *sieve, uint32_t origin, const struct sample *sample,
                      uint64_t *cursor, struct sample *piece);
/* Whether it is chosen, or part of one that is. */
bool sieve_keeps_span(struct sieve *sieve, uint32_t scope, const struct span *span);

void sieve_free(struct sieve *sieve);

#endif
