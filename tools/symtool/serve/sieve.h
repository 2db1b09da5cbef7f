/* A span filter for many files. The chosen spans are collected first, so that samples
 * can then be judged one file at a time. All times are on one clock. */
#ifndef SYMTOOL_SERVE_SIEVE_H
#define SYMTOOL_SERVE_SIEVE_H

#include "spans/filter.h"

/* Set the filter's names and traces, and zero the rest. */
struct sieve {
    struct span_filter filter;
    struct tables chosen;
    struct tables local; /* the origins of the file in hand, by its numbers, and then scopes */
};

/* These two are false when memory ran out. */
bool sieve_collect(struct sieve *sieve, const struct origin *scope, const struct span *span);
/* Readies it for a file that holds nothing outside `period`. */
bool sieve_focus(struct sieve *sieve, const struct tables *file, struct period period);

void sieve_free(struct sieve *sieve);

#endif
