/* The samples of a time range that pass a query's filters, out of any number of files. */
#ifndef SYMTOOL_SERVE_EXCERPT_H
#define SYMTOOL_SERVE_EXCERPT_H

#include "serve/query.h"
#include "store/load.h"

struct excerpt {
    /* The caller sets these, and zeroes the rest. */
    const struct query *query;
    struct time_range range;
    enum frame_detail detail;
    bool keeps_timeline; /* and with it the measurements and the spans */
    bool may_be_empty;
    uint64_t most_samples; /* past about so many, they are thinned; 0 for no limit */
    /* Called after each file, and then the tables are emptied. False is a failure. May be NULL. */
    bool (*drain)(struct excerpt *excerpt);

    struct tables tables;
    uint32_t thinning;  /* one sample in so many was kept, at random, and weighs as many */
    struct losses lost; /* as in the tables, but never emptied */
    uint64_t damaged;   /* those of the lost samples that were stored, and can't be read */
};

/* Reads the working directory, as of the outcome's snapshot, which it sets if need be. No samples
 * is a failure too, unless it may be empty. */
bool excerpt_gather(struct excerpt *excerpt, struct outcome *outcome);
void excerpt_free(struct excerpt *excerpt);

#endif
