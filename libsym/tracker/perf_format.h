/* What the tracker keeps of a perf_event_attr: how the event's records are laid out, and what its
 * samples stand for. */
#ifndef TRACKER_PERF_FORMAT_H
#define TRACKER_PERF_FORMAT_H

#include <libsym/kit/cursor.h>
#include <libsym/kit/map.h>
#include <linux/perf_event.h>

/* Compared as bytes. */
struct perf_layout {
    uint64_t sample_type, read_format, branch_type, user_registers;
    uint64_t config;
    uint64_t rate; /* a period, or with `by_frequency` samples in a second */
    uint32_t type;
    uint16_t longest_chain;
    uint8_t by_frequency, monotonic, times_all_records, reports_processes, omits_user_chain;
    uint8_t padding[5];
};

struct perf_format {
    struct perf_layout layout;
    char name[40];   /* as perf would call it */
    bool is_clock;   /* its period is in nanoseconds */
    uint64_t period; /* of a sample that doesn't state its own; 0 if unknown */
};

/* The one format of these attributes, which `formats` owns. NULL when memory ran out. */
const struct perf_format *perf_format_of(struct sym_map *formats,
                                         const struct perf_event_attr *attributes);

/* A record whose header has been read. The bytes may be of a mapped file, which can change. */
struct perf_bytes {
    struct perf_event_header header;
    const uint8_t *bytes;
};

static inline struct sym_cursor perf_body(const struct perf_bytes *record)
{
    return sym_cursor_of(record->bytes + sizeof record->header,
                         record->header.size - sizeof record->header);
}

/* The time of any of the kernel's records, or 0. */
uint64_t perf_record_time(const struct perf_format *format, const struct perf_bytes *record);

/* How many fields of one word each the bits stand for. */
static inline size_t perf_words_in(uint64_t fields)
{
    size_t count = 0;
    for (; fields; fields &= fields - 1)
        count++;
    return count;
}

#endif
