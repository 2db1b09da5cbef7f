/* The random moments at which a sampler looks for running threads.
 *
 * A tick counts only if the sampler got a CPU at once. One that had to wait runs when some thread
 * blocks or uses up its slice, and those moments are no fair sample of what threads do.
 *
 * Whether the sampler may preempt a thread depends on how long that thread has run. So a thread is
 * seen fairly only from another CPU, and the sampler moves away from those that it displaces. */
#ifndef SAMPLER_PTRACE_TICKER_H
#define SAMPLER_PTRACE_TICKER_H

#include "sampler/ptrace/activity.h"

#include <sched.h>

struct ticker {
    uint64_t period_ns; /* the mean time between punctual ticks */
    uint64_t next_ns;
    struct activity own;
    double punctual_share; /* of recent ticks */
    double seen_share;     /* of the threads that ran at those, the ones on another CPU */
    double blind_ns;       /* how long a stop keeps the sampler from the next tick, on average */
    double bursty_share;   /* of stopped threads, those that had slept since their last stop */
    uint64_t busy_ns;      /* the sampler's time on a CPU or waiting for one, at the last tick */
    bool stopped_any;      /* since the last tick */
    cpu_set_t cpus;        /* that the sampler may use */
    uint64_t move_at_ns;   /* when to leave this CPU, or 0 */
    unsigned short random[3];
};

struct tick {
    bool punctual;
    bool one_cpu;        /* the sampler has no other, so a displaced thread must do */
    bool precise;        /* the kernel can tell which threads were running */
    uint64_t arrived_ns; /* for activity_look() */
};

/* Changes how the calling thread is scheduled, which must be the sampler's own. */
void ticker_ask_for_prompt_wakeups(void);

/* Call these on the thread that waits for the ticks, which must be the sampler's own: init changes
 * how that thread is scheduled. */
void ticker_init(struct ticker *ticker, uint64_t period_ns);
void ticker_deinit(struct ticker *ticker);
/* Call it just before each wait. Returns the time to wait for. */
uint64_t ticker_prepare(struct ticker *ticker);
/* Call it just after each wait. False if no tick is due. */
bool ticker_take(struct ticker *ticker, struct tick *tick);
/* Takes note of how many threads a punctual tick found running, and how many it displaced. */
void ticker_note(struct ticker *ticker, unsigned running, unsigned displaced);
void ticker_note_stop(struct ticker *ticker, bool had_slept);
/* Leaves a CPU that it shares with the target. That can take a while, so no thread should be
 * waiting in a stop. */
void ticker_move(struct ticker *ticker);

#endif
