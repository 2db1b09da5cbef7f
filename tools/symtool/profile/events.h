/* The one event stream that samplers and input readers produce. */
#ifndef SYMTOOL_PROFILE_EVENTS_H
#define SYMTOOL_PROFILE_EVENTS_H

#include <libsym/sym.h>
#include <stdbool.h>

enum event_type {
    EVENT_PROCESS, /* one that was there already; a live one is read from /proc */
    EVENT_FORK, /* `pid` is the child of `parent_pid`; if they are equal, `tid` is a new thread */
    EVENT_EXEC, /* a new address space with no mappings yet, called `name` */
    EVENT_EXIT, /* of thread `tid`. The process ends with its last thread. */
    EVENT_NAME, /* the kernel's name of thread `tid` is now `name` */
    EVENT_MAP,
    EVENT_SAMPLE,
    EVENT_LOST,      /* `count` samples */
    EVENT_THROTTLED, /* likewise, because of the kernel's limit on the rate */
};

/* A producer pushes events in the order of their time. Pointers are valid during the push. */
struct event {
    enum event_type type;
    int32_t pid, tid, parent_pid;
    int32_t parent_tid; /* whose name a fork inherits, if it has no `name`; or 0 */
    uint64_t time_ns;
    const char *name;
    const struct sym_mapping *mapping;

    const struct sym_sample *sample;
    uint64_t count;         /* 0 means 1 */
    uint64_t weight_ns;     /* 0 if unknown */
    uint64_t weight;        /* in `unit`, for an event that isn't time; or 0 */
    const char *unit;       /* or NULL */
    const char *event_name; /* or NULL */
    const char *state;      /* or NULL */
};

#endif
