/* The functions by their own time, in a section for each category. */
#include "formats/write/functions.h"

#include <ctype.h>
#include <stdio.h>

#define NARROWEST_VALUE 9

/* The rows of one category. */
struct section {
    const struct measure *measure;
    uint64_t whole;
    int percent_width, value_width;
};

static void write_right(struct writer *out, const char *text, int width)
{
    for (int used = (int)strlen(text); used < width; used++)
        write_char(out, ' ');
    write_string(out, text);
}

static void write_value(struct writer *out, const struct section *section, struct subtotal subtotal)
{
    char buffer[AMOUNT_SIZE];
    write_right(out, percent_describe(subtotal.value, section->whole, subtotal.estimated, buffer),
                section->percent_width);
    write_string(out, "% ");
    write_right(out, measure_number(section->measure, subtotal.value, subtotal.estimated, buffer),
                section->value_width);
    write_string(out, "  ");
}

static void write_row(const struct view *view, const struct section *section,
                      const struct function_total *row)
{
    struct writer *out = view->out;
    write_value(out, section, row->own);
    write_value(out, section, row->total);
    function_write_name(out, row, view->color);
    function_write_place(out, row);
    function_write_marks(out, row);
    write_char(out, '\n');
}

static void write_heading(const struct view *view, struct section *section, struct subtotal sum)
{
    char unit[AMOUNT_SIZE], value[AMOUNT_SIZE];
    snprintf(unit, sizeof unit, "%.24s", measure_unit(section->measure));
    for (char *at = unit; *at; at++)
        *at = isgraph((uint8_t)*at) ? (char)toupper((uint8_t)*at) : '_';
    size_t width = SYM_MAX(
        strlen(unit), strlen(measure_number(section->measure, sum.value, sum.estimated, value)));
    section->value_width = (int)SYM_MAX(width, NARROWEST_VALUE);
    section->percent_width = 5 + sum.estimated;
    write_format(view->out, "%*s %*s  %*s %*s  %-*s  %s\n", section->percent_width + 1, "OWN",
                 section->value_width, unit, section->percent_width + 1, "TOTAL",
                 section->value_width, unit, LANGUAGE_WIDTH, "LANGUAGE",
                 grouping_heading(view->grouping));
}

/* Returns the row after the section's last. */
static size_t write_section(const struct view *view, const struct function_totals *totals,
                            size_t first)
{
    const struct function_total *rows = totals->rows.items;
    const struct measure *measure = &totals->weighing.measures[rows[first].measure];
    size_t end = first;
    struct subtotal sum = totals->sums.items[rows[first].section];
    while (end < totals->rows.count && rows[end].section == rows[first].section)
        end++;
    if (rows[first].category) {
        char buffer[AMOUNT_SIZE];
        write_string(view->out, first ? "\n" : "");
        write_escaped(view->out, rows[first].category, ESCAPE_TERMINAL);
        write_char(view->out, ' ');
        write_escaped(view->out, measure_describe(measure, sum.value, sum.estimated, buffer),
                      ESCAPE_TERMINAL);
        write_char(view->out, '\n');
    }
    /* States are parts of one time, but events have nothing in common. */
    struct section section = {measure, totals->weighing.by_event ? sum.value : measure->sum};
    write_heading(view, &section, sum);
    for (size_t i = first; i < end && writer_flush_if_full(view->out); i++)
        write_row(view, &section, &rows[i]);
    return end;
}

static bool finish(struct view *view)
{
    struct function_totals *totals = view->state;
    if (!function_totals_build(totals, view))
        return false;
    sym_vector_sort(&totals->rows, functions_by_own);
    for (size_t first = 0; first < totals->rows.count;)
        first = write_section(view, totals, first);
    return true;
}

const struct format table_format = {
    .name = "table",
    .suffix = ".table",
    .has_table = true,
    .state_size = sizeof(struct function_totals),
    .finish = finish,
    .free_state = function_totals_free,
};
