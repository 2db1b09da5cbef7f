/* Tells from the scheduler's counters in /proc whether a thread was on a CPU at a tick. The state
 * "R" is not enough: it also covers a thread that waits for a CPU, often just after waking. */
#ifndef SAMPLER_PTRACE_ACTIVITY_H
#define SAMPLER_PTRACE_ACTIVITY_H

#include "process/procfs.h"

/* From least active to most. */
enum activity_state {
    ACTIVITY_GONE,
    ACTIVITY_IDLE,      /* it hasn't run since the last look */
    ACTIVITY_ASLEEP,    /* it ran, and then blocked */
    ACTIVITY_QUEUED,    /* it ran, and may now be waiting for a CPU */
    ACTIVITY_DISPLACED, /* it was on a CPU until the caller took that CPU */
    ACTIVITY_RUNNING,
};

struct activity {
    int32_t pid, tid;
    int schedstat_fd, sched_fd, stat_fd; /* the last two are opened once the thread runs */
    struct schedstat times;
    struct switches switches;
    int64_t skew;      /* arrivals on a CPU less departures, while the thread is on none */
    bool out_of_files; /* one of those could not be opened */
    bool on_cpu;
    bool slept; /* between the last two looks */
};

/* False, with errno set, if the thread's files can't be opened. Call deinit either way. */
bool activity_init(struct activity *activity, int32_t pid, int32_t tid);
void activity_deinit(struct activity *activity);

/* `arrived_ns` is when the caller got its CPU, as activity_arrival() gives it, or 0. */
enum activity_state activity_look(struct activity *activity, uint64_t arrived_ns);
/* For the caller's own thread, just after it woke. 0 if the kernel doesn't say. */
uint64_t activity_arrival(struct activity *own);
/* Whether this kernel has the counters that ACTIVITY_RUNNING needs. */
bool activity_is_precise(const struct activity *own);

/* Updates `times`, which lag by up to a scheduler's tick while the thread is on a CPU. */
bool activity_read_times(struct activity *activity);
bool activity_read_stat(struct activity *activity, struct thread_stat *stat);

/* For a thread in a ptrace stop. Updates the counters, and says whether the thread blocked between
 * the last look and the stop. */
bool activity_blocked_before_stop(struct activity *activity);
/* For such a thread: whether it was stopped in its own code, rather than in a system call. */
bool activity_in_user_mode(const struct activity *activity);

#endif
