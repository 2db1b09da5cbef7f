/* One thread's stack as it is now, with as little disturbance as gives a whole one. */
#ifndef SYMTOOL_SAMPLERS_SNAPSHOT_H
#define SYMTOOL_SAMPLERS_SNAPSHOT_H

#include <libsym/kit/vector.h>
#include <libsym/sym.h>

struct snapshot {
    /* The caller sets these. */
    sym_context *context;
    sym_process *process;
    sym_stack *stack;
    int32_t pid;

    SYM_VECTOR(struct sym_location) locations; /* leaf first */
    uint32_t thread_flags;
};

/* Fills `locations` and `thread_flags`. Call it under tracer_run(). SYM_ESRCH if the thread has
 * gone; SYM_EPERM or SYM_EAGAIN if it runs, and may not be stopped or didn't stop. */
int snapshot_take(struct snapshot *snapshot, int32_t tid);

#endif
