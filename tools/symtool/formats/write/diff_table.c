/* The functions that changed most, for a terminal and for programs. */
#include "formats/write/comparison.h"
#include "formats/write/diff.h"
#include "formats/write/functions.h"

#include <math.h>
#include <stdio.h>

#define MOST_ROWS 30 /* in the table */
#define NARROWEST_COLUMN 7

struct changed_row {
    const struct function_total *row;
    struct change total, own;
};

struct changes {
    struct comparison comparison;
    struct function_totals both;
    SYM_VECTOR(struct changed_row) rows;
    int width; /* of a column of figures */
};

static double size_of(struct change change)
{
    double size = fabs(change.after - change.before);
    return size > 1e-9 * change.before ? size : 0; /* the rest is rounding */
}

static bool is_clear(const struct changed_row *row)
{
    return row->total.is_clear || row->own.is_clear;
}

static int largest_first(const void *left, const void *right)
{
    const struct changed_row *a = left, *b = right;
    if (is_clear(a) != is_clear(b))
        return is_clear(b) - is_clear(a);
    if (size_of(a->total) != size_of(b->total))
        return size_of(a->total) < size_of(b->total) ? 1 : -1;
    if (size_of(a->own) != size_of(b->own))
        return size_of(a->own) < size_of(b->own) ? 1 : -1;
    return strcmp(a->row->function->label, b->row->function->label);
}

static struct change change_of(const struct changes *changes, enum basis basis, struct subtotal sum)
{
    return comparison_change(&changes->comparison, basis, sum.value, sum.before);
}

static bool find_changes(struct changes *changes, const struct view *view)
{
    changes->comparison = comparison_of(view);
    if (!function_totals_build(&changes->both, view))
        return false;
    enum basis basis = changes->comparison.basis;
    for (size_t i = 0; i < changes->both.rows.count; i++) {
        const struct function_total *row = &changes->both.rows.items[i];
        struct changed_row changed = {row, change_of(changes, basis, row->total),
                                      change_of(changes, basis, row->own)};
        if (!sym_vector_push(&changes->rows, changed))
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

static void write_change(const struct view *view, struct change change, bool estimated)
{
    const struct changes *changes = view->state;
    const struct comparison *comparison = &changes->comparison;
    const char *percent = comparison_is_in_percent(comparison) ? "%" : "";
    char buffer[AMOUNT_SIZE];
    double difference =
        copysign(size_of(change), size_of(change) > 0 ? change.after - change.before : 1);
    bool is_colored = view->color && change.is_clear;
    write_format(view->out, "%s%*s%s",
                 !is_colored      ? ""
                 : difference > 0 ? "\033[31m"
                                  : "\033[34m",
                 changes->width, comparison_number(comparison, difference, true, estimated, buffer),
                 is_colored ? "\033[0m" : "");
    const double sides[] = {change.before, change.after};
    for (size_t i = 0; i < SYM_COUNT(sides); i++)
        write_format(view->out, " %*s%s", changes->width - (int)strlen(percent),
                     comparison_number(comparison, sides[i], false, estimated, buffer), percent);
    write_string(view->out, "  ");
}

static void write_row(const struct view *view, const struct changed_row *changed)
{
    struct writer *out = view->out;
    const struct function_total *function = changed->row;
    write_change(view, changed->total, function->total.estimated);
    write_change(view, changed->own, function->own.estimated);
    function_write_name(out, function, view->color);
    if (function->category) {
        write_char(out, ' ');
        write_escaped(out, function->category, ESCAPE_TERMINAL);
    }
    function_write_marks(out, function);
    write_char(out, '\n');
}

static void write_whole(const struct view *view, const struct comparison *comparison)
{
    char buffer[512];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    for (size_t i = 0; i < SIDE_COUNT; i++)
        if (!comparison->sides[i].sum && !comparison->has_total)
            write_format(view->out, "Nothing was recorded %s, so no change is known.\n",
                         i == BEFORE ? "before" : "after");
    comparison_describe_whole(comparison, &text);
    if (!text.length)
        return;
    write_escaped(view->out, buffer, ESCAPE_TERMINAL);
    write_char(view->out, '\n');
    comparison_write_caption(view->out, comparison, ESCAPE_TERMINAL);
    write_char(view->out, '\n');
}

static void write_heading(const struct view *view, struct changes *changes)
{
    const struct comparison *comparison = &changes->comparison;
    uint64_t before = comparison->sides[BEFORE].sum;
    struct change whole = comparison_change(comparison, comparison->basis,
                                            before + comparison->sides[AFTER].sum, before);
    char widest[AMOUNT_SIZE];
    comparison_number(comparison, SYM_MAX(whole.before, whole.after), true, true, widest);
    int width = changes->width = (int)SYM_MAX(strlen(widest), NARROWEST_COLUMN);
    for (size_t i = 0; i < 2; i++)
        write_format(view->out, "%*s %*s %*s  ", width, i ? "OWN" : "TOTAL", width, "BEFORE", width,
                     "AFTER");
    write_format(view->out, "%-*s  %s\n", LANGUAGE_WIDTH, "LANGUAGE",
                 grouping_heading(view->grouping));
}

static bool finish_table(struct view *view)
{
    struct changes *changes = view->state;
    if (!find_changes(changes, view))
        return false;
    write_whole(view, &changes->comparison);
    const struct changed_row *rows = changes->rows.items;
    size_t changed = 0;
    while (changed < changes->rows.count &&
           size_of(rows[changed].total) + size_of(rows[changed].own) > 0)
        changed++;
    if (!changed) {
        write_string(view->out, changes->comparison.basis == BASIS_SHARE
                                    ? "No function's share changed.\n"
                                    : "No function changed.\n");
        return true;
    }
    write_heading(view, changes);
    bool has_both = changes->comparison.has_total ||
                    (changes->comparison.sides[BEFORE].sum && changes->comparison.sides[AFTER].sum);
    for (size_t i = 0; i < SYM_MIN(changed, MOST_ROWS); i++) {
        if (has_both && !is_clear(&rows[i]) && (!i || is_clear(&rows[i - 1])))
            write_string(view->out, "Within sampling noise:\n");
        write_row(view, &rows[i]);
    }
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
    bool is_qualified = !row->function->is_group && frame->function &&
                        strcmp(frame->function, row->function->label) != 0;
    write_text_member(out, "function", row->function->label);
    write_text_member(out, "name", is_qualified ? frame->function : NULL);
    write_text_member(out, "language", frame->language);
    write_text_member(out, "category", row->category);
    write_flags_member(out, marked_flags(&row->marked) | marked_flags(&row->marked_before));
    if (row->total.estimated)
        write_string(out, "\"estimated\": true, ");
}

static void write_pair(struct writer *out, const char *name, struct change change)
{
    write_format(out, "\"%s_before\": %.6g, \"%s_after\": %.6g, ", name, change.before, name,
                 change.after);
}

static bool finish_json(struct view *view)
{
    struct changes *changes = view->state;
    struct writer *out = view->out;
    if (!find_changes(changes, view))
        return false;
    const struct comparison *comparison = &changes->comparison;
    bool is_time = comparison->has_total && comparison->measure.kind == MEASURE_TIME;
    for (size_t i = 0; i < changes->rows.count && writer_flush_if_full(out); i++) {
        const struct function_total *row = changes->rows.items[i].row;
        write_char(out, '{');
        write_members(out, row);
        write_pair(out, "total", change_of(changes, BASIS_SHARE, row->total));
        write_pair(out, "own", change_of(changes, BASIS_SHARE, row->own));
        if (is_time && comparison->has_rate)
            write_pair(out, "cores",
                       row->is_waiting ? (struct change){0}
                                       : change_of(changes, BASIS_RATE, row->total));
        if (is_time)
            write_pair(out, "seconds", change_of(changes, BASIS_TOTAL, row->total));
        write_format(out, "\"significant\": %s}\n",
                     is_clear(&changes->rows.items[i]) ? "true" : "false");
    }
    return true;
}

const struct format diff_table_format = {
    .name = "table",
    .suffix = ".txt",
    .has_table = true,
    .state_size = sizeof(struct changes),
    .finish = finish_table,
    .free_state = free_changes,
};

const struct format diff_json_format = {
    .name = "json",
    .suffix = ".jsonl",
    .has_table = true,
    .state_size = sizeof(struct changes),
    .finish = finish_json,
    .free_state = free_changes,
};
