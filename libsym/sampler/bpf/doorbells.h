/* A perf event on each CPU. When the eBPF program writes to one, that CPU interrupts itself; see
 * program_waits.bpf.h. Nothing reads what was written. */
#ifndef SAMPLER_BPF_DOORBELLS_H
#define SAMPLER_BPF_DOORBELLS_H

#include <libsym/kit/map.h>

/* Set `map`, and zero the rest. */
struct doorbells {
    int map;              /* the program's BPF_MAP_TYPE_PERF_EVENT_ARRAY */
    struct sym_map rings; /* their mappings, by CPU */
};

/* Replaces the CPU's earlier doorbell, which stopped for good if the CPU went offline. Returns 0 or
 * an errno, which is ENODEV while the CPU is offline. */
int doorbells_open(struct doorbells *doorbells, int cpu);
void doorbells_close(struct doorbells *doorbells);

#endif
