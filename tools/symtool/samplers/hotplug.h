/* Finds the CPUs that have come online, for the first time or again. */
#ifndef SYMTOOL_SAMPLERS_HOTPLUG_H
#define SYMTOOL_SAMPLERS_HOTPLUG_H

#include "samplers/procfs.h"

/* A group of two idle perf events on one CPU. Both are -1 while the CPU is offline. */
struct hotplug_probe {
    int leader, member;
};

/* All zeros is a closed one. */
struct hotplug {
    SYM_VECTOR(struct hotplug_probe) probes; /* by CPU */
    int uevents;         /* readable when a CPU may have come online; -1 where that is forbidden */
    uint64_t checked_ns; /* a CPU that the next check finds was not online without a break since */
};

/* Call it before opening events on the CPUs, so that none can arrive unseen in between. Returns 0
 * or an errno. */
int hotplug_open(struct hotplug *hotplug);
void hotplug_close(struct hotplug *hotplug);

/* Adds the CPUs that need new events. Returns 0 or an errno. */
int hotplug_check(struct hotplug *hotplug, id_list *arrived);

#endif
