/* Each function's own and total time. Frames with the same label and language are one function. */
#ifndef SYMTOOL_OUTPUTS_FUNCTIONS_H
#define SYMTOOL_OUTPUTS_FUNCTIONS_H

#include "outputs/format.h"
#include "outputs/weighing.h"

struct function_total {
    const char *label;
    const char *category;          /* or NULL. A function has a row in each of its categories. */
    const struct sym_frame *frame; /* the first of its frames */
    const char *place;             /* its file, else its module; NULL if it has none or several */
    uint64_t own;                  /* where it is the innermost frame that is shown */
    uint64_t total;                /* where it is in the stack, however often */
    size_t counted_in;             /* the last total that added to it, plus 1 */
};

/* All zeros is empty. The rows' text lives as long as this and the tables do. */
struct function_totals {
    SYM_VECTOR(struct function_total) rows;
    struct weighing weighing; /* the unit of the rows, and their whole */
    struct intern_table texts, keys;
    struct sym_map frame_rows; /* category and frame -> row + 1 */
};

/* Adds up the view's totals. False when memory ran out. */
bool function_totals_build(struct function_totals *totals, const struct view *view);
void function_totals_free(void *totals);

#define LANGUAGE_WIDTH 10

/* For a terminal: the language in a column of that width, and the label. */
void function_write_name(struct writer *out, const struct function_total *row, bool color);
/* "  (app.py)" for a terminal, if the place says more than the label does. */
void function_write_place(struct writer *out, const struct function_total *row);

/* Orders for sorting the rows: by category, and then the largest first. */
int functions_by_own(const void *left, const void *right);
int functions_by_total(const void *left, const void *right);

#endif
