/* asyncio's suspended tasks. */
#ifndef PYTHON_TASKS_H
#define PYTHON_TASKS_H

#include "runtime.h"

/* Visits each, as the `threads` hook does. `with_names` adds its own and its awaiter's. */
int tasks_visit(struct runtime *runtime, bool with_names,
                int (*visit)(void *user, const struct sym_runtime_thread *), void *user);

#endif
