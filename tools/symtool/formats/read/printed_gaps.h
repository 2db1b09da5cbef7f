/* Gaps in the printed stacks of a recording. */
#ifndef SYMTOOL_FORMATS_READ_PRINTED_GAPS_H
#define SYMTOOL_FORMATS_READ_PRINTED_GAPS_H

#include "formats/read/holes.h"
#include "formats/read/printed.h"

/* All zeros is empty. */
struct printed_gaps {
    struct holes holes;
    SYM_VECTOR(uint8_t) parts; /* by the profile's number for a frame; 0 until it is needed */
};

/* Puts a gap into the stack wherever frames are missing from it. */
void printed_gaps_insert(struct printed_gaps *gaps, struct printed_stack *stack);
void printed_gaps_free(struct printed_gaps *gaps);

#endif
