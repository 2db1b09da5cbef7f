#include "outputs/variants.h"

#include "outputs/diff.h"
#include "outputs/frames.h"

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
    for (uint32_t id = 0; !variants->failed && id < tables->frames.entries.count; id++)
        owners[id] =
            (frame_is_shown(tables_frame(tables, id), true) ? owners[id] : 0) | unfolded[id];
    intern_table_free(&processes);
    free(of_stacks);
    free(of_origins);
    free(unfolded);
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
    uint32_t id = intern(&variants->keys, &key, sizeof key);
    if (id == variants->list.count) {
        char buffer[FRAME_LABEL_SIZE];
        const char *name = frame_label(frame, buffer);
        struct variant fresh = {frame, .low = UINT64_MAX, .ordinal = ordinal, .id = id,
                                .name_id = intern(&variants->texts, name, strlen(name))};
        if (fresh.name_id != NO_ID)
            fresh.name = variants->texts.entries.items[fresh.name_id].bytes;
        variants->failed |= !fresh.name || !sym_vector_push(&variants->list, fresh);
    }
    variants->failed |= id == NO_ID;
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

/* Says which variants have no file, and have another symbol between their addresses. */
static bool find_interrupted(const struct variants *variants, positions *starts, bool *interrupted)
{
    bool any = false;
    sym_vector_sort(starts, compare_positions);
    for (size_t i = 0; i + 1 < starts->count; i++) {
        const struct position *own = &starts->items[i], *next = own + 1;
        const struct variant *variant = &variants->list.items[own->variant];
        interrupted[own->variant] =
            !variant->frame->file && next->build == own->build && next->address < variant->high;
        any |= interrupted[own->variant];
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
        variants->failed |= is_symbol(variant) && !sym_vector_push(&list, start);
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
    intern_table_free(&variants->keys);
    intern_table_free(&variants->texts);
    writer_free(&variants->scratch);
}
