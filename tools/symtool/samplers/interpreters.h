/* Takes the threads of interpreters over from the perf sampler, which can't copy their frames, and
 * samples those by stopping them. No other process is ever stopped. */
#ifndef SYMTOOL_SAMPLERS_INTERPRETERS_H
#define SYMTOOL_SAMPLERS_INTERPRETERS_H

#include "samplers/stops.h"

struct interpreters {
    struct stops stops;
    struct sym_map processes; /* by PID, to the time since which they are stopped */
    struct sym_map undecided; /* the PIDs whose runtimes may have changed */
};

/* Call all of these on one thread, under tracer_run(). */
void interpreters_init(struct interpreters *self, struct recording *recording, uint64_t period_ns);
void interpreters_finish(struct interpreters *self);

/* For the follower's `observe`. */
void interpreters_observe(void *user, const struct event *event);
/* Takes over the processes that have become interpreters. */
void interpreters_review(struct interpreters *self);
/* Whether stops stand in for this sample of perf's. */
bool interpreters_replace(struct interpreters *self, int32_t pid, int32_t tid, uint64_t time_ns);

#endif
