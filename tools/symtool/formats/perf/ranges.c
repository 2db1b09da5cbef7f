#include "formats/perf/ranges.h"

/* The index of the first range that ends above the address. */
static size_t first_above(const range_list *ranges, uint64_t address)
{
    size_t index = sym_count_up_to(ranges->items, ranges->count, sizeof *ranges->items, address);
    return index && ranges->items[index - 1].end > address ? index - 1 : index;
}

bool ranges_put(range_list *ranges, struct range range)
{
    if (range.start >= range.end)
        return true;
    if (!sym_vector_reserve(ranges, 2) || !ranges->items)
        return false;
    struct range *items = ranges->items, pieces[3];
    size_t first = first_above(ranges, range.start), last = first, count = 0;
    while (last < ranges->count && items[last].start < range.end)
        last++;
    if (first < last && items[first].start < range.start) {
        pieces[count] = items[first];
        pieces[count++].end = range.start;
    }
    if (range.owner)
        pieces[count++] = range;
    if (first < last && items[last - 1].end > range.end) {
        pieces[count] = items[last - 1];
        pieces[count++].start = range.end;
    }
    memmove(items + first + count, items + last, (ranges->count - last) * sizeof *items);
    memcpy(items + first, pieces, count * sizeof *items);
    ranges->count += count - (last - first);
    return true;
}

const struct range *ranges_find(const range_list *ranges, uint64_t address)
{
    size_t index = first_above(ranges, address);
    return index < ranges->count && ranges->items[index].start <= address ? &ranges->items[index]
                                                                          : NULL;
}
