/* Finds the CPUs that have come online, for the first time or again. */
#ifndef SAMPLER_PERF_HOTPLUG_H
#define SAMPLER_PERF_HOTPLUG_H

#include "sampler/sampler.h"

/* A group of two idle perf events on one CPU. Both are -1 while the CPU is offline. */
struct hotplug_probe {
    int leader, member;
};

/* All zeros is a closed one. */
struct hotplug {
    SYM_VECTOR(struct hotplug_probe) probes; /* by CPU */
    int uevents; /* readable when a CPU may have come online; -1 where that is forbidden */
    uint64_t checked_ns;
    bool warned;
};

/* Call it before opening events on the CPUs, so that none can arrive unseen in between. Returns 0
 * or an errno. */
int hotplug_open(struct hotplug *hotplug);
void hotplug_close(struct hotplug *hotplug);

/* Opens the events of a CPU that came online after `since_ns`. Returns 0 or an errno. */
typedef int hotplug_handler(struct sampler *sampler, int cpu, uint64_t since_ns);

/* Calls the handler for each CPU that needs new events. After a failure it warns, and the next
 * check tries that CPU again. */
void hotplug_check(struct hotplug *hotplug, hotplug_handler *handler, struct sampler *sampler);

#endif
