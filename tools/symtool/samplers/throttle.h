/* Estimates the samples that the kernel withheld. When a timer fires more often between two ticks
 * than kernel.perf_event_max_sample_rate allows, the kernel stops it until the next tick. */
#ifndef SYMTOOL_SAMPLERS_THROTTLE_H
#define SYMTOOL_SAMPLERS_THROTTLE_H

#include "samplers/rings.h"

#include <libsym/kit/map.h>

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
    uint64_t missed_ns;     /* by the records so far */
    uint64_t counted;       /* the samples that have been pushed */
    uint64_t running_ns, measured_ns; /* the threads' CPU time, and when that was read */
};

void throttle_init(struct throttle *throttle, uint64_t period_ns, bool follows_threads);
void throttle_deinit(struct throttle *throttle);

static inline const struct throttle_record *throttle_record_of(const struct perf_event_header *any)
{
    bool is_one = any->type == PERF_RECORD_THROTTLE || any->type == PERF_RECORD_UNTHROTTLE;
    return is_one ? (const struct throttle_record *)any : NULL;
}

/* `is_target` says whether the record's thread was being sampled. For a CPU's timer, this pushes
 * the samples that were missed. */
void throttle_take(struct throttle *throttle, struct recording *recording,
                   const struct throttle_record *record, bool is_target);
/* For threads' timers, after each batch: pushes the samples that were missed. The events of `rings`
 * have PERF_FORMAT_TOTAL_TIME_RUNNING, and have given or lost `fired` samples in all. */
void throttle_settle(struct throttle *throttle, struct recording *recording,
                     const struct rings *rings, uint64_t fired);

#endif
