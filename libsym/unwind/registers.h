/* The registers of frames that have already been unwound, for interpreters that keep their state
 * in them. */
#ifndef UNWIND_REGISTERS_H
#define UNWIND_REGISTERS_H

#include "unwind/step.h"

/* Serves the host's `native_registers` from now on. The cursor can no longer be moved. */
void registers_offer(struct unwinder *unwinder);

#endif
