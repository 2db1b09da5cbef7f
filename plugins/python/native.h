/* What the machine's frames are to Python. */
#ifndef PYTHON_NATIVE_H
#define PYTHON_NATIVE_H

#include "runtime.h"

enum native_role {
    ROLE_FOREIGN,   /* outside the interpreter */
    ROLE_BUILTIN,   /* the interpreter's, doing work that a program asked for */
    ROLE_MACHINERY, /* the interpreter's, on the way from one function to the next */
    ROLE_EVAL,
};

struct native_stack {
    struct sym_native_frame *frames;
    uint8_t *roles; /* an enum native_role for each */
    size_t count;
};

/* Fetches the walk's frames, and flags the eval loop and the machinery SYM_FRAME_INTERNAL. */
int native_classify(struct runtime *runtime, sym_walk *walk, struct native_stack *stack);

/* These return an index from `from` on, or else the count of frames. */
size_t native_find(const struct native_stack *stack, size_t from, enum native_role at_least);
size_t native_find_holder(const struct native_stack *stack, size_t from, uint64_t address);

/* A greenlet runs on top of the stack of whatever started it, and those frames may since have been
 * overwritten. Ends the stack at a greenlet's root, if one is from `from` on. */
void native_end_at_greenlet(struct runtime *runtime, sym_walk *walk, struct native_stack *stack,
                            size_t from);

#endif
