#include "resolve/chain_gaps.h"

#include "formats/read/holes.h"

/* Given mappings, the library knows a root that has no symbol. */
static bool is_nameless_root(struct placer *placer, const struct reference *reference)
{
    sym_process *process = locator_listing(placer->locator)->process;
    struct sym_sample sample = {
        .size = sizeof sample, .user_chain = &reference->absolute, .user_count = 1};
    if (!process || !reference->absolute || sym_unwind(process, &sample, placer->stack))
        return false;
    size_t count;
    const struct sym_location *locations = sym_stack_locations(placer->stack, &count);
    return count && !(locations[count - 1].flags & SYM_LOCATION_GAP);
}

static bool is_kernels(const struct naming *naming, const struct reference *references,
                       size_t index)
{
    return references[naming->frames.items[index].location].frame_kind == SYM_KIND_KERNEL;
}

int chain_gaps_insert(struct naming *naming, const struct reference *references)
{
    /* The kernel's part may come first or last, and ends where the user's begins. */
    size_t end = naming->frames.count;
    while (end && is_kernels(naming, references, end - 1))
        end--;
    struct holes holes = {0};
    bool good = true;
    for (size_t i = 0; good && i < end; i++) {
        const struct sym_frame *frame = &naming->frames.items[i];
        enum chain_part part = holes_classify(naming->placer.locator->context, frame);
        if (part == PART_NAMELESS && i + 1 == end &&
            is_nameless_root(&naming->placer, &references[frame->location]))
            part = PART_ROOT;
        good = sym_vector_push(&holes.parts, (uint8_t)part);
    }
    good = good && holes_find(&holes) && sym_vector_reserve(&naming->frames, holes.found.count);
    for (size_t left = good ? holes.found.count : 0; left; left--) {
        const struct hole *hole = &holes.found.items[left - 1];
        struct sym_frame *at = naming->frames.items + hole->before;
        memmove(at + 1, at, (naming->frames.count++ - hole->before) * sizeof *at);
        *at = hole->gap;
        at->location = at[-1].location;
    }
    holes_free(&holes);
    return good ? 0 : SYM_ENOMEM;
}
