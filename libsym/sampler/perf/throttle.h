/* Estimates the targets' samples that the kernel withheld. When a timer fires more often between
 * two ticks than kernel.perf_event_max_sample_rate allows, the kernel stops it until the next tick.
 */
#ifndef SAMPLER_PERF_THROTTLE_H
#define SAMPLER_PERF_THROTTLE_H

#include "sampler/perf/rings.h"
#include "sampler/sampler.h"

struct throttle {
    struct sampler *sampler; /* whose counts it keeps */
    uint64_t tick_ns;
    bool follows_threads; /* each timer runs only while its thread does, unlike a CPU's */
    uint64_t missed_ns;   /* by the records so far */
    uint64_t running_ns, measured_ns; /* the threads' CPU time, and when that was read */
};

void throttle_init(struct throttle *throttle, struct sampler *sampler, bool follows_threads);

/* Takes a timer's stop. At `target_ends` of its two ends, what ran was being sampled. For a CPU's
 * timer, this counts the samples that were missed. */
void throttle_take(struct throttle *throttle, uint64_t length_ns, unsigned target_ends);
/* For threads' timers, after each batch: counts the samples that were missed. The events of `rings`
 * have PERF_FORMAT_TOTAL_TIME_RUNNING, and have given or lost `fired` samples in all. */
void throttle_settle(struct throttle *throttle, const struct rings *rings, uint64_t fired);

#endif
