#include "formats/write/functions.h"

#include "formats/write/diff.h"
#include "formats/write/text.h"

#include <libsym/kit/text.h>

static const char *place_of(const struct sym_frame *frame)
{
    return frame->file ? frame->file : frame->module;
}

/* A category's number, its text and its measure. */
struct section {
    uint32_t id, measure;
    const char *text;
    bool is_waiting;
};

static struct function_total *row_of(struct function_totals *totals, struct section section,
                                     uint32_t frame)
{
    uint64_t key = (uint64_t)section.id << 32 | names_function(&totals->names, frame);
    uint64_t known = sym_map_get(&totals->function_rows, key);
    const char *place = place_of(tables_frame(totals->weighing.tables, frame));
    if (!known) {
        struct function_total row = {
            names_of(&totals->names, frame), section.text, section.id, section.measure, place,
            .is_waiting = section.is_waiting};
        known = totals->rows.count + 1;
        if (!sym_vector_push(&totals->rows, row) ||
            !sym_map_put(&totals->function_rows, key, known))
            return NULL;
    }
    struct function_total *row = &totals->rows.items[known - 1];
    if (row->place != place)
        row->place = NULL;
    return row;
}

static void add_to(struct subtotal *subtotal, struct amount amount, bool before)
{
    subtotal->value += amount.value;
    subtotal->before += before ? amount.value : 0;
    subtotal->estimated |= amount.estimated;
}

static bool add_total(struct function_totals *totals, const struct view *view, size_t index)
{
    const struct entry *total = &view->tables->totals.items[index];
    bool before = diff_is_before(view->tables, total);
    const struct weighing *weighing = before ? &totals->before : &totals->weighing;
    struct amount amount = weighing_amount(weighing, total);
    char buffer[CATEGORY_SIZE];
    const char *text = weighing_category(weighing, total, buffer);
    struct section section = {
        intern(&totals->categories, text ? text : "", text ? strlen(text) : 0), amount.measure};
    if (section.id == NO_ID || !view_show(view, total->stack, &totals->shown))
        return false;
    if (section.id == totals->sums.count && !sym_vector_push(&totals->sums, (struct subtotal){0}))
        return false;
    add_to(&totals->sums.items[section.id], amount, before);
    section.is_waiting = !origin_is_on_cpu(tables_origin(view->tables, total->origin));
    section.text = text ? totals->categories.entries.items[section.id].bytes : NULL;
    for (size_t i = 0; i < totals->shown.count; i++) {
        struct shown_frame shown = totals->shown.items[i];
        struct function_total *row = row_of(totals, section, shown.id);
        if (!row)
            return false;
        if (!i)
            add_to(&row->own, amount, before);
        if (row->counted_in != index + 1) {
            add_to(&row->total, amount, before);
            row->counted_in = index + 1;
            row->counted_marks = 0;
        }
        if (shown.marks) {
            marked_add(before ? &row->marked_before : &row->marked,
                       shown.marks & ~row->counted_marks, amount.value);
            row->counted_marks |= shown.marks;
        }
    }
    return true;
}

bool function_totals_build(struct function_totals *totals, const struct view *view)
{
    totals->before = diff_weighing(view->tables, true);
    totals->weighing = diff_weighing(view->tables, false);
    bool built = names_build_for(&totals->names, view, NULL) && names_group(&totals->names, view);
    for (size_t i = 0; built && i < view->tables->totals.count; i++)
        built = add_total(totals, view, i);
    return built;
}

void function_totals_free(void *pointer)
{
    struct function_totals *totals = pointer;
    sym_vector_free(&totals->rows);
    names_free(&totals->names);
    intern_table_free(&totals->categories);
    sym_vector_free(&totals->sums);
    sym_map_free(&totals->function_rows);
    sym_vector_free(&totals->shown);
}

void function_write_name(struct writer *out, const struct function_total *row, bool color)
{
    const char *language = row->function->mixes_languages ? NULL : row->function->frame->language;
    write_padded(out, language ? language : "-", LANGUAGE_WIDTH);
    write_string(out, "  ");
    if (color)
        text_write_color(out, row->function->frame);
    write_escaped(out, row->function->label, ESCAPE_TERMINAL);
    write_string(out, color ? "\033[0m" : "");
}

void function_write_place(struct writer *out, const struct function_total *row)
{
    const struct named_function *function = row->function;
    if (function->is_group) {
        if (function->frame->function && !function->mixes_functions) {
            write_string(out, "  (");
            write_escaped(out, function->frame->function, ESCAPE_TERMINAL);
            write_char(out, ')');
        }
        return;
    }
    bool label_has_it =
        function->unplaced != function->label && !(function->has_module && function->frame->file);
    if (function->frame->function && row->place && row->place[0] != '[' && !label_has_it) {
        write_string(out, "  (");
        write_escaped(out, sym_base_name(row->place), ESCAPE_TERMINAL);
        write_char(out, ')');
    }
}

void function_write_marks(struct writer *out, const struct function_total *row)
{
    char buffer[MARKS_SIZE];
    write_string(out, diff_describe_marks(row->marked_before, row->total.before, row->marked,
                                          row->total.value - row->total.before, buffer));
}

static int compare(const struct function_total *a, const struct function_total *b, bool own_first)
{
    if (a->category != b->category)
        return strcmp(a->category ? a->category : "", b->category ? b->category : "");
    if (a->own.value != b->own.value && (own_first || a->total.value == b->total.value))
        return a->own.value < b->own.value ? 1 : -1;
    if (a->total.value != b->total.value)
        return a->total.value < b->total.value ? 1 : -1;
    return strcmp(a->function->label, b->function->label);
}

int functions_by_own(const void *left, const void *right)
{
    return compare(left, right, true);
}

int functions_by_total(const void *left, const void *right)
{
    return compare(left, right, false);
}
