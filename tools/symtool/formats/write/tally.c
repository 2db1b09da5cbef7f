#include "formats/write/tally.h"

struct tally_row *tally_add(struct tally *tally, const struct writer *text, struct amount amount)
{
    uint32_t id = text->error ? NO_ID : intern(&tally->texts, text->bytes, text->length);
    if (id == NO_ID)
        return NULL;
    struct tally_row fresh = {
        tally->texts.entries.items[id].bytes, {.measure = amount.measure}, id};
    if (id == tally->rows.count && !sym_vector_push(&tally->rows, fresh))
        return NULL;
    struct tally_row *row = &tally->rows.items[id];
    row->amount.value += amount.value;
    row->amount.estimated |= amount.estimated;
    return row;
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

int tally_largest_first(const void *left, const void *right)
{
    const struct amount *a = &((const struct tally_row *)left)->amount;
    const struct amount *b = &((const struct tally_row *)right)->amount;
    if (a->measure != b->measure)
        return a->measure < b->measure ? -1 : 1;
    return a->value == b->value ? tally_by_text(left, right) : a->value < b->value ? 1 : -1;
}
