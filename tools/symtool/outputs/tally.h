/* Counts stacks by their printed text, which merges those that differ only in what a view leaves
 * out. All zeros is empty. */
#ifndef SYMTOOL_OUTPUTS_TALLY_H
#define SYMTOOL_OUTPUTS_TALLY_H

#include "outputs/format.h"
#include "outputs/weighing.h"

struct tally_row {
    const char *text;
    uint64_t value;
};

struct tally {
    SYM_VECTOR(struct tally_row) rows;
    struct weighing weighing; /* of the rows' values */
    struct intern_table texts;
};

/* Has `print` write each of the view's totals, to a view of its own. False when memory ran out. */
bool tally_totals(struct tally *tally, const struct view *view,
                  void (*print)(const struct view *view, const struct entry *total));
void tally_free(void *tally);

/* Orders for sorting the rows. */
int tally_by_text(const void *left, const void *right);
int tally_commonest_first(const void *left, const void *right);

#endif
