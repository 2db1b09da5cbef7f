/* What the bpf sampler and its eBPF program share. */
#ifndef SYMTOOL_SAMPLERS_PROGRAM_H
#define SYMTOOL_SAMPLERS_PROGRAM_H

#include <linux/types.h>

#define PROGRAM_MAX_PROCESSES 65536

struct program_settings {
    __u64 pid_namespace;
    __u64 began_ns;   /* a target's children from before this are not targets */
    __u64 wake_bytes; /* the sampler sleeps on until the ring holds this much */
};

struct program_counts {
    __u64 lost, busy_ns;
};

#endif
