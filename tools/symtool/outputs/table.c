/* The functions by their own time, in a section for each category. */
#include "outputs/functions.h"

#include <inttypes.h>

static void write_value(struct writer *out, const struct weighing *weighing, uint64_t value,
                        uint64_t whole)
{
    write_format(out, "%5.1f%% ", whole ? 100.0 * (double)value / (double)whole : 0);
    if (weighing->by_time)
        write_format(out, "%9.3f  ", (double)value / 1e9);
    else
        write_format(out, "%9" PRIu64 "  ", value);
}

static void write_row(const struct view *view, const struct weighing *weighing,
                      const struct function_total *row, uint64_t whole)
{
    struct writer *out = view->out;
    write_value(out, weighing, row->own, whole);
    write_value(out, weighing, row->total, whole);
    function_write_name(out, row, view->color);
    function_write_place(out, row);
    write_char(out, '\n');
}

/* Returns the row after the section's last. */
static size_t write_section(const struct view *view, const struct function_totals *totals,
                            size_t first)
{
    const struct weighing *weighing = &totals->weighing;
    const struct function_total *rows = totals->rows.items;
    size_t end = first;
    uint64_t sum = 0;
    for (; end < totals->rows.count && rows[end].category == rows[first].category; end++)
        sum += rows[end].own;
    if (rows[first].category) {
        char buffer[32];
        write_string(view->out, first ? "\n" : "");
        write_escaped(view->out, rows[first].category, ESCAPE_TERMINAL);
        write_format(view->out, " %s\n", weighing_describe(weighing, sum, buffer));
    }
    const char *unit = weighing->by_time ? "SECONDS" : "SAMPLES";
    write_format(view->out, "%6s %9s  %6s %9s  %-*s  FUNCTION\n", "OWN", unit, "TOTAL", unit,
                 LANGUAGE_WIDTH, "LANGUAGE");
    /* States are parts of one time, but events have nothing in common. */
    uint64_t whole = weighing->by_event ? sum : weighing->sum;
    for (size_t i = first; i < end && writer_flush_if_full(view->out); i++)
        write_row(view, weighing, &rows[i], whole);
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
    .state_size = sizeof(struct function_totals),
    .finish = finish,
    .free_state = function_totals_free,
};
