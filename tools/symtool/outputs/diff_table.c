/* The functions whose share changed most, for a terminal and for programs. */
#include "outputs/diff.h"
#include "outputs/functions.h"

#include <math.h>

#define MOST_ROWS 30 /* in the table */

struct change {
    const struct function_total *function;
    struct shares total, own;
};

struct changes {
    struct function_totals both, before;
    SYM_VECTOR(struct change) rows;
};

static double size_of(struct shares shares)
{
    return fabs(shares.after - shares.before);
}

static int largest_first(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    if (size_of(a->total) != size_of(b->total))
        return size_of(a->total) < size_of(b->total) ? 1 : -1;
    if (size_of(a->own) != size_of(b->own))
        return size_of(a->own) < size_of(b->own) ? 1 : -1;
    return strcmp(a->function->label, b->function->label);
}

static bool find_changes(struct changes *changes, const struct view *view)
{
    struct tables first = diff_side(view->tables, true);
    struct view first_view = *view;
    first_view.tables = &first;
    if (!function_totals_build(&changes->both, view) ||
        !function_totals_build(&changes->before, &first_view))
        return false;
    /* Rows are numbered as they are met, and both sums begin with the same totals. */
    uint64_t sum = changes->both.weighing.sum, sum_before = changes->before.weighing.sum;
    for (size_t i = 0; i < changes->both.rows.count; i++) {
        const struct function_total *both = &changes->both.rows.items[i];
        struct function_total before = {0};
        if (i < changes->before.rows.count)
            before = changes->before.rows.items[i];
        struct change change = {both, shares_of(both->total, before.total, sum, sum_before),
                                shares_of(both->own, before.own, sum, sum_before)};
        if (!sym_vector_push(&changes->rows, change))
            return false;
    }
    sym_vector_sort(&changes->rows, largest_first);
    return true;
}

static void free_changes(void *pointer)
{
    struct changes *changes = pointer;
    function_totals_free(&changes->both);
    function_totals_free(&changes->before);
    sym_vector_free(&changes->rows);
}

static void write_shares(struct writer *out, struct shares shares)
{
    write_format(out, "%+7.1f %6.1f%% %6.1f%%  ", 100 * (shares.after - shares.before),
                 100 * shares.before, 100 * shares.after);
}

static void write_row(const struct view *view, const struct change *change)
{
    struct writer *out = view->out;
    const struct function_total *function = change->function;
    write_shares(out, change->total);
    write_shares(out, change->own);
    function_write_name(out, function, view->color);
    if (function->category) {
        write_char(out, ' ');
        write_escaped(out, function->category, ESCAPE_TERMINAL);
    }
    write_char(out, '\n');
}

static bool finish_table(struct view *view)
{
    struct changes *changes = view->state;
    if (!find_changes(changes, view))
        return false;
    const struct change *rows = changes->rows.items;
    size_t changed = 0;
    while (changed < changes->rows.count &&
           size_of(rows[changed].total) + size_of(rows[changed].own) > 0)
        changed++;
    if (!changed) {
        write_string(view->out, "No function's share changed.\n");
        return true;
    }
    write_format(view->out, "%7s %7s %7s  %7s %7s %7s  %-*s  FUNCTION\n", "TOTAL", "BEFORE",
                 "AFTER", "OWN", "BEFORE", "AFTER", LANGUAGE_WIDTH, "LANGUAGE");
    for (size_t i = 0; i < SYM_MIN(changed, MOST_ROWS); i++)
        write_row(view, &rows[i]);
    if (changed > MOST_ROWS)
        write_format(view->out, "and %zu more, which -o diff.html and -f json list\n",
                     changed - MOST_ROWS);
    return true;
}

static void write_text_member(struct writer *out, const char *name, const char *text)
{
    if (!text)
        return;
    write_format(out, "\"%s\": \"", name);
    write_escaped(out, text, ESCAPE_JSON);
    write_string(out, "\", ");
}

static bool finish_json(struct view *view)
{
    struct changes *changes = view->state;
    struct writer *out = view->out;
    if (!find_changes(changes, view))
        return false;
    for (size_t i = 0; i < changes->rows.count && writer_flush_if_full(out); i++) {
        const struct change *row = &changes->rows.items[i];
        write_char(out, '{');
        write_text_member(out, "function", row->function->label);
        write_text_member(out, "language", row->function->frame->language);
        write_text_member(out, "category", row->function->category);
        write_format(out,
                     "\"total_before\": %.6g, \"total_after\": %.6g, \"own_before\": %.6g, "
                     "\"own_after\": %.6g}\n",
                     row->total.before, row->total.after, row->own.before, row->own.after);
    }
    return true;
}

const struct format diff_table_format = {
    .name = "table",
    .suffix = ".txt",
    .state_size = sizeof(struct changes),
    .finish = finish_table,
    .free_state = free_changes,
};

const struct format diff_json_format = {
    .name = "json",
    .suffix = ".jsonl",
    .state_size = sizeof(struct changes),
    .finish = finish_json,
    .free_state = free_changes,
};
