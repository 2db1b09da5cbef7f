/* Wall mode's ledger. It keeps the stack of each thread that is off its CPU, and writes the wait
 * when it ends, or in pieces while it lasts. It reaches the system only through its `source`. */
#ifndef SAMPLER_BPF_WAITS_H
#define SAMPLER_BPF_WAITS_H

#include "sampler/bpf/program.h"

#include <libsym/kit/map.h>
#include <libsym/tracker.h>
#include <stdbool.h>

/* Where and why a thread waits. */
struct wait_stack {
    const struct sym_location *locations;
    size_t count;
    const char *state; /* a constant */
    uint32_t flags;    /* of enum sym_stack_trace_flags */
};

/* The strings need to last only for the call that takes them, or until the source's next call. */
struct wait_names {
    const char *process, *thread;
    bool wanted; /* the selection has a thread of this name */
    const char *kernel_name, *container, *pod;
    const char *pod_name, *pod_namespace, *container_name, *systemd_unit, *service, *executable;
    const char *virtual_thread;
};

typedef void wait_visitor(void *user, const struct program_wait *wait);

struct wait_source {
    /* The thread's wait as the eBPF program has it now. Its `began_ns` is 0 if there is none. */
    struct program_wait (*look_up)(void *user, uint32_t tid);
    /* The same for each thread. It first brings `woken` up to date. */
    void (*visit)(void *user, wait_visitor *visitor, void *visitor_user);
    /* The present names of the wait's thread. False if its process isn't followed. */
    bool (*name)(void *user, const struct program_wait *wait, struct wait_names *names);
    /* Reads the thread's present stack, valid until the next call. False unless it is blocked. */
    bool (*read)(void *user, const struct program_wait *wait, struct wait_stack *stack);
    /* Whether a trim of the context has taken the names of these locations. */
    bool (*is_evicted)(void *user, const struct sym_location *locations, size_t count);

    void (*add)(void *user, const struct sym_stack_trace *trace);
    void (*add_lost)(void *user, uint64_t count);
};

/* Set the first two, and zero the rest. */
struct waits {
    const struct wait_source *source;
    void *user;

    struct sym_map open; /* by thread */
    uint64_t pieces_at_ns;
    uint64_t stop_ns;    /* while stopping; else 0 */
    uint64_t stopped_ns; /* a wait that began before this has been dealt with */
};

void waits_free(struct waits *waits);

/* ---- The program's reports, in their order ---- */

/* The wait's stack, captured at its beginning or at its end. waits_end() must follow the latter. */
void waits_hold(struct waits *waits, const struct program_wait *wait,
                const struct wait_stack *stack, const struct wait_names *names);
/* A wait that the program didn't capture is written with a gap, unless its stack was read. */
void waits_end(struct waits *waits, const struct program_wait *wait);

/* ---- The kernel's events ---- */

void waits_rename(struct waits *waits, int32_t tid);
/* The thread has exited, or is no longer a target. */
void waits_end_thread(struct waits *waits, int32_t tid, uint64_t time_ns);

/* ---- Time ---- */

/* Call this after each batch, with the time up to which the reports were taken. */
void waits_update(struct waits *waits, uint64_t now_ns);

/* To stop, have the program begin no more waits. Then call these three in order, and take its
 * reports between them. Nothing after `time_ns` is written. */
void waits_begin_stop(struct waits *waits, uint64_t time_ns);
/* False if some thread is in a run queue, and its stack or the time of its waking is unknown. A
 * report may soon bring those, so this step may be repeated. */
bool waits_prepare_stop(struct waits *waits);
void waits_stop(struct waits *waits);

#endif
