/* Counts stacks by their printed text, which merges those that differ only in what a view leaves
 * out. All zeros is empty. */
#ifndef SYMTOOL_FORMATS_WRITE_TALLY_H
#define SYMTOOL_FORMATS_WRITE_TALLY_H

#include "formats/write/format.h"
#include "formats/write/weighing.h"

struct tally_row {
    const char *text;
    struct amount amount; /* estimated if any part is */
    uint32_t id;          /* its index before sorting */
};

struct tally {
    SYM_VECTOR(struct tally_row) rows;
    struct intern_table texts;
};

/* Adds to the row of the text, and returns it, or NULL when memory ran out. It is valid until the
 * next call. The text must differ between measures. */
struct tally_row *tally_add(struct tally *tally, const struct writer *text, struct amount amount);
void tally_free(void *tally);

/* Orders for sorting the rows. */
int tally_by_text(const void *left, const void *right);
int tally_largest_first(const void *left, const void *right);

#endif
