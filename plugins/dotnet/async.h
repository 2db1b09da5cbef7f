/* Async methods that have been suspended: who awaits them, and which are pending. */
#ifndef DOTNET_ASYNC_H
#define DOTNET_ASYNC_H

#include "compilations.h"

/* By a method's raw name. */
enum async_role async_role_of(const char *raw);

/* For a frame that has a role, and ends at `cfa`. If its thread is stopped, tells the host who
 * awaits the innermost method that was resumed. The only error is SYM_ENOMEM. */
int async_step(struct runtime *runtime, sym_walk *walk, const struct compilation *method,
               const struct sym_step *step, uint64_t cfa);

/* Visits each chain of pending methods as a task. A large heap is searched only if `always`. */
int async_list(struct runtime *runtime, bool always,
               int (*visit)(void *user, const struct sym_runtime_thread *), void *user);

#endif
