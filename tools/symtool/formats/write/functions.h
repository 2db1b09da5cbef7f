/* Each function's own and total time; or with the view's grouping, each line's, file's or module's.
 */
#ifndef SYMTOOL_FORMATS_WRITE_FUNCTIONS_H
#define SYMTOOL_FORMATS_WRITE_FUNCTIONS_H

#include "formats/write/frames.h"
#include "formats/write/groups.h"
#include "formats/write/weighing.h"

struct subtotal {
    uint64_t value;
    uint64_t before; /* the part from the first of two profiles that are compared */
    bool estimated;
};

struct function_total {
    const struct named_function *function;
    const char *category;  /* or NULL. A function has a row in each of its categories. */
    uint32_t section;      /* the category's index in `sums` */
    uint32_t measure;      /* of the category, in the weighing */
    const char *place;     /* its file, else its module; NULL if it has none or several */
    struct subtotal own;   /* where it is the innermost frame that is shown */
    struct subtotal total; /* where it is in the stack, however often */
    struct marked marked;  /* of the total */
    struct marked marked_before;
    size_t counted_in;     /* the last total that added to it, plus 1 */
    uint8_t counted_marks; /* that it had there */
    bool is_waiting;
};

/* All zeros is empty. The rows' text lives as long as this and the tables do. */
struct function_totals {
    SYM_VECTOR(struct function_total) rows;
    struct weighing weighing, before; /* the units of the rows, and their wholes */
    struct names names;
    struct intern_table categories;
    SYM_VECTOR(struct subtotal) sums; /* of each category, with the stacks that show no frame */
    struct sym_map function_rows;     /* category and function -> row + 1 */
    shown_frames shown;
};

/* Adds up the view's totals. False when memory ran out. */
bool function_totals_build(struct function_totals *totals, const struct view *view);
void function_totals_free(void *totals);

#define LANGUAGE_WIDTH 10

/* For a terminal: the language in a column of that width, and the label. */
void function_write_name(struct writer *out, const struct function_total *row, bool color);
/* "  (app.py)" for a terminal, if the place says more than the label does. Of a group, the
 * function, if it has only one. */
void function_write_place(struct writer *out, const struct function_total *row);
/* Such as " [40% late]", if it has marks. In a comparison, those of the side that has more. */
void function_write_marks(struct writer *out, const struct function_total *row);

/* Orders for sorting the rows: by category, and then the largest first. */
int functions_by_own(const void *left, const void *right);
int functions_by_total(const void *left, const void *right);

#endif
