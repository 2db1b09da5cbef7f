/* --span and --trace: which spans they choose, and what lies within those. */
#ifndef SYMTOOL_SPANS_FILTER_H
#define SYMTOOL_SPANS_FILTER_H

#include "cli/options.h"
#include "spans/window.h"

/* An empty list stands for any. With two, the filter lets everything through. */
struct span_filter {
    const struct option_strings *names, *traces;
    struct window window; /* of the chosen spans, which the caller adds */
};

/* Each of `wanted` is a name, or a pattern such as 'GET *'. */
bool span_name_matches(const struct option_strings *wanted, const char *name);

bool span_filter_is_used(const struct span_filter *filter);
bool span_filter_takes_trace(const struct span_filter *filter, const struct span *span);
bool span_filter_chooses(const struct span_filter *filter, const struct span *span);

/* The next part of a sample that lies within the chosen spans: a wait has one for each stretch of
 * them. `*cursor` starts as 0. False if there is no other. */
bool span_filter_next_piece(struct span_filter *filter, uint32_t origin,
                            const struct sample *sample, uint64_t *cursor, struct sample *piece);
/* Whether it is chosen, or part of one that is. */
bool span_filter_keeps(struct span_filter *filter, uint32_t scope, const struct span *span);

#endif
