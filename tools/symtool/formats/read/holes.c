#include "formats/read/holes.h"

/* The default of kernel.perf_event_max_stack. */
#define KERNEL_CHAIN_LIMIT 127

enum chain_part holes_classify(sym_context *context, const struct sym_frame *frame)
{
    if (frame->kind == SYM_KIND_GAP || frame->kind == SYM_KIND_KERNEL)
        return frame->kind == SYM_KIND_GAP ? PART_GAP : PART_KERNEL;
    if (!frame->function)
        return PART_NAMELESS;
    if (frame->kind != SYM_KIND_NATIVE)
        return PART_MANAGED;
    switch (sym_function_role(context, frame->function)) {
    case SYM_ROLE_ROOT:
        return PART_ROOT;
    case SYM_ROLE_INTERPRETS:
        return PART_INTERPRETS;
    case SYM_ROLE_MAY_INTERPRET:
        return PART_MAY_INTERPRET;
    default: /* a stripped C library has no name for the caller of main() */
        return strcmp(frame->function, "main") ? PART_OTHER : PART_ROOT;
    }
}

static bool add(struct holes *holes, size_t before, uint16_t reason)
{
    struct sym_frame gap = {.size = sizeof gap, .kind = SYM_KIND_GAP, .reason = reason};
    return sym_vector_push(&holes->found, (struct hole){before, gap});
}

/* With a perf map, the function that an interpreter runs stands just rootward of its loop. */
static bool find_interpreters(struct holes *holes)
{
    const uint8_t *parts = holes->parts.items;
    size_t count = holes->parts.count, suspected = 0;
    bool found = false;
    for (size_t next = 1; next <= count; next++) {
        uint8_t part = parts[next - 1];
        if (part != PART_INTERPRETS && part != PART_MAY_INTERPRET)
            continue;
        bool named = next < count && parts[next] == PART_MANAGED;
        found |= named || part == PART_INTERPRETS;
        if (part == PART_INTERPRETS && !named &&
            !add(holes, next, SYM_REASON_NO_INTERPRETER_FRAMES))
            return false;
        suspected = suspected ?: next;
    }
    return found || !suspected || add(holes, suspected, SYM_REASON_NO_INTERPRETER_FRAMES);
}

static bool needs_last_gap(const uint8_t *parts, size_t count)
{
    /* A kernel thread has no other frames. */
    if (parts[count - 1] == PART_KERNEL)
        return count == 1 || count == KERNEL_CHAIN_LIMIT;
    if (parts[count - 1] == PART_GAP)
        return false;
    /* Any number may follow a root. */
    while (count && parts[count - 1] == PART_NAMELESS)
        count--;
    return !count || parts[count - 1] != PART_ROOT;
}

bool holes_find(struct holes *holes)
{
    size_t count = holes->parts.count;
    holes->found.count = 0;
    return find_interpreters(holes) && (!count || !needs_last_gap(holes->parts.items, count) ||
                                        add(holes, count, SYM_REASON_INCOMPLETE_CHAIN));
}

void holes_free(struct holes *holes)
{
    sym_vector_free(&holes->parts);
    sym_vector_free(&holes->found);
}
