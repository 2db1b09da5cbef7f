/* Finds each frame's file, turns what was printed into an ELF address, and checks that the file is
 * the one that ran. Few forms print a build ID, so whatever else they say is compared. */
#ifndef SYMTOOL_RESOLVE_PLACING_H
#define SYMTOOL_RESOLVE_PLACING_H

#include "resolve/locator.h"
#include "resolve/reference.h"

#define PAGE_MASK UINT64_C(0xfff)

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

/* ---- For the files that make up a placer ---- */

static inline void binary_doubt(struct binary *binary, enum fit fit)
{
    binary->fit = SYM_MAX(binary->fit, fit);
}

/* Places a reference by its name. */
int placer_place_symbol(struct placer *placer, struct binary *binary, struct reference *reference);
bool placer_is_name_of(const char *printed, const char *function);
/* Compares a placed reference with its file. */
int placer_check(struct placer *placer, struct binary *binary, struct reference *reference);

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
