/* The functions whose share changed most, for a terminal and for programs. */
#include "formats/write/diff.h"
#include "formats/write/functions.h"

#include <math.h>
#include <stdio.h>

#define MOST_ROWS 30 /* in the table */

struct change {
    const struct function_total *row;
    struct shares total, own;
};

struct changes {
    struct function_totals both;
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
    return strcmp(a->row->function->label, b->row->function->label);
}

static bool find_changes(struct changes *changes, const struct view *view)
{
    if (!function_totals_build(&changes->both, view))
        return false;
    uint64_t sum_before = weighing_sum(&changes->both.before);
    uint64_t sum = sum_before + weighing_sum(&changes->both.weighing);
    for (size_t i = 0; i < changes->both.rows.count; i++) {
        const struct function_total *row = &changes->both.rows.items[i];
        struct change change = {row,
                                shares_of(row->total.value, row->total.before, sum, sum_before),
                                shares_of(row->own.value, row->own.before, sum, sum_before)};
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
    sym_vector_free(&changes->rows);
}

static void write_shares(struct writer *out, struct shares shares, bool estimated)
{
    const char *about = estimated ? "~" : "";
    char change[32], before[32], after[32];
    snprintf(change, sizeof change, "%s%+.1f", about, 100 * (shares.after - shares.before));
    snprintf(before, sizeof before, "%s%.1f", about, 100 * shares.before);
    snprintf(after, sizeof after, "%s%.1f", about, 100 * shares.after);
    write_format(out, "%7s %6s%% %6s%%  ", change, before, after);
}

static void write_row(const struct view *view, const struct change *change)
{
    struct writer *out = view->out;
    const struct function_total *function = change->row;
    write_shares(out, change->total, function->total.estimated);
    write_shares(out, change->own, function->own.estimated);
    function_write_name(out, function, view->color);
    if (function->category) {
        write_char(out, ' ');
        write_escaped(out, function->category, ESCAPE_TERMINAL);
    }
    function_write_marks(out, function);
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

static void write_members(struct writer *out, const struct function_total *row)
{
    const struct sym_frame *frame = row->function->frame;
    bool is_qualified = frame->function && strcmp(frame->function, row->function->label) != 0;
    write_text_member(out, "function", row->function->label);
    write_text_member(out, "name", is_qualified ? frame->function : NULL);
    write_text_member(out, "language", frame->language);
    write_text_member(out, "category", row->category);
    write_flags_member(out, marked_flags(&row->marked) | marked_flags(&row->marked_before));
    if (row->total.estimated)
        write_string(out, "\"estimated\": true, ");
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
        write_members(out, row->row);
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
