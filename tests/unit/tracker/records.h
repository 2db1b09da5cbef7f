/* Writes the records that the kernel would, for tests that script its part. */
#ifndef TESTS_TRACKER_RECORDS_H
#define TESTS_TRACKER_RECORDS_H

#include <libsym/tracker.h>
#include <linux/perf_event.h>

struct record {
    union {
        struct perf_event_header header;
        uint64_t words[512];
    };
};

/* Of an event with PERF_SAMPLE_TID, PERF_SAMPLE_TIME and `sample_id_all`, and in its samples
 * PERF_SAMPLE_CALLCHAIN, on CLOCK_MONOTONIC. */
extern const struct perf_event_attr record_attributes;

/* For a fork, exec, exit, name, mapping, overflow, or a sample with call chains. */
void record_of_event(struct record *record, const struct sym_event *event);
void record_of_throttle(struct record *record, uint32_t type, int32_t pid, uint64_t stream,
                        uint64_t time_ns);

#endif
