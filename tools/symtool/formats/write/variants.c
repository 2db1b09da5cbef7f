#include "formats/write/variants.h"

#include "formats/write/diff.h"
#include "formats/write/frames.h"
#include "formats/write/languages.h"

#include <xxhash.h>

/* Beyond it, an address is a process's rather than a module's, and so differs between runs. */
#define LARGEST_ELF_ADDRESS UINT32_MAX

struct variant_key {
    const char *function, *raw, *file, *module, *build_id, *language;
    uint32_t ordinal;
    uint16_t gap_reason;
    uint8_t inlined, shown;
};

/* Where a variant's code begins, or where one of its frames is. */
struct position {
    uint64_t build, address;
    uint32_t variant, frame;
};

typedef SYM_VECTOR(struct position) positions;

const char *variants_keep(struct variants *variants, const char *text, size_t length)
{
    uint32_t id = variants->scratch.error ? NO_ID : intern(&variants->texts, text, length);
    variants->failed |= id == NO_ID;
    return id == NO_ID ? "" : variants->texts.entries.items[id].bytes;
}

/* Past 64 processes, some share a bit. That can only keep two releases of a file apart. */
static uint64_t owner_of(struct variants *variants, struct intern_table *processes,
                         const struct origin *origin)
{
    if (variants->is_comparison)
        return origin->flags & ORIGIN_BEFORE ? OWNER_BEFORE : OWNER_AFTER;
    uint64_t key[] = {(uintptr_t)origin->labels[LABEL_HOST],
                      (uintptr_t)origin->labels[LABEL_CONTAINER], (uint32_t)origin->pid};
    uint32_t id = intern(processes, key, sizeof key);
    variants->failed |= id == NO_ID;
    return UINT64_C(1) << id % 64;
}

/* Fills in, for each frame, the owners of the stacks that show it. */
static void find_owners(struct variants *variants, const struct view *view, uint64_t *owners)
{
    const struct tables *tables = view->tables;
    uint64_t *of_stacks = calloc(tables->stacks.entries.count + 1, sizeof *of_stacks);
    uint64_t *of_origins = calloc(tables->origins.entries.count + 1, sizeof *of_origins);
    uint64_t *unfolded = calloc(tables->frames.entries.count + 1, sizeof *unfolded);
    struct intern_table processes = {0};
    variants->failed |= !of_stacks || !of_origins || !unfolded;
    for (size_t i = 0; !variants->failed && i < tables->totals.count; i++) {
        const struct entry *total = &tables->totals.items[i];
        uint64_t *owner = &of_origins[total->origin];
        if (!*owner)
            *owner = owner_of(variants, &processes, tables_origin(tables, total->origin));
        of_stacks[total->stack] |= *owner;
    }
    for (uint32_t id = 0; !variants->failed && id < tables->stacks.entries.count; id++) {
        struct frame_list stack = tables_stack(tables, id);
        uint64_t owner = of_stacks[id];
        uint64_t *into = owner && view_folds(view, stack) ? owners : unfolded;
        for (size_t i = 0; owner && i < stack.count; i++)
            into[stack.ids[i]] |= owner;
    }
    for (uint32_t id = 0; !variants->failed && id < tables->frames.entries.count; id++) {
        const struct sym_frame *frame = tables_frame(tables, id);
        owners[id] = (frame_is_shown(frame, true) ? owners[id] : 0) | unfolded[id];
        if (!view_takes_language(view, frame))
            owners[id] = 0;
    }
    intern_table_free(&processes);
    free(of_stacks);
    free(of_origins);
    free(unfolded);
}

static void add_variant(struct variants *variants, const struct sym_frame *frame, uint32_t ordinal)
{
    const char *name = frame->kind == SYM_KIND_GAP ? NULL : frame->function;
    if (!name) {
        char buffer[FRAME_LABEL_SIZE];
        const char *label = frame_label(frame, buffer);
        name = variants_keep(variants, label, strlen(label));
    }
    uint64_t known = sym_map_get(&variants->by_name, (uintptr_t)name);
    if (!known) {
        known = variants->by_name.count + 1;
        variants->failed |= !sym_map_put(&variants->by_name, (uintptr_t)name, known);
    }
    struct variant fresh = {frame,
                            name,
                            .low = UINT64_MAX,
                            .ordinal = ordinal,
                            .name_id = (uint32_t)(known - 1),
                            .id = (uint32_t)variants->list.count};
    variants->failed |= !sym_vector_push(&variants->list, fresh);
}

static uint32_t add_frame(struct variants *variants, const struct sym_frame *frame, uint64_t owners,
                          uint32_t ordinal)
{
    struct variant_key key = {frame->function,
                              frame->raw,
                              frame->file,
                              frame->module,
                              frame->build_id,
                              frame->language,
                              ordinal,
                              frame->kind == SYM_KIND_GAP ? frame->reason + 1 : 0,
                              frame_is_inlined(frame),
                              owners != 0};
    uint64_t hash = XXH3_64bits(&key, sizeof key), known = sym_map_get(&variants->by_key, hash);
    if (!known) {
        add_variant(variants, frame, ordinal);
        known = variants->list.count;
        variants->failed |= !sym_map_put(&variants->by_key, hash, known);
    }
    uint32_t id = (uint32_t)(known - 1);
    if (variants->failed)
        return 0;
    struct variant *variant = &variants->list.items[id];
    variant->owners |= owners;
    if (frame->address) {
        variant->low = SYM_MIN(variant->low, frame->address);
        variant->high = SYM_MAX(variant->high, frame->address);
    }
    return id;
}

static int compare_positions(const void *left, const void *right)
{
    const struct position *a = left, *b = right;
    int order = sym_compare_keys(&a->build, &b->build);
    return order ? order : sym_compare_keys(&a->address, &b->address);
}

static bool is_symbol(const struct variant *variant)
{
    const struct sym_frame *frame = variant->frame;
    return frame->kind == SYM_KIND_NATIVE && frame->function && frame->build_id &&
           !frame_is_inlined(frame) && variant->high && variant->high <= LARGEST_ELF_ADDRESS;
}

/* Whether the variant's frames could be of two symbols that nothing else tells apart. */
static bool may_be_two(const struct variant *variant)
{
    return !variant->frame->file && variant->low < variant->high && is_symbol(variant) &&
           !frame_is_global(variant->frame);
}

/* Says which of the suspects have another symbol between their addresses. */
static bool find_interrupted(const struct variants *variants, positions *suspects,
                             bool *interrupted)
{
    bool any = false;
    sym_vector_sort(suspects, compare_positions);
    for (size_t i = 0; suspects->count && i < variants->list.count; i++) {
        const struct variant *other = &variants->list.items[i];
        if (!is_symbol(other))
            continue;
        struct position start = {(uintptr_t)other->frame->build_id, other->low};
        size_t below = 0;
        for (size_t above = suspects->count; below < above;) {
            size_t middle = below + (above - below) / 2;
            if (compare_positions(&suspects->items[middle], &start) < 0)
                below = middle + 1;
            else
                above = middle;
        }
        const struct position *nearest = below ? &suspects->items[below - 1] : NULL;
        if (nearest && nearest->build == start.build &&
            start.address < variants->list.items[nearest->variant].high)
            any = interrupted[nearest->variant] = true;
    }
    return any;
}

/* Gives each run of a variant's frames, in the order of addresses, a variant of its own. */
static void number_runs(struct variants *variants, const struct tables *tables,
                        const positions *frames, const bool *interrupted)
{
    size_t count = variants->list.count;
    struct {
        uint32_t runs;
        uint64_t latest; /* the address of its latest frame */
    } *seen = calloc(count, sizeof *seen);
    variants->failed |= !seen;
    for (size_t i = 0; !variants->failed && i < frames->count; i++) {
        const struct position *own = &frames->items[i], *last = i ? own - 1 : own;
        if (!interrupted[own->variant])
            continue;
        const struct sym_frame *frame = tables_frame(tables, own->frame);
        bool follows_other = tables_frame(tables, last->frame)->function != frame->function &&
                             last->address > seen[own->variant].latest &&
                             last->address < own->address;
        seen[own->variant].runs += !seen[own->variant].runs || follows_other;
        seen[own->variant].latest = own->address;
        variants->of_frames.items[own->frame] = add_frame(
            variants, frame, variants->list.items[own->variant].owners, seen[own->variant].runs);
    }
    for (size_t id = 0; id < count; id++)
        if (interrupted[id])
            variants->list.items[id].owners = 0; /* it has no frames left */
    free(seen);
}

/* Without debug information, two static functions of one module differ only in their addresses. A
 * symbol is one range of code, so a name that is found on both sides of another is two symbols. */
static void split_symbols(struct variants *variants, const struct tables *tables)
{
    positions list = {0};
    bool *interrupted = calloc(variants->list.count + 1, sizeof *interrupted);
    variants->failed |= !interrupted;
    for (uint32_t id = 0; id < variants->list.count; id++) {
        const struct variant *variant = &variants->list.items[id];
        struct position start = {(uintptr_t)variant->frame->build_id, variant->low, id};
        variants->failed |= may_be_two(variant) && !sym_vector_push(&list, start);
    }
    if (!variants->failed && find_interrupted(variants, &list, interrupted)) {
        list.count = 0;
        for (uint32_t id = 0; id < variants->of_frames.count; id++) {
            const struct sym_frame *frame = tables_frame(tables, id);
            struct position own = {(uintptr_t)frame->build_id, frame->address,
                                   variants->of_frames.items[id], id};
            variants->failed |=
                is_symbol(&variants->list.items[own.variant]) && !sym_vector_push(&list, own);
        }
        sym_vector_sort(&list, compare_positions);
        number_runs(variants, tables, &list, interrupted);
    }
    sym_vector_free(&list);
    free(interrupted);
}

bool variants_collect(struct variants *variants, const struct view *view)
{
    const struct tables *tables = view->tables;
    variants->is_comparison = diff_is_comparison(tables);
    size_t count = tables->frames.entries.count;
    uint64_t *owners = calloc(count + 1, sizeof *owners);
    variants->failed |= !owners || !sym_vector_reserve(&variants->of_frames, count);
    if (!variants->failed)
        find_owners(variants, view, owners);
    for (uint32_t id = 0; !variants->failed && id < count; id++)
        variants->of_frames.items[variants->of_frames.count++] =
            add_frame(variants, tables_frame(tables, id), owners[id], 0);
    free(owners);
    if (!variants->failed)
        split_symbols(variants, tables);
    return !variants->failed;
}

void variants_free(struct variants *variants)
{
    sym_vector_free(&variants->list);
    sym_vector_free(&variants->of_frames);
    sym_map_free(&variants->by_key);
    sym_map_free(&variants->by_name);
    intern_table_free(&variants->texts);
    writer_free(&variants->scratch);
}
