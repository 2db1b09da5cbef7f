/* Takes the threads of interpreters over from the perf sampler, which can't copy their frames, and
 * samples those by stopping them. No other process is ever stopped. */
#ifndef SAMPLER_PERF_INTERPRETERS_H
#define SAMPLER_PERF_INTERPRETERS_H

#include "sampler/ptrace/stops.h"

struct interpreters {
    struct stops stops;
    struct sym_map processes; /* by PID, to the time since which they are stopped */
    struct sym_map undecided; /* the PIDs whose runtimes may have changed */
};

/* Call all of these on the worker's thread. */
void interpreters_init(struct interpreters *self, struct sampler *sampler);
void interpreters_finish(struct interpreters *self);

/* For what the follower observes. */
void interpreters_note_event(struct interpreters *self, const struct sym_event *event);
void interpreters_note_attach(struct interpreters *self, int32_t pid);
/* Takes over the processes that have become interpreters. */
void interpreters_review(struct interpreters *self);
/* Whether stops stand in for this sample of perf's. */
bool interpreters_replace(struct interpreters *self, int32_t pid, int32_t tid, uint64_t time_ns);

#endif
