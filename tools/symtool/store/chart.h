/* The CPU use of the stored files over time, from their names alone. */
#ifndef SYMTOOL_STORE_CHART_H
#define SYMTOOL_STORE_CHART_H

#include "store/files.h"

struct load_bucket {
    double cpu_ms, recorded_ms;
    double peak_cpus, peak_at_ms; /* of its busiest file, and the middle of that one's part */
};

/* Set the first four, and zero the rest and the buckets. */
struct load_chart {
    uint64_t from_ms, step_ms;
    size_t count;
    struct load_bucket *buckets;
    struct stored_file held, next; /* one file or several that are joined; and the one after */
};

/* Takes the files in the order of their making. */
void load_chart_add(struct load_chart *chart, struct stored_file file);
void load_chart_finish(struct load_chart *chart);

#endif
