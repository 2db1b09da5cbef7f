/* Node 24's Maglev keeps no position table. But each call has a safepoint, which leads to the
 * deoptimizer's recipe for the interpreter's frames there: a translation. */
#ifndef NODE_SAFEPOINTS_H
#define NODE_SAFEPOINTS_H

#include "code.h"

/* Fills the code's positions and inlinings, for its return addresses alone. `object` is the Code,
 * and `data` its deoptimization data. */
void safepoints_read(struct heap *heap, uint64_t object, uint64_t data, struct code *code);

#endif
