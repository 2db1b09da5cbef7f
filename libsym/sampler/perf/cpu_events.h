/* One kind of perf event on each online CPU, for whatever runs there. */
#ifndef SAMPLER_PERF_CPU_EVENTS_H
#define SAMPLER_PERF_CPU_EVENTS_H

#include "sampler/perf/rings.h"

/* All zeros is a closed one, on which every function does nothing. */
struct cpu_events {
    struct perf_event_attr attributes;
    int program;                /* the eBPF program that each overflow runs, or -1 */
    const struct rings *output; /* or NULL */
    SYM_VECTOR(int) fds;        /* by CPU; -1 for one that has not been online */
};

/* These return 0 or an errno. A CPU that is offline is no error. */
int cpu_events_open(struct cpu_events *events, struct perf_event_attr attributes, int program);
/* Sends their records to the rings, which must outlive later renewals. */
int cpu_events_set_output(struct cpu_events *events, const struct rings *rings);
/* Replaces the event of a CPU that has come online. */
int cpu_events_renew(struct cpu_events *events, int cpu);

void cpu_events_enable(struct cpu_events *events, bool enabled);
void cpu_events_close(struct cpu_events *events);

#endif
