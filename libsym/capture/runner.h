/* Runs a capture plan (plan.h) in plain C. It is async-signal-safe. */
#ifndef CAPTURE_RUNNER_H
#define CAPTURE_RUNNER_H

#include "capture/draft.h"
#include "capture/fetch.h"

#include <libsym/plan.h>
#include <stdatomic.h>

#define PLAN_MEMORY_SLOTS 4096U
#define PLAN_PENDING 512U

/* `check` is the key's hash XOR the value, so a slot that is half written matches no key. */
struct plan_slot {
    _Atomic uint64_t check, value;
};

/* What one process's plan remembers. Any number of runners may share it. All zeros is empty. */
struct plan_memory {
    struct plan_slot slots[PLAN_MEMORY_SLOTS];
};

/* The space in which one plan runs at a time. All zeros is ready. */
struct runner {
    uint32_t pending_count;
    struct pending_slot {
        uint64_t hash, value;
    } pending[PLAN_PENDING];
    struct fetcher fetcher;
};

/* Gives the draft the hole that the plan has named in the thread's stack (SYM_STACK_HOLE_KEY). */
void plan_memory_recall_hole(const struct plan_memory *memory, int32_t inner_tid,
                             struct draft *draft);

/* Adds the plan's windows to the record, and sets its flags. Call fetch_begin() and
 * draft_add_stack() first. */
void runner_run(struct runner *runner, const struct sym_plan *plan,
                const struct plan_memory *memory, struct draft *draft, int32_t inner_tid);

/* What a plan remembers travels in its record, and takes effect once that has been unwound. So a
 * name is sent until the walker has it, whichever records are dropped or put off. */
void runner_add_pending(const struct runner *runner, struct draft *draft);
void plan_memory_commit(struct plan_memory *memory, const struct sym_sample *sample);

#endif
