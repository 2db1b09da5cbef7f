/* Which virtual thread a sampled thread carried. */
#ifndef JVM_CARRIERS_H
#define JVM_CARRIERS_H

#include "jvm.h"

/* The plan's note of the handle of a virtual thread that is mounted. */
static inline uint64_t carrier_note(const struct jvm *jvm)
{
    return jvm->names.key + 8;
}

/* Call it for each of the VM's frames. It names the virtual thread if the sample has its handle.
 * The only error is SYM_ENOMEM. */
int carrier_step(struct jvm *jvm, sym_walk *walk, uint64_t sp);
/* For a sample of the stack alone. The walker's caller is the frame that entered a continuation. */
void carrier_name_by_stack(struct walker *walker);

#endif
