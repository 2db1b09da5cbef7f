#include "formats/read/printed_gaps.h"

static bool classify(struct printed_gaps *gaps, const struct printed_stack *stack)
{
    const struct import *import = stack->import;
    const struct tables *tables = profile_tables(import->profile);
    while (gaps->parts.count < tables->frames.entries.count)
        if (!sym_vector_push(&gaps->parts, 0))
            return false;
    gaps->holes.parts.count = 0;
    if (!sym_vector_reserve(&gaps->holes.parts, stack->frames.count))
        return false;
    const uint32_t *ids = stack->frames.items;
    uint8_t *known = gaps->parts.items, *parts = gaps->holes.parts.items;
    for (size_t i = 0, count = stack->frames.count; i < count; i++) {
        if (!known[ids[i]])
            known[ids[i]] = holes_classify(import->context, tables_frame(tables, ids[i]));
        parts[i] = known[ids[i]];
    }
    gaps->holes.parts.count = stack->frames.count;
    return true;
}

void printed_gaps_insert(struct printed_gaps *gaps, struct printed_stack *stack)
{
    if (!classify(gaps, stack) || !holes_find(&gaps->holes) ||
        !sym_vector_reserve(&stack->frames, gaps->holes.found.count)) {
        stack->import->error = SYM_ENOMEM;
        return;
    }
    /* From the root end, so that each frame moves once. */
    size_t end = stack->frames.count, total = end + gaps->holes.found.count;
    for (size_t left = gaps->holes.found.count; left; left--) {
        const struct hole *hole = &gaps->holes.found.items[left - 1];
        uint32_t *at = stack->frames.items + hole->before;
        memmove(at + left, at, (end - hole->before) * sizeof *at);
        end = hole->before;
        if ((at[left - 1] = profile_add_frame(stack->import->profile, &hole->gap)) == NO_ID)
            stack->import->error = SYM_ENOMEM;
    }
    stack->frames.count = stack->import->error ? 0 : total;
}

void printed_gaps_free(struct printed_gaps *gaps)
{
    holes_free(&gaps->holes);
    sym_vector_free(&gaps->parts);
}
