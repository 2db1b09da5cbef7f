#include "process/mappings.h"

#include <stdatomic.h>

#define MAX_MAPPINGS (1U << 20)
#define MAX_RETIRED 1024U
#define PAGE_MAPPINGS 64U
#define USUAL_PATH_BYTES 64U

/* A run of neighbouring mappings. One that several processes share never changes. */
struct mapping_page {
    atomic_uint references;
    bool has_modules;
    mapping_vector list; /* sorted and disjoint; empty only during a change */
};

static void release(struct mapping *mapping)
{
    free(mapping->path);
    if (mapping->module)
        module_unref(mapping->module);
}

static void release_all(mapping_vector *list)
{
    for (size_t i = 0; i < list->count; i++)
        release(&list->items[i]);
    sym_vector_free(list);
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

/* ---- Pages ----------------------------------------------------------------------------------- */

static struct mapping_page *page_create(size_t capacity)
{
    struct mapping_page *page = calloc(1, sizeof *page);
    if (!page || !sym_vector_reserve(&page->list, capacity)) {
        free(page);
        return NULL;
    }
    page->references = 1;
    return page;
}

static void page_unref(struct mapping_page *page)
{
    if (atomic_fetch_sub(&page->references, 1) == 1) {
        release_all(&page->list);
        free(page);
    }
}

/* The index of the page that holds the address, or would. There is at least one page. */
static size_t page_of(const struct mappings *mappings, uint64_t address)
{
    size_t index = sym_count_up_to(mappings->pages.items, mappings->pages.count,
                                   sizeof *mappings->pages.items, address);
    return index - (index > 0);
}

static bool unshare_page(struct page_entry *entry)
{
    const struct mapping_page *shared = entry->page;
    if (shared->references == 1)
        return true;
    struct mapping_page *page = page_create(shared->list.count);
    if (!page)
        return false;
    page->has_modules = shared->has_modules;
    for (size_t i = 0; i < shared->list.count; i++, page->list.count++) {
        if (!duplicate(&page->list.items[i], &shared->list.items[i])) {
            page_unref(page);
            return false;
        }
    }
    page_unref(entry->page);
    entry->page = page;
    return true;
}

/* Call this after a page has changed. An empty one is removed. */
static void settle_page(struct mappings *mappings, size_t index)
{
    struct page_entry *entry = &mappings->pages.items[index];
    struct mapping_page *page = entry->page;
    if (!page->list.count) {
        page_unref(page);
        memmove(entry, entry + 1, (--mappings->pages.count - index) * sizeof *entry);
        return;
    }
    entry->start = page->list.items[0].start;
    page->has_modules = false;
    for (size_t i = 0; i < page->list.count; i++)
        page->has_modules |= page->list.items[i].module != NULL;
}

static bool insert_page(struct mappings *mappings, size_t index, size_t capacity)
{
    struct mapping_page *page =
        sym_vector_reserve(&mappings->pages, 1) ? page_create(capacity) : NULL;
    if (!page)
        return false;
    struct page_entry *entry = &mappings->pages.items[index];
    memmove(entry + 1, entry, (mappings->pages.count++ - index) * sizeof *entry);
    *entry = (struct page_entry){0, page};
    return true;
}

static bool split_page(struct mappings *mappings, size_t index)
{
    if (!unshare_page(&mappings->pages.items[index]))
        return false;
    mapping_vector *lower = &mappings->pages.items[index].page->list;
    size_t kept = lower->count / 2;
    if (!insert_page(mappings, index + 1, lower->count - kept))
        return false;
    mapping_vector *upper = &mappings->pages.items[index + 1].page->list;
    upper->count = lower->count - kept;
    memcpy(upper->items, lower->items + kept, upper->count * sizeof *upper->items);
    lower->count = lower->capacity = kept;
    struct mapping *fitted = realloc(lower->items, SYM_MAX(kept, 1) * sizeof *fitted);
    lower->items = fitted ?: lower->items;
    settle_page(mappings, index + 1);
    settle_page(mappings, index);
    return true;
}

/* ---- Changes --------------------------------------------------------------------------------- */

/* Whether an address means the same in both. */
static bool same_code(const struct mapping *old, const struct mapping *added)
{
    return added && (old->flags & added->flags & SYM_MAPPING_EXECUTABLE) &&
           old->module == added->module &&
           (!old->module || old->start - old->offset == added->start - added->offset);
}

/* A range that is emptied, and then holds `added` unless that is NULL. */
struct change {
    uint64_t start, end, time_ns;
    const struct mapping *added;
};

/* Keeps the part of `old` that is being replaced, for samples that are older than the change. */
static bool retire(struct mappings *mappings, const struct mapping *old,
                   const struct change *change)
{
    mapping_vector *retired = &mappings->retired;
    if (retired->count == MAX_RETIRED) {
        for (size_t i = 0; i < MAX_RETIRED / 2; i++)
            release(&retired->items[i]);
        retired->count = MAX_RETIRED / 2;
        memcpy(retired->items, retired->items + retired->count,
               retired->count * sizeof *retired->items);
    }
    if (change->time_ns <= old->from_ns || !(old->flags & SYM_MAPPING_EXECUTABLE))
        return true;
    struct mapping copy;
    if (!sym_vector_reserve(retired, 1) || !duplicate(&copy, old))
        return false;
    cut_to(&copy, change->start, change->end);
    copy.until_ns = change->time_ns;
    retired->items[retired->count++] = copy;
    return true;
}

/* Makes the change in one page's list, which takes the added mapping if `inserts`. */
static bool change_list(struct mappings *mappings, mapping_vector *list,
                        const struct change *change, bool inserts)
{
    const struct mapping *added = change->added;
    if (!sym_vector_reserve(list, 2) || !list->items)
        return false;
    size_t first = first_above(list, change->start), last = first;
    while (last < list->count && list->items[last].start < change->end)
        if (!retire(mappings, &list->items[last++], change))
            return false;

    struct mapping pieces[3];
    size_t count = 0;
    bool has_head = first < last && list->items[first].start < change->start;
    if (has_head) {
        if (!duplicate(&pieces[0], &list->items[first]))
            return false;
        cut_to(&pieces[count++], 0, change->start);
    }
    if (added && inserts)
        pieces[count++] = *added;
    if (first < last && list->items[last - 1].end > change->end) {
        if (!duplicate(&pieces[count], &list->items[last - 1])) {
            if (has_head)
                release(&pieces[0]);
            return false;
        }
        cut_to(&pieces[count++], change->end, UINT64_MAX);
    }

    for (size_t i = first; i < last; i++) {
        struct mapping *old = &list->items[i];
        if ((old->flags & SYM_MAPPING_EXECUTABLE) && !same_code(old, added) &&
            (old->module || (added && added->module))) {
            mappings->generation++;
            mappings->settled_ns = SYM_MAX(mappings->settled_ns, change->time_ns);
        }
        release(old);
    }
    memmove(list->items + first + count, list->items + last,
            (list->count - last) * sizeof *list->items);
    memcpy(list->items + first, pieces, count * sizeof *pieces);
    list->count += count - (last - first);
    mappings->count += count - (last - first);
    return true;
}

/* The added mapping goes in last, so that it is still the caller's after a failure. */
static int apply(struct mappings *mappings, const struct change *change)
{
    if (change->added && mappings->count >= MAX_MAPPINGS)
        return SYM_ELIMIT;
    if (!mappings->pages.count && !insert_page(mappings, 0, 2))
        return SYM_ENOMEM;
    size_t first = page_of(mappings, change->start);
    if (mappings->pages.items[first].page->list.count >= PAGE_MAPPINGS) {
        if (!split_page(mappings, first))
            return SYM_ENOMEM;
        first = page_of(mappings, change->start);
    }
    for (size_t index = page_of(mappings, change->end - 1) + 1; index-- > first;) {
        struct page_entry *entry = &mappings->pages.items[index];
        if (!unshare_page(entry))
            return SYM_ENOMEM;
        bool done = change_list(mappings, &entry->page->list, change, index == first);
        settle_page(mappings, index);
        if (!done)
            return SYM_ENOMEM;
    }
    return 0;
}

int mappings_add(struct mappings *mappings, struct mapping *mapping)
{
    int error =
        apply(mappings, &(struct change){mapping->start, mapping->end, mapping->from_ns, mapping});
    if (error)
        release(mapping);
    return error;
}

int mappings_remove(struct mappings *mappings, uint64_t start, uint64_t end, uint64_t time_ns)
{
    return mappings_overlap(mappings, start, end)
               ? apply(mappings, &(struct change){start, end, time_ns})
               : 0;
}

int mappings_copy(struct mappings *copy, const struct mappings *original)
{
    *copy = (struct mappings){0};
    if (!sym_vector_reserve(&copy->pages, original->pages.count))
        return SYM_ENOMEM;
    for (size_t i = 0; i < original->pages.count; i++) {
        copy->pages.items[i] = original->pages.items[i];
        copy->pages.items[i].page->references++;
    }
    copy->pages.count = original->pages.count;
    copy->count = original->count;
    return 0;
}

void mappings_deinit(struct mappings *mappings)
{
    for (size_t i = 0; i < mappings->pages.count; i++)
        page_unref(mappings->pages.items[i].page);
    sym_vector_free(&mappings->pages);
    release_all(&mappings->retired);
    mappings->count = 0;
}

/* ---- Look-ups -------------------------------------------------------------------------------- */

/* The first current mapping that ends above the address, or NULL. */
const struct mapping *mappings_next_above(const struct mappings *mappings, uint64_t address)
{
    if (!mappings->pages.count)
        return NULL;
    size_t page = page_of(mappings, address);
    const mapping_vector *list = &mappings->pages.items[page].page->list;
    size_t index = first_above(list, address);
    if (index < list->count)
        return &list->items[index];
    return page + 1 < mappings->pages.count ? mappings->pages.items[page + 1].page->list.items
                                            : NULL;
}

bool mappings_overlap(const struct mappings *mappings, uint64_t start, uint64_t end)
{
    const struct mapping *mapping = start < end ? mappings_next_above(mappings, start) : NULL;
    return mapping && mapping->start < end;
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address,
                                    uint64_t time_ns)
{
    const struct mapping *mapping = mappings_next_above(mappings, address);
    if (mapping && mapping->start <= address && (!time_ns || mapping->from_ns <= time_ns))
        return mapping;
    for (size_t i = time_ns ? mappings->retired.count : 0; i--;) {
        mapping = &mappings->retired.items[i];
        if (mapping->start <= address && address < mapping->end && mapping->from_ns <= time_ns &&
            time_ns < mapping->until_ns)
            return mapping;
    }
    return NULL;
}

const struct mapping *mappings_next_module(const struct mappings *mappings,
                                           struct mapping_cursor *cursor)
{
    for (; cursor->page < mappings->pages.count; cursor->page++, cursor->index = 0) {
        const struct mapping_page *page = mappings->pages.items[cursor->page].page;
        while (page->has_modules && cursor->index < page->list.count)
            if (page->list.items[cursor->index++].module)
                return &page->list.items[cursor->index - 1];
    }
    return NULL;
}

size_t mappings_bytes(const struct mappings *mappings)
{
    size_t bytes = sym_vector_bytes(&mappings->pages) + sym_vector_bytes(&mappings->retired);
    for (size_t i = 0; i < mappings->pages.count; i++) {
        const struct mapping_page *page = mappings->pages.items[i].page;
        bytes += (sym_vector_bytes(&page->list) + page->list.count * USUAL_PATH_BYTES) /
                 page->references;
    }
    return bytes;
}
