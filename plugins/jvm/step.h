/* The hooks that turn an address in the code cache into frames. */
#ifndef JVM_STEP_H
#define JVM_STEP_H

#include "jvm.h"

int step_frame(struct jvm *jvm, sym_walk *walk, struct sym_step *step);
int step_describe(struct jvm *jvm, sym_walk *walk, uint64_t address, uint32_t kind);
/* Ends the stack with a gap. Unless the frame was `emitted`, it goes first, with no name. */
int step_give_up(struct jvm *jvm, sym_walk *walk, const struct sym_step *step, uint32_t reason,
                 bool emitted);

#endif
