/* Walks the machine's stack in user mode. */
#ifndef UNWIND_NATIVE_H
#define UNWIND_NATIVE_H

#include "unwind/step.h"

/* Emits the frames from the sample's registers, which have a pc, up to the root or a gap. With
 * `with_extents`, each location but that gap also gets an entry in `stack->native`. */
void unwind_native(struct unwinder *unwinder, bool exact, bool with_extents);

#endif
