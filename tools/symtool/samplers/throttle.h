/* Estimates the samples that the kernel withheld. When a timer fires more often between two ticks
 * than kernel.perf_event_max_sample_rate allows, the kernel stops it until the next tick. */
#ifndef SYMTOOL_SAMPLERS_THROTTLE_H
#define SYMTOOL_SAMPLERS_THROTTLE_H

#include "samplers/recording.h"

#include <libsym/kit/map.h>
#include <linux/perf_event.h>

/* PERF_RECORD_THROTTLE or UNTHROTTLE, of an event with RINGS_SAMPLE_TYPE. */
struct throttle_record {
    struct perf_event_header header;
    uint64_t time_ns, id, stream_id;
    int32_t pid, tid; /* what ran at that moment */
};

struct throttle {
    uint64_t period_ns, tick_ns;
    bool follows_threads;   /* each timer runs only while its thread does, unlike a CPU's */
    struct sym_map stopped; /* by timer: twice the time, plus 1 if a target ran then */
    uint64_t missed_ns;     /* less than a period, and not yet counted */
};

void throttle_init(struct throttle *throttle, uint64_t period_ns, bool follows_threads);
void throttle_deinit(struct throttle *throttle);

static inline const struct throttle_record *throttle_record_of(const struct perf_event_header *any)
{
    bool is_one = any->type == PERF_RECORD_THROTTLE || any->type == PERF_RECORD_UNTHROTTLE;
    return is_one ? (const struct throttle_record *)any : NULL;
}

/* Pushes the samples that the record shows were missed. `is_target` says whether its thread was
 * being sampled. */
void throttle_take(struct throttle *throttle, struct recording *recording,
                   const struct throttle_record *record, bool is_target);

#endif
