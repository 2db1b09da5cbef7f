/* A profile as OpenTelemetry's export requests: one for a file, or several of a bounded size. */
#ifndef SYMTOOL_FORMATS_OTLP_EXPORT_H
#define SYMTOOL_FORMATS_OTLP_EXPORT_H

#include "formats/write/names.h"

/* What one Profile message holds. It is compared as bytes. */
struct otlp_profile {
    const char *type, *unit;
    const char *period_type, *period_unit; /* or NULL */
    uint64_t period;
    uint64_t resource; /* an index in the export's */
};

/* One Sample message. */
struct otlp_row {
    uint32_t resource, profile, origin, stack;
    uint32_t span; /* an index in the tables', or NO_ID */
    uint64_t value;
};

/* Set the first one or two, and zero the rest. */
struct otlp_export {
    struct view view;
    /* A store that ignores `process.pid` would take the profiles of two workers for copies of each
     * other. So with this they share a resource, and each sample has its PID. */
    bool merges_processes;
    uint64_t time_ns, duration_ns; /* since 1970; the caller may change them after the build */

    struct names names;
    struct intern_table resources, profiles; /* of struct origin and struct otlp_profile */
    SYM_VECTOR(struct otlp_row) rows;        /* sorted, and the same for the same tables */
};

/* False when memory ran out. otlp_export_free() follows in either case. */
bool otlp_export_build(struct otlp_export *export);
void otlp_export_free(struct otlp_export *export);

/* Appends a request of as many rows from `first` on as fit in `most_bytes`, but at least one if
 * there is any, and sets their count. False when memory ran out. */
bool otlp_export_write(const struct otlp_export *export, size_t first, uint64_t most_bytes,
                       size_t *count, struct writer *out);

#endif
