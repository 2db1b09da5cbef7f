/* Frames and counts as flame graph tools write them, in folded stacks and elsewhere. */
#ifndef SYMTOOL_FORMATS_READ_LABELS_H
#define SYMTOOL_FORMATS_READ_LABELS_H

#include "formats/read/printed.h"

#define LARGEST_COUNT 1e18

/* For printed_push_text(): a name with its marks and its language's suffix, or a gap. */
bool label_parse(struct printed_stack *stack, char *text, struct sym_frame *frame);
bool label_has_suffix(const char *text);

/* Samples are whole, so counts with fractions are all multiplied by one power of ten. All zeros has
 * seen no count. */
struct count_scale {
    unsigned decimals;
    long double sum;
};

void count_scale_add(struct count_scale *scale, long double count);
/* After the last count. Gives the factor, and warns unless it is 1. */
long double count_scale_finish(const struct count_scale *scale, const char *input);

/* A count above zero stays so. */
static inline uint64_t count_scaled(long double count, long double factor)
{
    long double scaled = SYM_MIN(count * factor, LARGEST_COUNT);
    return scaled > 0 && scaled < 1 ? 1 : (uint64_t)(scaled + 0.5);
}

#endif
