/* The VM's Java threads, with the names of their java.lang.Thread objects. */
#ifndef JVM_THREADS_H
#define JVM_THREADS_H

#include "jvm.h"

uint64_t threads_count(const struct jvm *jvm);
int threads_list(struct jvm *jvm, uint32_t flags,
                 int (*visit)(void *user, const struct sym_runtime_thread *), void *user);

/* Sets up `names`, once the VM's options are known. */
void threads_prepare(struct jvm *jvm);
/* For each of the VM's frames: names the sampled thread, and the virtual one that it carries. */
int threads_step(struct jvm *jvm, sym_walk *walk, uint64_t sp);
int threads_capture_plan(struct jvm *jvm, struct sym_plan *plan);

/* The plan's note of the handle of a virtual thread that is mounted. */
static inline uint64_t threads_mounted_key(const struct jvm *jvm)
{
    return jvm->names.key + 8;
}

#endif
