#include "anchors.h"

static bool has_gap(const struct runtime *runtime)
{
    for (size_t i = runtime->frames.count; i; i--)
        if (runtime->frames.items[i - 1].gap)
            return true;
    return false;
}

/* The first call of the eval loop in a range. The sampled function itself doesn't count, since it
 * may have yet to link its frame, or have unlinked it already. */
static uint64_t call_between(const struct native_stack *native, size_t from, size_t to)
{
    for (size_t i = SYM_MAX(from, 1); i < to; i++)
        if (native->roles[i] == ROLE_EVAL)
            return native->frames[i].sp;
    return 0;
}

/* ---- From 3.11: frames come with their anchors ----------------------------------------------- */

/* Frames from several interpreters, whose calls may alternate. Those without an anchor go last. */
static void sort_by_anchor(struct runtime *runtime)
{
    struct frame *frames = runtime->frames.items;
    for (size_t i = 1; i < runtime->frames.count; i++) {
        struct frame moved = frames[i];
        size_t to = i;
        for (; to && frames[to - 1].anchor - 1 > moved.anchor - 1; to--)
            frames[to] = frames[to - 1];
        frames[to] = moved;
    }
}

/* A part that the compiler split off the eval loop has no name in a stripped binary, but it keeps
 * its anchor in the same place. */
static bool may_hold_anchor(struct runtime *runtime, const struct native_stack *native,
                            size_t holder, uint64_t anchor)
{
    uint64_t depth = native->frames[holder].cfa - anchor;
    if (native->roles[holder] == ROLE_EVAL) {
        runtime->anchor_depth = depth;
        return true;
    }
    return native->roles[holder] == ROLE_MACHINERY &&
           (!runtime->anchor_depth || depth == runtime->anchor_depth);
}

/* With the JIT, a call lets go of its compiled code after it has unlinked its frames. */
static bool is_returning(struct runtime *runtime, const struct native_stack *native)
{
    const struct sym_host *host = runtime->host;
    struct sym_symbol symbol;
    return native->count > 1 && native->roles[0] == ROLE_MACHINERY &&
           native->roles[1] == ROLE_EVAL &&
           !host->symbol_at(host->context, runtime->binary.object, native->frames[0].location.value,
                            &symbol) &&
           sym_starts_with(symbol.name, "PyStackRef_CLOSE");
}

static bool check_anchors(const struct anchoring *anchoring, uint64_t *missing)
{
    struct runtime *runtime = anchoring->reader->runtime;
    struct native_stack *native = anchoring->native;
    struct frame *frames = runtime->frames.items;
    size_t next = 0, index = 0;
    for (uint64_t anchor = 0; index < runtime->frames.count && frames[index].anchor; index++) {
        if (frames[index].anchor == anchor)
            continue;
        anchor = frames[index].anchor;
        size_t holder = native_find_holder(native, next, anchor);
        if (holder == native->count) /* beyond where the machine's stack broke, or nowhere */
            return !native->count || anchor >= native->frames[native->count - 1].sp;
        if (!next && holder > 1 && is_returning(runtime, native))
            next = 2;
        if (!may_hold_anchor(runtime, native, holder, anchor))
            return false;
        *missing = call_between(native, next, holder);
        if (*missing)
            return false;
        next = holder + 1;
    }
    if (index == runtime->frames.count && next)
        native_end_at_greenlet(runtime, anchoring->walk, native, next);
    if (index == runtime->frames.count)
        return has_gap(runtime) || !(*missing = call_between(native, next, native->count));

    /* The list broke before the entry frame of these, so they are the next call's. */
    size_t holder = native_find(native, next, ROLE_EVAL);
    for (; holder < native->count && index < runtime->frames.count; index++)
        frames[index].anchor =
            frames[runtime->frames.count - 1].gap ? native->frames[holder].sp : 0;
    return true;
}

/* ---- Up to 3.10: a call for each frame ------------------------------------------------------- */

/* 3.10 links its calls by address, though not to their frames. */
static void mark_cframes(const struct anchoring *anchoring, const struct state *state)
{
    const struct layout *layout = &anchoring->reader->runtime->binary.layout;
    struct native_stack *native = anchoring->native;
    uint64_t cframe = state->cframe;
    for (size_t holder = 0; (holder = native_find_holder(native, holder, cframe)) < native->count;
         holder++) {
        if (native->roles[holder] == ROLE_MACHINERY)
            native->roles[holder] = ROLE_EVAL;
        if (!reader_read(anchoring->reader, cframe + layout->cframe_previous, &cframe, 8))
            return;
    }
}

/* Failing that, a split-off part of the eval loop is known by the size of its frame. */
static void mark_by_size(struct runtime *runtime, struct native_stack *native)
{
    size_t known = native_find(native, 1, ROLE_EVAL);
    if (known < native->count && native->frames[known].cfa > native->frames[known].sp)
        runtime->anchor_depth = native->frames[known].cfa - native->frames[known].sp;
    for (size_t i = 0; runtime->anchor_depth && i < native->count; i++)
        if (native->roles[i] == ROLE_MACHINERY &&
            native->frames[i].cfa - native->frames[i].sp == runtime->anchor_depth)
            native->roles[i] = ROLE_EVAL;
}

static size_t count_calls(const struct native_stack *native)
{
    size_t count = 0;
    for (size_t i = 0; i < native->count; i++)
        count += native->roles[i] == ROLE_EVAL;
    return count;
}

/* throw() links the generators that it passes through without running them. The innermost frame
 * looks the same while its call begins and ends, so it is left to the count. */
static size_t count_running(struct runtime *runtime)
{
    size_t count = 0;
    for (size_t i = 0; i < runtime->frames.count; i++)
        count += !runtime->frames.items[i].suspended && !runtime->frames.items[i].gap;
    return count;
}

static size_t skip_calls(const struct native_stack *native, size_t count)
{
    size_t next = 0;
    while (count--)
        next = native_find(native, next, ROLE_EVAL) + 1;
    return next;
}

static bool pair_with_calls(const struct anchoring *anchoring, uint64_t *missing)
{
    struct runtime *runtime = anchoring->reader->runtime;
    struct native_stack *native = anchoring->native;
    struct frame *frames = runtime->frames.items;
    bool is_late = reader_is_late(anchoring->reader), is_whole = !has_gap(runtime);
    size_t running = count_running(runtime);
    for (size_t i = 0; !is_late && i < anchoring->states->count; i++)
        mark_cframes(anchoring, &anchoring->states->items[i]);
    if (count_calls(native) < running && !runtime->binary.layout.state_cframe)
        mark_by_size(runtime, native);
    if (is_whole && running)
        native_end_at_greenlet(runtime, anchoring->walk, native, skip_calls(native, running));
    if (is_whole && running && count_calls(native) > running)
        native_end_at_greenlet(runtime, anchoring->walk, native, skip_calls(native, running + 1));

    /* A whole list is paired from the root, since its innermost call may have no frame. */
    size_t calls = count_calls(native);
    size_t spare = is_whole && calls > running ? calls - running : 0;
    if (spare && runtime->frames.count && frames[0].suspended) {
        frames[0].suspended = false;
        spare--;
    }
    /* A call that is only beginning calls nothing but to check the depth of recursion. Any other
     * spare one is beyond the list's end: throw() may leave a generator with no caller. */
    bool is_cut = runtime->frames.count && frames[runtime->frames.count - 1].suspended;
    bool is_complete =
        is_late || !spare || (spare == 1 && !is_cut && native_find(native, 0, ROLE_EVAL) <= 1);
    size_t next = is_complete ? skip_calls(native, spare) : 0;
    size_t excess = is_late && is_whole && running > calls ? running - calls : 0;
    for (size_t i = 0; i < runtime->frames.count; i++) {
        next = native_find(native, next, ROLE_EVAL);
        frames[i].anchor = next < native->count ? native->frames[next].sp : 0;
        if (excess && !frames[i].suspended)
            excess--;
        else
            next += !frames[i].suspended;
    }
    if (!is_complete) /* just above any frame that was given this call */
        *missing = native->frames[native_find(native, next, ROLE_EVAL)].sp + 1;
    return is_complete;
}

/* Frames that were read late need not match the sample. Those whose call it lacks go with the next
 * whose call it has, and the outermost with its outermost. */
static void anchor_late(const struct anchoring *anchoring)
{
    struct runtime *runtime = anchoring->reader->runtime;
    const struct native_stack *native = anchoring->native;
    size_t holder = native->count;
    uint64_t anchor = 0;
    while (holder && native->roles[holder - 1] != ROLE_EVAL)
        holder--;
    if (holder)
        anchor = native->frames[--holder].sp;
    for (size_t i = runtime->frames.count; anchor && i; i--) {
        struct frame *frame = &runtime->frames.items[i - 1];
        for (size_t inner = holder; frame->anchor && inner-- > 0;) {
            if (frame->anchor >= native->frames[inner].cfa)
                break;
            if (native->roles[inner] == ROLE_EVAL && frame->anchor >= native->frames[inner].sp)
                anchor = native->frames[holder = inner].sp;
        }
        frame->anchor = anchor;
    }
}

bool anchors_settle(const struct anchoring *anchoring, uint64_t *missing)
{
    struct runtime *runtime = anchoring->reader->runtime;
    *missing = 0;
    if (runtime->binary.layout.frame_style == FRAMES_OBJECTS)
        return pair_with_calls(anchoring, missing);
    if (anchoring->states->count > 1)
        sort_by_anchor(runtime);
    if (!reader_is_late(anchoring->reader) || !runtime->frames.count)
        return check_anchors(anchoring, missing);
    anchor_late(anchoring);
    return true;
}
