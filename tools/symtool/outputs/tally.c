#include "outputs/tally.h"

static bool count_text(struct tally *tally, const struct writer *text, uint64_t value)
{
    uint32_t id = text->error ? NO_ID : intern(&tally->texts, text->bytes, text->length);
    if (id == NO_ID)
        return false;
    struct tally_row row = {tally->texts.entries.items[id].bytes, 0};
    if (id == tally->rows.count && !sym_vector_push(&tally->rows, row))
        return false;
    tally->rows.items[id].value += value;
    return true;
}

bool tally_totals(struct tally *tally, const struct view *view,
                  void (*print)(const struct view *view, const struct entry *total))
{
    struct writer text = {0};
    struct view draft = *view;
    draft.out = &text;
    tally->weighing = weighing_of(view->tables);
    bool counted = true;
    for (size_t i = 0; counted && i < view->tables->totals.count; i++) {
        const struct entry *total = &view->tables->totals.items[i];
        text.length = 0;
        print(&draft, total);
        counted = count_text(tally, &text, weighing_value(&tally->weighing, total));
    }
    writer_free(&text);
    return counted;
}

void tally_free(void *tally)
{
    sym_vector_free(&((struct tally *)tally)->rows);
    intern_table_free(&((struct tally *)tally)->texts);
}

int tally_by_text(const void *left, const void *right)
{
    return strcmp(((const struct tally_row *)left)->text, ((const struct tally_row *)right)->text);
}

int tally_commonest_first(const void *left, const void *right)
{
    const struct tally_row *a = left, *b = right;
    return a->value == b->value ? tally_by_text(a, b) : a->value < b->value ? 1 : -1;
}
