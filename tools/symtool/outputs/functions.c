#include "outputs/functions.h"

#include "outputs/frames.h"
#include "outputs/text.h"

#include <libsym/kit/text.h>

static const char *text_at(const struct function_totals *totals, uint32_t id)
{
    return totals->texts.entries.items[id].length ? totals->texts.entries.items[id].bytes : NULL;
}

static const char *place_of(const struct sym_frame *frame)
{
    return frame->file ? frame->file : frame->module;
}

static uint32_t add_row(struct function_totals *totals, uint32_t category,
                        const struct sym_frame *frame)
{
    char buffer[FRAME_LABEL_SIZE];
    const char *text = frame_label(frame, buffer);
    uint32_t label = intern(&totals->texts, text, strlen(text));
    uint64_t key[] = {category, label, (uintptr_t)frame->language};
    uint32_t id = label == NO_ID ? NO_ID : intern(&totals->keys, key, sizeof key);
    if (id == NO_ID)
        return NO_ID;
    struct function_total row = {text_at(totals, label), text_at(totals, category), frame,
                                 place_of(frame)};
    if (id == totals->rows.count && !sym_vector_push(&totals->rows, row))
        return NO_ID;
    if (totals->rows.items[id].place != row.place)
        totals->rows.items[id].place = NULL;
    return id;
}

static struct function_total *row_of(struct function_totals *totals, const struct tables *tables,
                                     uint32_t category, uint32_t frame)
{
    uint64_t key = (uint64_t)category << 32 | frame, known = sym_map_get(&totals->frame_rows, key);
    if (known)
        return &totals->rows.items[known - 1];
    uint32_t id = add_row(totals, category, tables_frame(tables, frame));
    return id != NO_ID && sym_map_put(&totals->frame_rows, key, id + 1) ? &totals->rows.items[id]
                                                                        : NULL;
}

static bool add_total(struct function_totals *totals, const struct view *view, size_t index)
{
    const struct tables *tables = view->tables;
    const struct entry *total = &tables->totals.items[index];
    char buffer[CATEGORY_SIZE];
    const char *text =
        weighing_category(&totals->weighing, tables_origin(tables, total->origin), buffer);
    uint32_t category = intern(&totals->texts, text ? text : "", text ? strlen(text) : 0);
    if (category == NO_ID)
        return false;
    uint64_t value = weighing_value(&totals->weighing, total), own = value;
    struct frame_list stack = tables_stack(tables, total->stack);
    bool folding = view_folds(view, stack);
    for (size_t i = 0; i < stack.count; i++) {
        if (!frame_is_shown(tables_frame(tables, stack.ids[i]), folding))
            continue;
        struct function_total *row = row_of(totals, tables, category, stack.ids[i]);
        if (!row)
            return false;
        row->own += own;
        row->total += row->counted_in == index + 1 ? 0 : value;
        row->counted_in = index + 1;
        own = 0;
    }
    return true;
}

bool function_totals_build(struct function_totals *totals, const struct view *view)
{
    totals->weighing = weighing_of(view->tables);
    for (size_t i = 0; i < view->tables->totals.count; i++)
        if (!add_total(totals, view, i))
            return false;
    return true;
}

void function_totals_free(void *pointer)
{
    struct function_totals *totals = pointer;
    sym_vector_free(&totals->rows);
    intern_table_free(&totals->texts);
    intern_table_free(&totals->keys);
    sym_map_free(&totals->frame_rows);
}

void function_write_name(struct writer *out, const struct function_total *row, bool color)
{
    write_padded(out, row->frame->language ? row->frame->language : "-", LANGUAGE_WIDTH);
    write_string(out, "  ");
    if (color)
        text_write_color(out, row->frame);
    write_escaped(out, row->label, ESCAPE_TERMINAL);
    write_string(out, color ? "\033[0m" : "");
}

void function_write_place(struct writer *out, const struct function_total *row)
{
    if (row->frame->function && row->place && row->place[0] != '[') {
        write_string(out, "  (");
        write_escaped(out, sym_base_name(row->place), ESCAPE_TERMINAL);
        write_char(out, ')');
    }
}

static int compare(const struct function_total *a, const struct function_total *b, bool own_first)
{
    if (a->category != b->category)
        return strcmp(a->category ? a->category : "", b->category ? b->category : "");
    if (a->own != b->own && (own_first || a->total == b->total))
        return a->own < b->own ? 1 : -1;
    if (a->total != b->total)
        return a->total < b->total ? 1 : -1;
    return strcmp(a->label, b->label);
}

int functions_by_own(const void *left, const void *right)
{
    return compare(left, right, true);
}

int functions_by_total(const void *left, const void *right)
{
    return compare(left, right, false);
}
