/* How long the bpf sampler lets its samples wait. Most of a small batch's cost is cold caches, so
 * longer is cheaper. But a new mapping must be opened while its file exists, and a runtime that
 * sends no names with its samples must be read before it reuses its code. */
#ifndef SAMPLER_BPF_PACING_H
#define SAMPLER_BPF_PACING_H

#include "sampler/sampler.h"

#include <libsym/plan.h>
#include <libsym/record.h>

/* All zeros is the start. */
struct pacing {
    bool hears_strangers; /* every process of the machine makes events */
    uint64_t sampled_ns;
    uint64_t calm_since_ns; /* no event, and no sample without a plan's windows */
    uint64_t spawning_until_ns;
    bool has_plain_plan;  /* a plan that sends no names of functions was installed */
    bool targets_changed; /* in this batch */
};

void pacing_note_plan(struct pacing *pacing, const struct sym_plan *plan);
void pacing_note_record(struct pacing *pacing, const struct sym_record *record);
void pacing_note_change(struct pacing *pacing, uint64_t time_ns);
/* A target has forked or exec'd. More will, and a brief program's file may be deleted within
 * milliseconds, so rests are short for a while. */
void pacing_note_spawn(struct pacing *pacing, uint64_t time_ns);

/* Ends the batch that began at `began_ns`, and returns when the next is due. If the batch had any
 * events, a stranger's too, the sampler rests a while, so that a storm of them can't wake it for
 * each. A tree whose events are sampled gets no rest, since a new process's first ones count. */
uint64_t pacing_end_batch(struct pacing *pacing, struct sampler *sampler, uint64_t began_ns,
                          bool had_events);

#endif
