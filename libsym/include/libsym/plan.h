/* A capture plan: which of a process's bytes an eBPF sampler copies at the interrupt. */
#ifndef LIBSYM_PLAN_H
#define LIBSYM_PLAN_H

#include <linux/types.h>

#define SYM_PLAN_FORMAT 1

struct sym_plan {
    __u32 format; /* SYM_PLAN_FORMAT */
    __u32 op_count;
};

#endif
