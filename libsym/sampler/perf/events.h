/* Opening perf events. */
#ifndef SAMPLER_PERF_EVENTS_H
#define SAMPLER_PERF_EVENTS_H

#include <libsym/kit/text.h>
#include <linux/perf_event.h>
#include <time.h>

/* What every event here has: the samples' clock, and a thread and a time in each record. */
static inline struct perf_event_attr perf_complete(struct perf_event_attr attributes)
{
    attributes.size = sizeof attributes;
    attributes.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attributes.sample_id_all = attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    return attributes;
}

/* perf_event_open(), with those. */
int perf_open(struct perf_event_attr attributes, int32_t tid, int cpu);
int perf_open_in_group(struct perf_event_attr attributes, int32_t tid, int cpu, int leader);
/* Of the possible CPUs, online or not. */
int perf_cpu_count(void);
/* The largest power of two in that range of which each CPU can have one within the total. */
size_t perf_ring_size(size_t smallest, size_t largest, uint64_t total);
/* Describes the cause of such an errno, and the remedy. */
void perf_describe_error(int error, struct sym_text *problem);

#endif
