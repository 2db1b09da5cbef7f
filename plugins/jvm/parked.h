/* The virtual threads that are on no carrier. */
#ifndef JVM_PARKED_H
#define JVM_PARKED_H

#include "locks.h"

/* Visits each as a task. `platform` are the VM's other threads. */
int parked_list(struct jvm *jvm, const java_threads *platform,
                int (*visit)(void *user, const struct sym_runtime_thread *), void *user);

#endif
