/* Unwinding on several cores, while one can't keep up.
 *
 * Events are still handled one by one, in order, on the caller's thread. But the samples that are
 * next in line are first unwound *ahead*, by several threads, each process's by one of them. When a
 * sample's turn comes, that stack is used if its process has not changed meanwhile. If it has, the
 * sample is unwound again. The workers run only while the caller waits for them. */
#ifndef TRACKER_AHEAD_H
#define TRACKER_AHEAD_H

#include "tracker/perf_decoder.h"
#include "tracker/processes.h"
#include "tracker/queue.h"

struct ahead;

/* `model` has the settings for decoding perf records. NULL when memory ran out. */
struct ahead *ahead_create(const struct process_table *table, const struct perf_decoder *model);
void ahead_destroy(struct ahead *ahead);

/* Reports an unwinding on the caller's thread. */
void ahead_note_work(struct ahead *ahead, uint64_t began_ns, uint64_t ended_ns);
/* Whether unwinding has lately taken most of the time, and there is another CPU. */
bool ahead_is_needed(const struct ahead *ahead);

/* Offers a sample's record, whose bytes stay as they are until its turn. `time_ns` is the time for
 * its struct sym_sample, if it is a perf record. False if there is no room for more. */
bool ahead_offer(struct ahead *ahead, const struct queued *item, uint64_t time_ns);
bool ahead_has(const struct ahead *ahead, const struct queued *item);

/* Fills `stack` if the record was offered, and could be unwound in the process as it is now. The
 * first call after some offers unwinds them all. */
bool ahead_take(struct ahead *ahead, const struct queued *item,
                const struct tracked_process *process, sym_stack *stack);
/* Call this when the context is trimmed. */
void ahead_forget(struct ahead *ahead);

#endif
