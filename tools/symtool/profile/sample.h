/* What is known of a sample besides its stack. Zero and NULL mean "unknown" throughout. */
#ifndef SYMTOOL_PROFILE_SAMPLE_H
#define SYMTOOL_PROFILE_SAMPLE_H

#include <stdint.h>

enum label {
    LABEL_HOST,
    LABEL_SERVICE,
    LABEL_CONTAINER,
    LABEL_POD,
    LABEL_PROCESS,
    LABEL_THREAD,
    LABEL_TASK, /* a suspended async task's name; its `tid` is 0 */
    LABEL_AWAITED_BY,
    LABEL_EVENT,
    LABEL_STATE,
    LABEL_COUNT
};

enum origin_flags {
    ORIGIN_HOLDS_LOCK = 1 << 0, /* the GIL */
    ORIGIN_HAS_CPU = 1 << 1,    /* `cpu_percent` was measured */
};

/* Samples with equal origins and stacks are added up. */
struct origin {
    const char *labels[LABEL_COUNT];
    int32_t pid, tid;
    uint32_t flags;
    float cpu_percent; /* in a snapshot: the thread's recent use of one CPU */
};

struct sample {
    struct origin origin;
    uint64_t time_ns;
    uint64_t count; /* 0 means 1 */
    uint64_t weight_ns;
};

#endif
