/* Samples a set of threads by stopping, with ptrace, those that are on a CPU at a tick. Use it on
 * the worker's thread. */
#ifndef SAMPLER_PTRACE_STOPS_H
#define SAMPLER_PTRACE_STOPS_H

#include "sampler/ptrace/ledger.h"
#include "sampler/ptrace/ticker.h"
#include "sampler/sampler.h"

#include <libsym/kit/map.h>
#include <signal.h>

#define REPORTS_PER_ROUND 256 /* so that a storm of signals can't hold off the ticks */

struct stoppable {
    struct activity activity; /* which has its PID and TID */
    uint64_t active_ns;       /* when it was last seen to have used the CPU */
    struct account account;
    enum activity_state seen;
    bool slept; /* since its last stop */
    bool interrupted;
    bool had_signal;
    bool refused; /* it may not be seized, as when a debugger has it */
};

struct stops {
    /* The caller sets these. */
    struct sampler *sampler;
    bool seized; /* the caller keeps the threads seized; otherwise each is, for a stop only */

    struct ticker ticker;
    struct sym_map threads; /* by TID */
    id_list chosen;
    size_t awaited; /* threads that were interrupted, and have yet to stop */
    uint64_t ticks;
    struct ledger ledger;
    bool paused, ticking;
    bool out_of_files; /* so some threads could not be watched */
};

void stops_init(struct stops *stops);
/* Counts as lost the CPU time that is still unsampled. */
void stops_finish(struct stops *stops);

/* NULL if the thread can't be watched. */
struct stoppable *stops_add(struct stops *stops, int32_t pid, int32_t tid);
struct stoppable *stops_find(const struct stops *stops, int32_t tid);
void stops_remove(struct stops *stops, int32_t tid);

/* A step begins with the first of these, which obeys a pause and, at a tick, interrupts the running
 * threads. It ends with the second, which returns the time of the next tick, or UINT64_MAX. */
void stops_begin_step(struct stops *stops);
uint64_t stops_end_step(struct stops *stops);
/* Takes any report of a stop: samples the thread if that is due, and resumes it. `process` is the
 * thread's, or NULL if that isn't known. */
void stops_answer(struct stops *stops, const siginfo_t *report, sym_process *process);
/* Takes the report of a thread's end. False if it is the target's own, which ends the sampling. */
bool stops_reap(struct stops *stops, int32_t tid);

#endif
