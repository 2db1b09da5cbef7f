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

/* What files call a label. */
static inline const char *label_name(enum label label)
{
    static const char *const names[LABEL_COUNT] = {
        [LABEL_HOST] = "host",   [LABEL_SERVICE] = "service",       [LABEL_CONTAINER] = "container",
        [LABEL_POD] = "pod",     [LABEL_PROCESS] = "process",       [LABEL_THREAD] = "thread",
        [LABEL_TASK] = "task",   [LABEL_AWAITED_BY] = "awaited_by", [LABEL_EVENT] = "event",
        [LABEL_STATE] = "state",
    };
    return names[label];
}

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

/* What a process used in the interval that ends at `time_ns`. */
struct usage {
    uint64_t time_ns, interval_ns;
    uint64_t cpu_ns;       /* of all its threads */
    uint64_t memory_bytes; /* resident, at the end */
};

#endif
