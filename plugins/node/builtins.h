/* V8's builtins, which are linked into its ELF file, and what an instruction says of its frame. */
#ifndef NODE_BUILTINS_H
#define NODE_BUILTINS_H

#include "runtime.h"

enum site {
    SITE_BODY = 1,    /* says nothing */
    SITE_NO_FRAME,    /* the return address is where the call put it */
    SITE_PUSHED_FP,   /* it is under the caller's frame pointer */
    SITE_UNFILLED,    /* the frame is linked, but its function's slot is yet to be written */
    SITE_INTERPRETER, /* the return address of the interpreter's call of a bytecode's handler */
    SITE_DEOPTIMIZER, /* that of the call which computes new frames, once the old one is gone */
    SITE_REBUILDING,  /* the instructions around that call, which pop and push those frames */
};

/* `bytes` may be read from `before` bytes earlier, which is 8 or more, to 8 bytes later. */
enum site site_of(const struct layout *layout, const uint8_t *bytes, size_t before, bool exact);

/* The ELF address of a pc in the builtins, or 0. */
uint64_t builtin_address(struct runtime *runtime, uint64_t pc, bool exact);
enum site builtin_site(struct walker *walker, uint64_t address, bool exact);
void builtin_emit(struct walker *walker, uint64_t address, bool exact);

#endif
