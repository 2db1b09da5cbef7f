#include "ranges.h"

/* Up to .NET 7 the ranges are one list, from the highest down. Since then the range map is a radix
 * tree over an address's bits 56 to 17. Its leaves are lists of fragments, one for each range that
 * touches those addresses. */
#define TOP_LEVEL_SHIFT 49
#define LAST_LEVEL_SHIFT 17
#define NODE_ENTRIES 256
#define MAX_FRAGMENTS 64
#define MAX_RANGES (1U << 16)
#define MAX_VISITED (1U << 14)

/* Set in the tree's pointers to what is collectible. */
#define POINTER_FLAG UINT64_C(1)
/* In the list, this flag marks an image. Its module is where a code heap's record would be. */
#define LISTED_IMAGE RANGE_OF_STUBS

void ranges_forget(struct runtime *runtime)
{
    for (size_t i = 0; i < runtime->ranges.count; i++) {
        pager_deinit(&runtime->ranges.items[i].range->pager);
        free(runtime->ranges.items[i].range);
    }
    sym_vector_free(&runtime->ranges);
}

struct fragment {
    uint64_t begin, end, section;
    bool may_be_freed; /* the way to it led through something collectible */
};

static uint64_t follow(uint64_t pointer, struct fragment *fragment)
{
    fragment->may_be_freed |= pointer & POINTER_FLAG;
    return pointer & ~POINTER_FLAG;
}

static int find_fragment(const struct runtime *runtime, uint64_t address, struct fragment *fragment)
{
    struct sym_reader reader = runtime_reader(runtime);
    const struct layout *layout = &runtime->layout;
    uint64_t node = runtime->globals[GLOBAL_CODE_RANGES];
    for (int shift = TOP_LEVEL_SHIFT; node && shift >= LAST_LEVEL_SHIFT; shift -= 8)
        node = follow(sym_read_pointer(&reader, node + (address >> shift & 0xff) * 8), fragment);
    for (unsigned i = 0; node && i < MAX_FRAGMENTS; i++) {
        fragment->begin = sym_read_u64(&reader, node + layout->fragment.begin);
        fragment->end = sym_read_u64(&reader, node + layout->fragment.end);
        fragment->section = sym_read_pointer(&reader, node + layout->fragment.section);
        if (!reader.failed && fragment->begin <= address && address < fragment->end)
            return 0;
        node = follow(sym_read_pointer(&reader, node + layout->fragment.next), fragment);
    }
    return reader.failed ? SYM_EFAULT : SYM_ENOENT;
}

static bool read_section(const struct runtime *runtime, uint64_t section, struct range *range)
{
    struct sym_reader reader = runtime_reader(runtime);
    const struct layout *layout = &runtime->layout;
    *range = (struct range){
        .begin = sym_read_u64(&reader, section + layout->range.begin),
        .end = sym_read_u64(&reader, section + layout->range.end),
        .flags = sym_read_u32(&reader, section + layout->range.flags),
        .heap = sym_read_pointer(&reader, section + layout->range.heap),
        .module = sym_read_pointer(&reader, section + layout->range.module),
    };
    if (layout->range.next != ABSENT) {
        *(range->flags & LISTED_IMAGE ? &range->heap : &range->module) = 0;
        range->flags &= ~(uint64_t)LISTED_IMAGE;
    }
    return !reader.failed;
}

/* Calls `visit` until it returns non-zero. SYM_EFAULT if the list can't be read. */
static int visit_list(const struct runtime *runtime, int (*visit)(void *user, const struct range *),
                      void *user)
{
    struct sym_reader reader = runtime_reader(runtime);
    uint64_t section = sym_read_pointer(&reader, runtime->globals[GLOBAL_CODE_RANGES]);
    int result = 0;
    for (unsigned i = 0; section && !result && i < MAX_RANGES; i++) {
        struct range range;
        if (!read_section(runtime, section, &range))
            return SYM_EFAULT;
        result = visit(user, &range);
        section = sym_read_pointer(&reader, section + runtime->layout.range.next);
    }
    return result ? result : reader.failed ? SYM_EFAULT : 0;
}

/* `user` is a range whose `begin` is the address to look for. */
static int take_first_below(void *user, const struct range *range)
{
    struct range *wanted = user;
    if (range->begin > wanted->begin)
        return 0;
    *wanted = *range;
    return 1;
}

static int read_listed_range(const struct runtime *runtime, uint64_t address, struct range *range)
{
    *range = (struct range){.begin = address};
    int result = visit_list(runtime, take_first_below, range);
    return result < 0 ? result : address < range->end ? 0 : SYM_ENOENT;
}

/* The runtime may free a fragment and its section between two reads. A fragment repeats its
 * section's bounds, and those don't outlast that. */
static int read_range(const struct runtime *runtime, uint64_t address, struct range *range)
{
    struct fragment fragment = {0};
    int error = find_fragment(runtime, address, &fragment);
    if (!error && !read_section(runtime, fragment.section, range))
        error = SYM_EFAULT;
    if (!error && (range->begin != fragment.begin || range->end != fragment.end))
        error = SYM_EFORMAT;
    if (!error || error == SYM_ENOENT)
        return error;
    bool freed = fragment.may_be_freed && !runtime->target.offline;
    *range = (struct range){.flags = freed ? RANGE_COLLECTIBLE : 0};
    return freed ? SYM_EFORMAT : error;
}

/* Assemblies that were compiled together share a composite image, and its tables. Any other image
 * is its own composite. */
static int open_image(struct runtime *runtime, struct range *range)
{
    struct target *target = &runtime->target;
    const struct layout *layout = &runtime->layout;
    struct sym_reader reader = runtime_reader(runtime);
    uint64_t own = sym_read_nonnull(&reader, range->module + layout->module.ready_to_run);
    uint64_t info = sym_read_nonnull(&reader, own + layout->ready_to_run.composite);
    uint64_t header = sym_read_nonnull(&reader, info + layout->ready_to_run.header);
    if (reader.failed)
        return SYM_EFORMAT;
    range->entry_points = info + layout->ready_to_run.entry_points;
    int error = target_page_image(target, range->begin, range->end - range->begin, &range->pager);
    if (!error &&
        !ready_to_run_parse(&range->tables, span_of_pager(&range->pager), header - range->begin))
        error = SYM_EFORMAT;
    return error;
}

static int keep_range(struct runtime *runtime, size_t index, const struct range **range)
{
    if (runtime->ranges.count >= MAX_RANGES)
        return SYM_EFORMAT;
    struct range *kept = sym_vector_reserve(&runtime->ranges, 1) ? malloc(sizeof *kept) : NULL;
    if (!kept)
        return SYM_ENOMEM;
    *kept = **range;
    int error = kept->module ? open_image(runtime, kept) : 0;
    if (error) {
        pager_deinit(&kept->pager);
        free(kept);
        return error;
    }
    struct range_entry *entry = runtime->ranges.items + index;
    memmove(entry + 1, entry, (runtime->ranges.count++ - index) * sizeof *entry);
    *entry = (struct range_entry){kept->begin, kept};
    *range = kept;
    return 0;
}

int range_find(struct runtime *runtime, uint64_t address, struct range *scratch,
               const struct range **range)
{
    size_t count = sym_count_up_to(runtime->ranges.items, runtime->ranges.count,
                                   sizeof(struct range_entry), address);
    if (count && address < runtime->ranges.items[count - 1].range->end) {
        *range = runtime->ranges.items[count - 1].range;
        return 0;
    }
    *range = scratch;
    int error = runtime->layout.range.next == ABSENT ? read_range(runtime, address, scratch)
                                                     : read_listed_range(runtime, address, scratch);
    return error || scratch->flags & RANGE_COLLECTIBLE ? error : keep_range(runtime, count, range);
}

bool range_read_used(const struct runtime *runtime, const struct range *heap, uint64_t *first,
                     uint64_t *end)
{
    struct sym_reader reader = runtime_reader(runtime);
    *first = sym_read_nonnull(&reader, heap->heap + runtime->layout.heap.start);
    *end = sym_read_nonnull(&reader, heap->heap + runtime->layout.heap.end);
    return !reader.failed;
}

struct traversal {
    const struct runtime *runtime;
    int (*visit)(void *user, const struct range *);
    void *user;
    unsigned steps;
};

/* A range is visited at the leaf where it begins. Collectible fragments come last in a list. */
static int visit_leaf(struct traversal *traversal, uint64_t fragment, uint64_t address)
{
    const struct runtime *runtime = traversal->runtime;
    struct sym_reader reader = runtime_reader(runtime);
    int result = 0;
    while (!result && fragment & ~POINTER_FLAG && traversal->steps++ < MAX_VISITED) {
        uint64_t at = fragment & ~POINTER_FLAG;
        struct range range;
        if (fragment & POINTER_FLAG &&
            read_section(runtime, sym_read_pointer(&reader, at + runtime->layout.fragment.section),
                         &range) &&
            range.flags & RANGE_CODE_HEAP &&
            range.begin >> LAST_LEVEL_SHIFT == address >> LAST_LEVEL_SHIFT)
            result = traversal->visit(traversal->user, &range);
        fragment = sym_read_pointer(&reader, at + runtime->layout.fragment.next);
    }
    return result;
}

static int visit_node(struct traversal *traversal, uint64_t node, uint64_t address, int shift)
{
    struct sym_reader reader = runtime_reader(traversal->runtime);
    uint64_t entries[NODE_ENTRIES];
    if (traversal->steps++ >= MAX_VISITED ||
        !sym_read_bytes(&reader, node & ~POINTER_FLAG, entries, sizeof entries))
        return 0;
    int result = 0;
    for (uint64_t i = 0; !result && i < NODE_ENTRIES; i++) {
        if (entries[i] && shift == LAST_LEVEL_SHIFT)
            result = visit_leaf(traversal, entries[i], address | i << shift);
        else if (entries[i])
            result = visit_node(traversal, entries[i], address | i << shift, shift - 8);
    }
    return result;
}

static int visit_listed(void *user, const struct range *range)
{
    const struct traversal *traversal = user;
    return range->flags & RANGE_COLLECTIBLE && range->flags & RANGE_CODE_HEAP
               ? traversal->visit(traversal->user, range)
               : 0;
}

int ranges_visit_collectible(const struct runtime *runtime,
                             int (*visit)(void *user, const struct range *), void *user)
{
    struct traversal traversal = {runtime, visit, user, 0};
    if (runtime->layout.range.next != ABSENT)
        return visit_list(runtime, visit_listed, &traversal);
    return visit_node(&traversal, runtime->globals[GLOBAL_CODE_RANGES], 0, TOP_LEVEL_SHIFT);
}
