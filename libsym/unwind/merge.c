#include "unwind/merge.h"

static bool is_gap(struct sym_location location)
{
    return location.flags & SYM_LOCATION_GAP;
}

/* The frame that holds the anchor, from `from` on; else the count of frames. */
static size_t find_holder(const sym_stack *stack, size_t from, uint64_t anchor)
{
    const struct sym_native_frame *frames = stack->native.items;
    while (from < stack->native.count && (anchor < frames[from].sp || anchor >= frames[from].cfa))
        from++;
    return from;
}

/* Keeps `placed` in order, and an earlier interpreter's frames leafward of a later one's. */
static void place(placed_vector *placed, struct sym_location location, size_t before)
{
    size_t index = placed->count++;
    for (; index && placed->items[index - 1].before > before; index--)
        placed->items[index] = placed->items[index - 1];
    placed->items[index] = (struct placed_location){location, before};
}

/* Returns how many of the first interpreted frames found their native frame. */
static size_t place_anchored(const sym_stack *stack, size_t first, placed_vector *placed)
{
    const struct anchored_location *frames = stack->interpreted.items;
    size_t done = 0, holder = 0;
    for (size_t i = 0; i < stack->interpreted.count; i++) {
        if (!frames[i].anchor)
            continue;
        holder = find_holder(stack, holder, frames[i].anchor);
        if (holder == stack->native.count)
            break;
        size_t before = holder;
        while (before && (stack->native.items[before - 1].location.flags & SYM_FRAME_INLINED))
            before--;
        for (; done <= i; done++)
            place(placed, frames[done].location, first + before);
    }
    return done;
}

int merge_place(const sym_stack *stack, size_t first, placed_vector *placed)
{
    const struct anchored_location *frames = stack->interpreted.items;
    size_t count = stack->interpreted.count, end = stack->locations.count;
    if (!sym_vector_reserve(placed, count + 1))
        return SYM_ENOMEM;
    size_t next = place_anchored(stack, first, placed);

    /* The rest keep their order at the root end, where a gap must set them apart. */
    bool only_gaps = true;
    for (size_t i = next; i < count; i++)
        only_gaps &= is_gap(frames[i].location);
    bool truncated = end > first && is_gap(stack->locations.items[end - 1]);
    if (!only_gaps && !truncated)
        place(placed, sym_location_gap(SYM_REASON_UNANCHORED), end);
    for (; next < count; next++)
        place(placed, frames[next].location, end);
    return 0;
}

int merge_finish(sym_stack *stack, size_t first, const placed_vector *placed)
{
    if (!sym_vector_reserve(&stack->locations, placed->count))
        return SYM_ENOMEM;
    struct sym_location *locations = stack->locations.items;
    for (size_t i = 0; i < stack->native.count; i++)
        locations[first + i].flags |= stack->native.items[i].location.flags & SYM_FRAME_MASK;

    size_t from = stack->locations.count, to = from + placed->count;
    stack->locations.count = to;
    for (size_t left = placed->count; left; left--) {
        const struct placed_location *next = &placed->items[left - 1];
        while (from > next->before)
            locations[--to] = locations[--from];
        locations[--to] = next->location;
    }
    return 0;
}

void merge_cut(sym_stack *stack, size_t first, size_t count, placed_vector *placed)
{
    if (count > stack->native.count)
        return;
    stack->native.count = count;
    stack->locations.count = first + count;
    for (size_t i = 0; i < placed->count; i++)
        placed->items[i].before = SYM_MIN(placed->items[i].before, first + count);
}
