/* What a profile holds: distinct strings, frames, stacks and origins, and a total for each pair of
 * origin and stack. Tables only grow, and own their text, so they outlast sym_context_trim(). Equal
 * strings in them are the same pointer. All zeros is empty. */
#ifndef SYMTOOL_PROFILE_TABLES_H
#define SYMTOOL_PROFILE_TABLES_H

#include "profile/coverage.h"
#include "profile/intern.h"
#include "profile/sample.h"

#include <libsym/sym.h>

/* One sample, or with no time, the total of several. */
struct entry {
    uint32_t origin, stack;
    uint64_t time_ns, count, weight_ns, weight;
};

struct measurement {
    struct usage usage;
    uint32_t origin; /* a PID, and the labels from LABEL_HOST to LABEL_PROCESS */
};

struct scoped_span {
    struct span span;
    uint32_t scope; /* an origin */
};

struct frame_list {
    const uint32_t *ids; /* leaf first */
    size_t count;
};

/* A line about a process, such as a runtime that it holds. */
struct note {
    const char *topic, *text;
    int32_t pid;
};

struct tables {
    struct intern_table strings, frames, stacks, origins;
    SYM_VECTOR(struct entry) totals;   /* in the order of their first samples */
    struct sym_map total_indexes;      /* origin and stack -> index + 1 */
    SYM_VECTOR(struct entry) timeline; /* every sample, if the sink wants that */
    /* About one a second for each process that has samples. A sink that wants no timeline sees only
     * those since its last flush. */
    SYM_VECTOR(struct measurement) measurements;
    /* In no order. A sink that wants no timeline sees only those since its last flush. */
    SYM_VECTOR(struct scoped_span) spans;
    SYM_VECTOR(struct note) notes;
    const char *preferred_event;   /* of several, the one that the input says to show; or NULL */
    uint32_t recent_origins[64];   /* by a hash of the thread's ID; each plus 1 */
    const char *recent_strings[6]; /* of the latest frames, by field */
    uint64_t samples;
    struct losses lost;
    uint64_t first_ns, last_ns; /* the earliest and latest sample; 0 if none has a time */
    uint64_t epoch_ns;          /* add it to a time for nanoseconds since 1970; 0 if unknown */
    struct coverage coverage;   /* known only once all samples are in */
    bool is_comparison;
    uint64_t before_ns; /* in a comparison, the length of the first profile's coverage */
};

/* These return NO_ID or false when memory ran out. */
uint32_t tables_add_frame(struct tables *tables, const struct sym_frame *frame);
uint32_t tables_add_stack(struct tables *tables, struct frame_list frames);
uint32_t tables_add_origin(struct tables *tables, const struct origin *origin);
/* Of the process that an origin belongs to. */
uint32_t tables_add_process(struct tables *tables, const struct origin *origin);
bool tables_add_to_total(struct tables *tables, const struct entry *entry);
bool tables_add_note(struct tables *tables, struct note note);
bool tables_add_span(struct tables *tables, const struct origin *scope, struct span span);

typedef bool origin_test(const void *user, const struct origin *origin);
/* Drops the totals and the timeline of the other origins. False when memory ran out. */
bool tables_keep(struct tables *tables, origin_test *wanted, const void *user);

/* Roughly the memory that they take. */
size_t tables_bytes(const struct tables *tables);
void tables_free(struct tables *tables);

static inline const struct sym_frame *tables_frame(const struct tables *tables, uint32_t id)
{
    return tables->frames.entries.items[id].bytes;
}

static inline const struct origin *tables_origin(const struct tables *tables, uint32_t id)
{
    return tables->origins.entries.items[id].bytes;
}

static inline struct sample tables_sample(const struct tables *tables, const struct entry *entry)
{
    return (struct sample){*tables_origin(tables, entry->origin), entry->time_ns, entry->count,
                           entry->weight_ns, entry->weight};
}

static inline struct frame_list tables_stack(const struct tables *tables, uint32_t id)
{
    const struct interned *stack = &tables->stacks.entries.items[id];
    return (struct frame_list){stack->bytes, stack->length / sizeof(uint32_t)};
}

#endif
