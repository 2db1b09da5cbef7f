/* Two profiles in one set of tables, under names that match across runs. The page and the SVG show
 * such tables as a comparison. */
#ifndef SYMTOOL_FORMATS_WRITE_DIFF_H
#define SYMTOOL_FORMATS_WRITE_DIFF_H

#include "formats/write/frames.h"
#include "formats/write/weighing.h"

/* Among an origin's flags: its samples are those of the first profile. */
enum { ORIGIN_BEFORE = 1 << 16 };

/* Fills `merged`, which is empty, with the totals of `before` and then those of `after`. It owns
 * its text. Either may have no samples. With `pairs_names`, two runs that each have one process or
 * service are compared whatever its names. False when memory ran out. */
bool diff_merge(struct tables *merged, const struct tables *before, const struct tables *after,
                bool pairs_names);

/* The merged tables with one side's totals. It borrows all that it holds. */
struct tables diff_side(const struct tables *merged, bool before);
/* Each side has its own, since they may differ in unit. It borrows the merged tables. With only one
 * profile, that is `after`. */
struct weighing diff_weighing(const struct tables *merged, bool before);

/* For how long a side was recorded, or 0 if that is not known. */
static inline uint64_t diff_recorded_ns(const struct tables *merged, bool before)
{
    return before ? merged->before_ns : merged->coverage.length_ns;
}

static inline bool diff_is_before(const struct tables *merged, const struct entry *total)
{
    return tables_origin(merged, total->origin)->flags & ORIGIN_BEFORE;
}

static inline bool diff_is_comparison(const struct tables *tables)
{
    return tables->is_comparison;
}

/* False if their shares mean different things, as when only one side holds waiting time. */
bool diff_sides_are_alike(const struct tables *merged);

/* marked_describe() of each mark's larger share: the sides' values can't be added together. */
const char *diff_describe_marks(struct marked before, uint64_t total_before, struct marked after,
                                uint64_t total_after, char buffer[static MARKS_SIZE]);

/* Writes a function's name without what changes from one build or run to the next: the arguments of
 * generics, the numbers of lambdas, and compilers' suffixes. Adds a NUL. */
void diff_write_stable_name(struct writer *out, const char *name);

/* The functions of merged tables, those that changed most first. */
extern const struct format diff_table_format, diff_json_format;

#endif
