/* Two profiles in one set of tables, under names that match across runs. The page and the SVG show
 * such tables as a comparison. */
#ifndef SYMTOOL_OUTPUTS_DIFF_H
#define SYMTOOL_OUTPUTS_DIFF_H

#include "outputs/format.h"

/* Among an origin's flags: its samples are those of the first profile. */
enum { ORIGIN_BEFORE = 1 << 16 };

static inline double share_of(uint64_t part, uint64_t whole)
{
    return part ? (double)part / (double)whole : 0;
}

/* Fills `merged`, which is empty, with the totals of `before` and then those of `after`. It owns
 * its text. False when memory ran out. */
bool diff_merge(struct tables *merged, const struct tables *before, const struct tables *after);

/* Writes a function's name without what changes from one build or run to the next: the arguments of
 * generics, the numbers of lambdas, and compilers' suffixes. Adds a NUL. */
void diff_write_stable_name(struct writer *out, const char *name);

/* The functions of merged tables, those whose share changed most first. */
extern const struct format diff_table_format, diff_json_format;

#endif
