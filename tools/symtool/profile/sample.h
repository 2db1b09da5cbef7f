/* What is known of a sample besides its stack. Zero and NULL mean "unknown" throughout. */
#ifndef SYMTOOL_PROFILE_SAMPLE_H
#define SYMTOOL_PROFILE_SAMPLE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum label {
    LABEL_HOST,
    LABEL_SERVICE,
    LABEL_CONTAINER,
    LABEL_POD,
    LABEL_NAMESPACE,
    LABEL_POD_NAME,
    LABEL_CONTAINER_NAME,
    LABEL_SYSTEMD_UNIT,
    LABEL_CUSTOM, /* several, in the form of custom_labels.h */
    LABEL_EXECUTABLE,
    LABEL_PROCESS,
    LABEL_THREAD,
    LABEL_TASK, /* a suspended async task's name; its `tid` is 0 */
    LABEL_AWAITED_BY,
    LABEL_VIRTUAL_THREAD, /* the one that the thread carried */
    LABEL_WAITS_FOR,      /* in a snapshot: a lock */
    LABEL_HELD_BY,
    LABEL_EVENT,
    LABEL_STATE,
    LABEL_UNIT, /* of `weight`, such as "page-faults" */
    LABEL_WAIT, /* "condition", if a wait in the state "lock" is not for a lock */
    LABEL_COUNT
};

/* What files call a label. */
static inline const char *label_name(enum label label)
{
    static const char *const names[LABEL_COUNT] = {
        [LABEL_HOST] = "host",
        [LABEL_SERVICE] = "service",
        [LABEL_CONTAINER] = "container",
        [LABEL_POD] = "pod",
        [LABEL_PROCESS] = "process",
        [LABEL_THREAD] = "thread",
        [LABEL_TASK] = "task",
        [LABEL_AWAITED_BY] = "awaited_by",
        [LABEL_VIRTUAL_THREAD] = "virtual_thread",
        [LABEL_WAITS_FOR] = "waits_for",
        [LABEL_HELD_BY] = "held_by",
        [LABEL_EVENT] = "event",
        [LABEL_STATE] = "state",
        [LABEL_UNIT] = "unit",
        [LABEL_NAMESPACE] = "namespace",
        [LABEL_POD_NAME] = "pod_name",
        [LABEL_CONTAINER_NAME] = "container_name",
        [LABEL_SYSTEMD_UNIT] = "systemd_unit",
        [LABEL_CUSTOM] = "labels",
        [LABEL_EXECUTABLE] = "executable",
        [LABEL_WAIT] = "wait",
    };
    return names[label];
}

enum origin_flags {
    ORIGIN_HOLDS_LOCK = 1 << 0, /* the GIL */
    ORIGIN_HAS_CPU = 1 << 1,    /* `cpu_percent` was measured */
    /* Its samples were drawn from many, or scaled up, so a total that includes one is an estimate.
     */
    ORIGIN_ESTIMATED = 1 << 2,
    ORIGIN_DEADLOCKED = 1 << 3,
};

/* Samples with equal origins and stacks are added up. */
struct origin {
    const char *labels[LABEL_COUNT];
    int32_t pid, tid;
    uint32_t flags;
    float cpu_percent; /* in a snapshot: the thread's recent use of one CPU */
};

static inline bool origin_is_on_cpu(const struct origin *origin)
{
    return !origin->labels[LABEL_STATE] || !strcmp(origin->labels[LABEL_STATE], "running");
}

/* What views call its state, or NULL. */
static inline const char *origin_shown_state(const struct origin *origin)
{
    const char *state = origin->labels[LABEL_STATE];
    return state && origin->labels[LABEL_WAIT] ? origin->labels[LABEL_WAIT] : state;
}

struct sample {
    struct origin origin;
    uint64_t time_ns;
    uint64_t count; /* 0 means 1 */
    /* What all `count` of them stand for: a time, or else so many of the origin's unit. */
    uint64_t weight_ns, weight;
};

/* What a recording lacks. */
struct losses {
    uint64_t samples;
    uint64_t throttled; /* those of `samples` that the kernel withheld to keep to its rate limit */
    uint64_t spans;
};

static inline void losses_add(struct losses *sum, struct losses part)
{
    sum->samples += part.samples;
    sum->throttled += part.throttled;
    sum->spans += part.spans;
}

static inline struct losses losses_since(struct losses now, struct losses earlier)
{
    return (struct losses){now.samples - earlier.samples, now.throttled - earlier.throttled,
                           now.spans - earlier.spans};
}

/* A wait lasts from its time on, and stands for `count` waits of its length. Any other sample is an
 * instant, and has length 0. */
static inline uint64_t sample_length(const struct sample *sample)
{
    return origin_is_on_cpu(&sample->origin) ? 0 : sample->weight_ns / (sample->count ?: 1);
}

/* Cuts a sample down to its part from `begin_ns` to just before `end_ns`. False if it has none. */
static inline bool sample_clip(struct sample *sample, uint64_t begin_ns, uint64_t end_ns)
{
    uint64_t length = sample_length(sample), from = sample->time_ns;
    if (!length)
        return from >= begin_ns && from < end_ns;
    uint64_t to = length > UINT64_MAX - from ? UINT64_MAX : from + length;
    if (from >= begin_ns && to <= end_ns)
        return true;
    from = from > begin_ns ? from : begin_ns;
    to = to < end_ns ? to : end_ns;
    if (from >= to)
        return false;
    sample->time_ns = from;
    sample->weight_ns = (to - from) * (sample->count ? sample->count : 1);
    return true;
}

enum span_flags {
    SPAN_UNENDED = 1 << 0, /* `end_ns` is only where the recording stopped following it */
};

/* A named period, on the samples' clock. It comes with a scope: an origin that says whose samples
 * belong to it, as scope_covers() decides. */
struct span {
    const char *name, *trace; /* the trace ID may be NULL */
    uint64_t begin_ns, end_ns;
    uint32_t flags;
    uint64_t id; /* the tracer's for the span itself */
};

/* From the 16 hexadecimal digits of W3C's trace context; 0 for any other text. */
static inline uint64_t span_id_parse(const char *text)
{
    bool is_id = text && strspn(text, "0123456789abcdefABCDEF") == 16 && !text[16];
    return is_id ? strtoull(text, NULL, 16) : 0;
}

/* Whether the origin has each ID and label that the scope has. An empty scope covers all. */
static inline bool scope_covers(const struct origin *scope, const struct origin *origin)
{
    if ((scope->pid && scope->pid != origin->pid) || (scope->tid && scope->tid != origin->tid))
        return false;
    for (size_t i = 0; i < LABEL_COUNT; i++)
        if (scope->labels[i] &&
            (!origin->labels[i] || strcmp(scope->labels[i], origin->labels[i]) != 0))
            return false;
    return true;
}

/* What a process used in the interval that ends at `time_ns`. */
struct usage {
    uint64_t time_ns, interval_ns;
    uint64_t cpu_ns;       /* of all its threads */
    uint64_t memory_bytes; /* resident, at the end */
};

#endif
