/* What the unwinder asks of the host. */
#ifndef HOST_WALK_H
#define HOST_WALK_H

#include "host/context.h"

/* The most frames that one stack holds before its gap. */
#define MAX_FRAMES 65536

/* Empties the stack, attaches the runtimes that are due, and lays the sample's windows over the
 * process's memory. `process` may be NULL. walk_end() returns the walk's error. */
void walk_begin(sym_walk *walk, sym_context *context, sym_process *process,
                const struct sym_sample *sample, sym_stack *stack);
int walk_end(sym_walk *walk);

/* As the host's `emit`. SYM_ELIMIT past MAX_FRAMES, though there is always room for a gap. */
int walk_emit(sym_walk *walk, struct sym_location location, uint64_t anchor);

/* False if the walk has failed, or if the stack is full and now has its gap. */
static inline bool walk_has_room(sym_walk *walk)
{
    if (walk->stack->locations.count < MAX_FRAMES)
        return !walk->error;
    walk_emit(walk, sym_location_gap(SYM_REASON_TOO_DEEP), 0);
    return false;
}

/* As the host's `emit_from_perf_map`. */
int walk_perf_map_address(sym_walk *walk, uint64_t address, uint32_t kind);

/* Each emits at least one location. `kind` is an enum sym_address_kind. */
void walk_kernel_address(sym_walk *walk, uint64_t address, uint32_t kind);
/* An absolute address: in a module, else as a runtime or the perf map knows it, else unnamed. */
void walk_user_address(sym_walk *walk, uint64_t address, uint32_t kind);

/* Offers a frame outside every module to the runtimes, and returns an enum sym_step_result. If none
 * wants it, emits it as the perf map knows it or else unnamed, and returns SYM_STEP_ANALYZE. So it
 * always emits, and never returns SYM_STEP_NOT_MINE. */
int walk_step_generated(sym_walk *walk, struct sym_step *step);

/* Asks the runtimes for the caller of a frame that has switched stacks, and returns an enum
 * sym_step_result. */
int walk_switch_stack(sym_walk *walk, struct sym_step *step);

/* Flags the frames that the host's `fold_callers` was last called for. */
void walk_finish_fold(sym_walk *walk);

/* Whether any runtime's `walk` can run, and so whether `stack->native` is needed. */
bool walk_has_interpreter(const sym_walk *walk);
/* Whether runtime `index` is an interpreter whose frames can't be read for this sample. */
bool walk_lacks_interpreter(const sym_walk *walk, size_t index);
/* Fills `stack->interpreted` from runtime `index`, which reads `stack->native`. False if that
 * runtime's `walk` can't run. */
bool walk_interpreter(sym_walk *walk, size_t index);

#endif
