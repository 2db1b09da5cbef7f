/* asyncio's suspended tasks. */
#ifndef PYTHON_TASKS_H
#define PYTHON_TASKS_H

#include "runtime.h"

/* Visits each, as the `threads` hook does. Before 3.11 there are none. */
int tasks_visit(struct runtime *runtime,
                int (*visit)(void *user, const struct sym_runtime_thread *), void *user);

#endif
