/* A call chain that the sampler found by itself. */
#ifndef UNWIND_CHAIN_H
#define UNWIND_CHAIN_H

#include "unwind/step.h"

/* Emits the sample's user chain, with a gap wherever it is known to lack a caller, and at its end
 * unless that is a root. */
void take_user_chain(struct unwinder *unwinder);

#endif
