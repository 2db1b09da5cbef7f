/* How a view adds samples up, so that it never mixes unlike ones without saying so. */
#ifndef SYMTOOL_OUTPUTS_WEIGHING_H
#define SYMTOOL_OUTPUTS_WEIGHING_H

#include "profile/tables.h"

#define CATEGORY_SIZE 160

struct weighing {
    bool by_state; /* some sample has a state */
    bool by_event; /* there are several events */
    bool by_time;  /* a sample of waiting may stand for any time, so weight_ns counts, not count */
    uint64_t sum;  /* of every total's value */
};

struct weighing weighing_of(const struct tables *tables);

static inline uint64_t weighing_value(const struct weighing *weighing, const struct entry *entry)
{
    return weighing->by_time ? entry->weight_ns : entry->count;
}

static inline bool origin_is_on_cpu(const struct origin *origin)
{
    return !origin->labels[LABEL_STATE] || !strcmp(origin->labels[LABEL_STATE], "running");
}

/* What a view must show above the origin's stacks, such as "[sleep]" or "[page-faults]", or NULL if
 * all samples are alike. Not yet escaped. */
const char *weighing_category(const struct weighing *weighing, const struct origin *origin,
                              char buffer[static CATEGORY_SIZE]);

/* "12 samples" or "1.250 s". */
const char *weighing_describe(const struct weighing *weighing, uint64_t value,
                              char buffer[static 32]);

#endif
