/* Runs the steps of a method that stops threads, on a thread of its own. */
#ifndef SAMPLER_WORKER_H
#define SAMPLER_WORKER_H

#include "sampler/outbox.h"
#include "sampler/sampler.h"

struct worker;

/* What the steps have given since the last collection. The counts are totals. */
struct harvest {
    struct outbox outbox;
    struct sym_sampler_stats stats;
    int error;
    bool wants_trim;
};

/* Returns once the method has started. If it can't, describes why and returns NULL. From here on,
 * the caller may touch `sampler` only through these functions. */
struct worker *worker_start(struct sampler *sampler, struct sym_text *problem);
/* Has the method finish, which releases its tracees. The last harvest can still be collected. */
void worker_stop(struct worker *worker);
void worker_destroy(struct worker *worker);

/* Returns once a step has obeyed it. */
void worker_set_paused(struct worker *worker, bool paused);
/* The caller frees the outbox. */
struct harvest worker_collect(struct worker *worker);

/* Keep the worker between two steps, so that the caller may use the tracker and the context. */
void worker_hold(struct worker *worker);
void worker_release(struct worker *worker);
/* For the tracker's `before_trim`. Unless the worker is held, it asks for that and gives false. */
bool worker_may_trim(struct worker *worker);

/* The counts of the sampler and its tracker, without `samples`. */
struct sym_sampler_stats sampler_stats(const struct sampler *sampler);

#endif
