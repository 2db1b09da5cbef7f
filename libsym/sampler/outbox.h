/* Copies of stack traces, on their way from the worker to the caller. All zeros is empty. */
#ifndef SAMPLER_OUTBOX_H
#define SAMPLER_OUTBOX_H

#include <libsym/kit/arena.h>
#include <libsym/kit/vector.h>
#include <libsym/tracker.h>

struct outbox {
    SYM_VECTOR(struct sym_stack_trace) traces;
    struct sym_arena arena; /* of what they point to */
};

/* False if it is full, or memory ran out. */
bool outbox_add(struct outbox *outbox, const struct sym_stack_trace *trace);
void outbox_free(struct outbox *outbox);

/* A copy with all that it points to, for free(). NULL when memory ran out. */
struct sym_stack_trace *trace_copy(const struct sym_stack_trace *trace);

#endif
