/* Finds each frame's file, turns what was printed into an ELF address, and checks that the file is
 * the one that ran. Few forms print a build ID, so whatever else they say is compared. */
#ifndef SYMTOOL_RESOLVE_PLACING_H
#define SYMTOOL_RESOLVE_PLACING_H

#include "resolve/locator.h"
#include "resolve/reference.h"

/* Set the first two, and zero the rest. */
struct placer {
    struct locator *locator;
    sym_stack *stack;
    const char *folder;                   /* of the text, or NULL */
    SYM_VECTOR(struct binary *) binaries; /* of each reference, or NULL; with its `fit` set */
};

/* Takes one backtrace. A reference whose position is found in its file becomes PLACE_ELF. Returns 0
 * or a SYM_E code. */
int placer_place(struct placer *placer, struct reference *references, size_t count);

/* Leaves the frames of an ELF address in the stack. */
int placer_resolve(struct placer *placer, const struct binary *binary, uint64_t value,
                   uint32_t kind, uint32_t flags);
/* The same for the locations that the stack holds. */
int placer_resolve_located(struct placer *placer);

/* The function that holds the others. The stack must have a frame. */
static inline const struct sym_frame *outermost_frame(const sym_stack *stack)
{
    return sym_stack_frame(stack, sym_stack_frame_count(stack) - 1);
}

#endif
