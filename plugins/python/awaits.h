/* A suspended task's chain of awaits, read while the process runs. */
#ifndef PYTHON_AWAITS_H
#define PYTHON_AWAITS_H

#include "states.h"

/* A coroutine or generator of a chain. While these words stay the same, it has not been resumed. */
struct await_link {
    uint64_t generator, code, instruction, awaited;
};

/* Buffers for one listing. All zeros but for `reader` is the beginning. */
struct await_chain {
    struct reader *reader;
    struct sym_map kinds; /* a type, to an enum awaitable */
    SYM_VECTOR(struct await_link) links;
    SYM_VECTOR(struct sym_location) locations; /* innermost first */
};

/* Reads the chain of a task that runs `coroutine` and waits for the future `waiter`, if any.
 * Returns 0, SYM_ENOMEM, or SYM_ENOENT if the task is running or done. */
int awaits_read(struct await_chain *chain, uint64_t coroutine, uint64_t waiter);

/* Whether the latest chain is still there. Call the host's `forget_reads` first. */
bool awaits_still_hold(struct await_chain *chain);

void awaits_free(struct await_chain *chain);

#endif
