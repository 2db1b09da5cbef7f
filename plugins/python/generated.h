/* The machine code that CPython generates: the JIT's, and the trampolines of "-X perf". */
#ifndef PYTHON_GENERATED_H
#define PYTHON_GENERATED_H

#include "native.h"

/* Learns from a walk where the eval loop enters the JIT's code, and takes the line from the
 * innermost of `runtime->frames` if that code has not kept it up to date. */
void generated_review(struct runtime *runtime, struct native_stack *native);

#endif
