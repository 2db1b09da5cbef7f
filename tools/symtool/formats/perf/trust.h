/* Tells the library how far this machine's files may be trusted for a recording's processes. */
#ifndef SYMTOOL_FORMATS_PERF_TRUST_H
#define SYMTOOL_FORMATS_PERF_TRUST_H

#include "formats/perf/here.h"
#include "formats/read/reader.h"

/* Set the first three, and zero the rest. When memory runs out, the import's error says so. */
struct trust {
    struct import *import;
    const struct perf_header *header;
    struct recording_times times;

    struct sym_map doubted_paths; /* by hash */
    struct sym_map starts;        /* by PID, once the library has the lifetime of the process */
    bool warned_of_replacement;
};

void trust_free(struct trust *trust);

/* Gives the library a process's lifetime, by which it tells its perf map from another's. Call it
 * after a fork or an exec was handled, and before a sample is. */
void trust_date_process(struct trust *trust, sym_tracker *tracker, const struct sym_event *event);

/* Changes a copy of the record's mapping, so that another file at its path gives no names. */
void trust_judge_mapping(struct trust *trust, const struct sym_perf_record *record,
                         struct sym_mapping *mapping);

/* Warns of such a file, if any frame lies in it. */
void trust_conclude(const struct trust *trust);

#endif
