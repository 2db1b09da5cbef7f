/* The location of one call. */
#ifndef LUA_FRAMES_H
#define LUA_FRAMES_H

#include "holders.h"

/* Emits a call of the state, anchored in the holder. A C function's is emitted only if its caller's
 * code names it: the machine's stack has the rest. */
int frame_emit(struct runtime *runtime, sym_walk *walk, const struct state *state, size_t call,
               const struct holder *holder);

#endif
