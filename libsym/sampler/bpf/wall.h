/* Wall mode in the bpf sampler: joins the ledger of waits to the eBPF program, the tracker and
 * /proc. */
#ifndef SAMPLER_BPF_WALL_H
#define SAMPLER_BPF_WALL_H

#include "sampler/bpf/loader.h"
#include "sampler/bpf/waits.h"

#include <libsym/record.h>

/* All zeros is a closed one. */
struct wall {
    /* The caller sets these. */
    struct sampler *sampler;
    const struct program *program;

    struct waits waits;
    sym_stack *stack;
    SYM_VECTOR(struct sym_location) locations; /* of the stack that was last made */
    struct sym_map kernel_frames;              /* enum kernel_frame, by address */
    struct sym_map registers; /* records by thread, listed at most once in a review */
    int64_t new_threads;      /* those that started, less those that exited */
    bool has_hurried;
    uint64_t adopt_from_ns; /* when the first of the new targets became one; or 0 */
};

/* False when memory ran out. */
bool wall_open(struct wall *wall);
void wall_close(struct wall *wall);

/* The wait whose stack a record holds. Its `began_ns` is 0 for a timer's record. */
struct program_wait wall_wait_of(const struct sym_record *record);
/* Takes the unwound stack of such a record. Returns 0 or SYM_ENOMEM. */
int wall_hold(struct wall *wall, const struct sym_record *record,
              const struct sym_stack_trace *trace, bool wanted);
/* Call these after the tracker has taken an event, and after it has attached a process. */
void wall_note_event(struct wall *wall, const struct sym_event *event);
void wall_expect_waiting_threads(struct wall *wall);
/* Call this after each batch, with the time up to which the ring was read. */
void wall_update(struct wall *wall, uint64_t now_ns);

/* `has_targets` says whether some threads may be waiting already. */
void wall_start(struct wall *wall, bool has_targets);
/* Ends every wait. `drain` takes what is in the program's ring. */
void wall_stop(struct wall *wall, void (*drain)(void *user), void *user);

#endif
