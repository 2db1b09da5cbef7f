#ifndef DOTNET_THREADS_H
#define DOTNET_THREADS_H

#include "runtime.h"

/* Visits the managed threads, with their whole names: the kernel keeps only 15 bytes of one. */
int threads_visit(struct runtime *runtime,
                  int (*visit)(void *user, const struct sym_runtime_thread *), void *user);

/* Sets up `names`. */
void threads_prepare(struct runtime *runtime);
/* The stack holds all that the frames need, so the plan copies only the thread's name. */
int threads_capture_plan(const struct runtime *runtime, struct sym_plan *plan);

#endif
