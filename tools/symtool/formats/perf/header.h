/* What a perf.data says of itself: its events, its machine and its build IDs. A file has these in
 * sections, and a pipe in records. */
#ifndef SYMTOOL_FORMATS_PERF_HEADER_H
#define SYMTOOL_FORMATS_PERF_HEADER_H

#include "formats/perf/format.h"
#include "profile/intern.h"

#define LONGEST_ARGUMENTS 4096

struct perf_event {
    struct perf_event_attr attributes;
    const char *name, *unit; /* NULL if the recording has none */
};

/* All zeros is empty. A section that is damaged gives what precedes the damage. */
struct perf_header {
    SYM_VECTOR(struct perf_event) events;
    struct sym_map event_numbers;      /* ID -> index + 1 */
    struct sym_map build_ids;          /* hash of a path -> text */
    const char *host, *release, *arch; /* or NULL */
    const char *arguments;             /* perf's, each after a space; or NULL */
    const char *kernel_build_id;       /* or NULL */
    uint64_t epoch_ns;                 /* as in struct tables; `perf record -k` gives it */
    struct sym_arena text;
    bool by_simpleperf, out_of_memory;
};

void perf_header_free(struct perf_header *header);

/* `ids` holds the numbers by which records refer to the event. */
void perf_header_add_event(struct perf_header *header, struct sym_cursor attributes,
                           struct sym_cursor ids);
bool perf_header_wants_feature(uint64_t feature);
void perf_header_add_feature(struct perf_header *header, uint64_t feature, struct sym_cursor data);
/* Takes any record of a type that tools write, and ignores those that it doesn't know. */
void perf_header_add_record(struct perf_header *header, const struct perf_record *record);

/* One more than the index of the event that wrote one of the kernel's records, or 0 if unknown. */
size_t perf_header_find_event(const struct perf_header *header, const struct perf_record *record);

/* NULL if the table has none for the path, or several. */
const char *perf_header_build_id(const struct perf_header *header, const char *path);

/* The enum sym_arch of the recorded machine. */
uint32_t perf_header_arch(const struct perf_header *header);

#endif
