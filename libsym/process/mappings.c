#include "process/mappings.h"

#define MAX_MAPPINGS (1U << 20)
#define MAX_RETIRED 1024U

static void release(struct mapping *mapping)
{
    free(mapping->path);
    if (mapping->module)
        module_unref(mapping->module);
}

static bool duplicate(struct mapping *copy, const struct mapping *original)
{
    *copy = *original;
    if (original->path && !(copy->path = strdup(original->path)))
        return false;
    if (copy->module)
        module_ref(copy->module);
    return true;
}

static void cut_to(struct mapping *mapping, uint64_t start, uint64_t end)
{
    start = SYM_MAX(start, mapping->start);
    mapping->offset += start - mapping->start;
    mapping->start = start;
    mapping->end = SYM_MIN(end, mapping->end);
}

/* The index of the first mapping that ends above the address. */
static size_t first_above(const mapping_vector *list, uint64_t address)
{
    size_t index = sym_count_up_to(list->items, list->count, sizeof *list->items, address);
    return index && list->items[index - 1].end > address ? index - 1 : index;
}

/* Whether an address means the same in both. */
static bool same_code(const struct mapping *old, const struct mapping *added)
{
    return added && (old->flags & added->flags & SYM_MAPPING_EXECUTABLE) &&
           old->module == added->module &&
           (!old->module || old->start - old->offset == added->start - added->offset);
}

/* Keeps the part of `old` that is being replaced, for samples that are older than the change. */
static bool retire(struct mappings *mappings, const struct mapping *old, uint64_t start,
                   uint64_t end, uint64_t time_ns)
{
    mapping_vector *retired = &mappings->retired;
    if (retired->count == MAX_RETIRED) {
        for (size_t i = 0; i < MAX_RETIRED / 2; i++)
            release(&retired->items[i]);
        retired->count = MAX_RETIRED / 2;
        memcpy(retired->items, retired->items + retired->count,
               retired->count * sizeof *retired->items);
    }
    if (time_ns <= old->from_ns || !(old->flags & SYM_MAPPING_EXECUTABLE))
        return true;
    struct mapping copy;
    if (!sym_vector_reserve(retired, 1) || !duplicate(&copy, old))
        return false;
    cut_to(&copy, start, end);
    copy.until_ns = time_ns;
    retired->items[retired->count++] = copy;
    return true;
}

/* Empties a range, and puts `added` there if it isn't NULL. */
static int replace(struct mappings *mappings, uint64_t start, uint64_t end, uint64_t time_ns,
                   struct mapping *added)
{
    mapping_vector *list = &mappings->current;
    if (added && list->count >= MAX_MAPPINGS)
        return SYM_ELIMIT;
    if (!sym_vector_reserve(list, 2) || !list->items)
        return SYM_ENOMEM;
    size_t first = first_above(list, start), last = first;
    while (last < list->count && list->items[last].start < end)
        if (!retire(mappings, &list->items[last++], start, end, time_ns))
            return SYM_ENOMEM;

    struct mapping pieces[3];
    size_t count = 0;
    bool has_head = first < last && list->items[first].start < start;
    if (has_head) {
        if (!duplicate(&pieces[0], &list->items[first]))
            return SYM_ENOMEM;
        cut_to(&pieces[count++], 0, start);
    }
    if (added)
        pieces[count++] = *added;
    if (first < last && list->items[last - 1].end > end) {
        if (!duplicate(&pieces[count], &list->items[last - 1])) {
            if (has_head)
                release(&pieces[0]);
            return SYM_ENOMEM;
        }
        cut_to(&pieces[count++], end, UINT64_MAX);
    }

    for (size_t i = first; i < last; i++) {
        struct mapping *old = &list->items[i];
        if ((old->flags & SYM_MAPPING_EXECUTABLE) && !same_code(old, added) &&
            (old->module || (added && added->module))) {
            mappings->generation++;
            mappings->settled_ns = SYM_MAX(mappings->settled_ns, time_ns);
        }
        release(old);
    }
    memmove(list->items + first + count, list->items + last,
            (list->count - last) * sizeof *list->items);
    memcpy(list->items + first, pieces, count * sizeof *pieces);
    list->count += count - (last - first);
    return 0;
}

int mappings_add(struct mappings *mappings, struct mapping *mapping)
{
    int error = replace(mappings, mapping->start, mapping->end, mapping->from_ns, mapping);
    if (error)
        release(mapping);
    return error;
}

bool mappings_overlap(const struct mappings *mappings, uint64_t start, uint64_t end)
{
    size_t index = first_above(&mappings->current, start);
    return start < end && index < mappings->current.count &&
           mappings->current.items[index].start < end;
}

int mappings_remove(struct mappings *mappings, uint64_t start, uint64_t end, uint64_t time_ns)
{
    return mappings_overlap(mappings, start, end) ? replace(mappings, start, end, time_ns, NULL)
                                                  : 0;
}

int mappings_copy(struct mappings *copy, const struct mappings *original)
{
    *copy = (struct mappings){0};
    if (!sym_vector_reserve(&copy->current, original->current.count))
        return SYM_ENOMEM;
    for (size_t i = 0; i < original->current.count; i++) {
        if (!duplicate(&copy->current.items[i], &original->current.items[i]))
            return SYM_ENOMEM;
        copy->current.count++;
    }
    return 0;
}

void mappings_deinit(struct mappings *mappings)
{
    for (size_t i = 0; i < mappings->current.count; i++)
        release(&mappings->current.items[i]);
    for (size_t i = 0; i < mappings->retired.count; i++)
        release(&mappings->retired.items[i]);
    sym_vector_free(&mappings->current);
    sym_vector_free(&mappings->retired);
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address,
                                    uint64_t time_ns)
{
    size_t index = first_above(&mappings->current, address);
    if (index < mappings->current.count) {
        const struct mapping *mapping = &mappings->current.items[index];
        if (mapping->start <= address && (!time_ns || mapping->from_ns <= time_ns))
            return mapping;
    }
    for (size_t i = time_ns ? mappings->retired.count : 0; i--;) {
        const struct mapping *mapping = &mappings->retired.items[i];
        if (mapping->start <= address && address < mapping->end && mapping->from_ns <= time_ns &&
            time_ns < mapping->until_ns)
            return mapping;
    }
    return NULL;
}
