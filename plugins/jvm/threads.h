/* The VM's Java threads, with the names of their java.lang.Thread objects. */
#ifndef JVM_THREADS_H
#define JVM_THREADS_H

#include "jvm.h"

uint64_t threads_count(const struct jvm *jvm);
int threads_list(struct jvm *jvm, uint32_t flags,
                 int (*visit)(void *user, const struct sym_runtime_thread *), void *user);

/* Sets up `names`, once the VM's options are known. */
void threads_prepare(struct jvm *jvm);
int threads_capture_plan(struct jvm *jvm, struct sym_plan *plan);

/* A JavaThread's handle of the virtual thread that is mounted, or else of its own object. */
uint64_t threads_current_handle(const struct jvm *jvm, uint64_t thread);

#endif
