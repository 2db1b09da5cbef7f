/* Follows processes and threads through the event stream, and unwinds samples into a profile. */
#ifndef SYMTOOL_PROFILE_TRACKER_H
#define SYMTOOL_PROFILE_TRACKER_H

#include "profile/events.h"

struct origin;
struct profile;
struct sample;
struct tracker;

struct tracker_options {
    uint32_t process_flags; /* enum sym_process_flags, for every process */
    uint32_t arch;
    const char *sysroot;
    const char *perf_map;   /* in place of every process's own; may be NULL */
    bool only_lock_holders; /* keep only samples that hold the GIL */
    uint64_t memory_budget; /* for the context's tables; 0 for 256 MB */
    /* In place of profile_add(), for a reader that adds to what was unwound. May be NULL. */
    int (*add)(void *user, const struct sample *sample, const struct sym_location *locations,
               size_t count);
    void *user;
};

/* The context and the profile outlive the tracker. NULL when memory ran out. */
struct tracker *tracker_create(sym_context *context, struct profile *profile,
                               const struct tracker_options *options);
void tracker_destroy(struct tracker *tracker);

/* Returns 0, or an error after which the producer should stop, such as a full disk. */
int tracker_push(struct tracker *tracker, const struct event *event);

/* The handle of a process's current address space, or NULL. Valid until the next push. */
sym_process *tracker_process(struct tracker *tracker, int32_t pid);
/* False once its last thread has exited, though its handle stays a while for late samples. */
bool tracker_process_lives(struct tracker *tracker, int32_t pid);
bool tracker_keeps_only_lock_holders(const struct tracker *tracker);
/* Sets the thread's and the process's label to their present names, which are valid until the next
 * call on the tracker. False if the process isn't known. */
bool tracker_name(struct tracker *tracker, struct origin *origin, uint64_t now_ns);
/* The kernel's name for the thread as of the latest event, or NULL. Valid until the next push. */
const char *tracker_kernel_name(struct tracker *tracker, const struct origin *origin);

#endif
