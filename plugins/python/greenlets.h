/* Suspended greenlets, which gevent and eventlet run on. */
#ifndef PYTHON_GREENLETS_H
#define PYTHON_GREENLETS_H

#include "runtime.h"

/* Visits each, as the `threads` hook does. That reads every object that the collector tracks, but
 * only in a process that has imported greenlet. */
int greenlets_visit(struct runtime *runtime,
                    int (*visit)(void *user, const struct sym_runtime_thread *), void *user);

#endif
