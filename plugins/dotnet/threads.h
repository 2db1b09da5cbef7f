#ifndef DOTNET_THREADS_H
#define DOTNET_THREADS_H

#include "runtime.h"

/* Visits the managed threads, with their whole names: the kernel keeps only 15 bytes of one. */
int threads_visit(struct runtime *runtime,
                  int (*visit)(void *user, const struct sym_runtime_thread *), void *user);

#endif
