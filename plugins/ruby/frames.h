/* A thread's control frames. */
#ifndef RUBY_FRAMES_H
#define RUBY_FRAMES_H

#include "runtime.h"

#define ENV_DEPTH_MAX 256 /* of blocks inside blocks */
#define ENV_POINTER_MASK (~UINT64_C(3))

/* Why a reader of the sample has failed. */
uint32_t failure_reason(const struct sym_sample *sample);

/* Fills the runtime's `frames`, innermost first. A list that breaks ends with a gap.
 * `is_compiled` says that the innermost frame may be running a JIT's code. */
int frames_read(struct runtime *runtime, struct sym_reader *reader, const struct sym_sample *sample,
                const struct context *context, bool is_compiled);

#endif
