#include "anchors.h"

#include "functions.h"

#define RETURNING_MAX 2 /* native frames inside a vm_exec() that has popped its last frame */
#define UNPLACED SIZE_MAX

/* A value of the runtime's `natives` is the function's address, shifted left over these bits. */
enum { NATIVE_KNOWN = 1, NATIVE_MACHINERY = 2, NATIVE_BITS = 2 };

// clang-format off
static const char *const machinery[] = {
    "vm_", "rb_vm_", "invoke_", "call_cfunc_", "ractor_safe_call_cfunc_", "rb_yield", "rb_funcall",
    "rb_call0", "rb_block_call", "rb_iterate", "rb_ensure", "rb_ec_ensure", "rb_protect",
    "jit_exec", "yjit_exec", "rb_ec_exec_node", "ruby_run_node", "thread_start_func_",
    "thread_do_start", "nt_start", "fiber_entry", "rb_fiber_start",
};
// clang-format on

static uint64_t inside_call(const struct sym_native_frame *frame)
{
    return frame->location.flags & SYM_LOCATION_RETURN ? 1 : 0;
}

static bool is_machinery(const char *name)
{
    for (size_t i = 0; name && i < SYM_COUNT(machinery); i++)
        if (sym_starts_with(name, machinery[i]))
            return true;
    return !name; /* with no name, a frame of the interpreter tells a reader nothing */
}

static uint64_t describe(struct runtime *runtime, const struct sym_native_frame *frame)
{
    const struct sym_host *host = runtime->host;
    uint64_t pc = frame->pc - inside_call(frame), known = sym_map_get(&runtime->natives, pc);
    if (known)
        return known;
    struct sym_symbol symbol = {0};
    uint64_t start = 0;
    if (frame->location.object &&
        !host->function_at(host->context, frame->location.object,
                           frame->location.value - inside_call(frame), &symbol))
        start = frame->pc - frame->location.value + symbol.address;
    known = start << NATIVE_BITS | NATIVE_KNOWN |
            (is_machinery(start ? symbol.name : NULL) ? NATIVE_MACHINERY : 0);
    cache_put(&runtime->natives, pc, known);
    return known;
}

static bool is_call(const struct runtime *runtime, const struct sym_native_frame *frame)
{
    const struct binary *binary = &runtime->binary;
    return frame->pc - inside_call(frame) - binary->exec_start <
           binary->exec_end - binary->exec_start;
}

size_t native_find_call(const struct runtime *runtime, const struct native_stack *native,
                        size_t from)
{
    while (from < native->count && !is_call(runtime, &native->frames[from]))
        from++;
    return SYM_MIN(from, native->count);
}

bool native_is_ruby(const struct runtime *runtime, const struct sym_native_frame *frame)
{
    uint32_t object = frame->location.object;
    return object && (object == runtime->binary.object || object == runtime->jit_object);
}

bool native_runs_compiled(struct runtime *runtime, const struct native_stack *native)
{
    size_t call = native_find_call(runtime, native, 0);
    for (size_t i = 0; i < call; i++)
        if (!(describe(runtime, &native->frames[i]) >> NATIVE_BITS))
            return true;
    return call == native->count && runtime->jit_high;
}

void native_fold(struct runtime *runtime, const struct native_stack *native, size_t first_caller)
{
    for (size_t i = 0; i < native->count; i++) {
        struct sym_native_frame *frame = &native->frames[i];
        if (frame->location.object == runtime->binary.object &&
            (i >= first_caller || describe(runtime, frame) & NATIVE_MACHINERY))
            frame->location.flags |= SYM_FRAME_INTERNAL;
    }
}

/* ---- C functions that C called --------------------------------------------------------------- */

/* The frames of one call of vm_exec(), and the native frames from `low` up to that call. */
struct group {
    struct frame *frames;
    size_t count;
    size_t low, high;
};

/* From the root, each goes just outside the native frame of its function, if that has one. */
static void place_by_function(struct runtime *runtime, const struct native_stack *native,
                              const struct group *group, size_t nested)
{
    size_t limit = group->high;
    for (size_t i = SYM_MIN(nested + 1, group->count); i--;) {
        struct frame *frame = &group->frames[i];
        size_t holder = frame->is_native && frame->function && frame->function->code ? limit : 0;
        while (holder > group->low &&
               describe(runtime, &native->frames[holder - 1]) >> NATIVE_BITS !=
                   frame->function->code)
            holder--;
        if (holder > group->low)
            limit = holder - 1;
        if (i < nested)
            frame->holder = holder > group->low ? holder : UNPLACED;
    }
}

/* A function that ended in a jump has no native frame. Its caller is libruby's, so it goes before
 * the innermost run of libruby's frames. If there are several runs, that is a guess. */
static void place_by_module(const struct runtime *runtime, const struct native_stack *native,
                            const struct group *group, size_t nested)
{
    for (size_t i = 0, low = group->low; i < nested; low = group->frames[i++].holder) {
        struct frame *frame = &group->frames[i];
        if (frame->holder != UNPLACED)
            continue;
        size_t outer = i + 1;
        while (outer < nested && group->frames[outer].holder == UNPLACED)
            outer++;
        size_t high = outer < nested ? group->frames[outer].holder : group->high, at = low;
        frame->holder = low;
        if (!frame->function)
            continue;
        while (at < high && !native_is_ruby(runtime, &native->frames[at]))
            at++;
        while (at < high && native_is_ruby(runtime, &native->frames[at]))
            at++;
        frame->holder = at > low ? at - 1 : low;
        /* The run that reaches `high` is the one that called the frame outside this one. */
        while (high > at && native_is_ruby(runtime, &native->frames[high - 1]))
            high--;
        while (at < high && !native_is_ruby(runtime, &native->frames[at]))
            at++;
        frame->flags |= at < high ? SYM_FRAME_GUESSED : 0;
    }
}

/* Ruby code, and the C function that it calls, go just inside vm_exec(). */
static void place_group(struct runtime *runtime, const struct native_stack *native,
                        const struct group *group, bool has_call)
{
    size_t nested = 0;
    while (nested < group->count && group->frames[nested].is_native)
        nested++;
    nested -= has_call && nested;
    for (size_t i = 0; i < group->count; i++)
        group->frames[i].holder = group->high;
    bool has_named = false;
    for (size_t i = 0; i < nested; i++)
        has_named |= group->frames[i].function != NULL;
    if (!has_named)
        return;
    place_by_function(runtime, native, group, nested);
    place_by_module(runtime, native, group, nested);
}

/* ---- Calls of vm_exec() ---------------------------------------------------------------------- */

/* An entry frame is pushed before its call begins, and popped before the call ends. So at the leaf
 * there may be one frame too many, which gives 1, or one call, which gives -1. */
static ptrdiff_t find_surplus(const struct runtime *runtime, const struct native_stack *native)
{
    const struct frame *frames = runtime->frames.items;
    size_t count = runtime->frames.count, first_call = native_find_call(runtime, native, 0);
    ptrdiff_t surplus = 0;
    for (size_t i = 0; i < count; i++)
        surplus += frames[i].is_entry;
    for (size_t i = first_call; i < native->count; i = native_find_call(runtime, native, i + 1))
        surplus--;
    bool is_cut = count && frames[count - 1].gap;
    if (!count || (!is_cut && (native->is_whole || surplus < 0)))
        return surplus;
    /* The ends can't be compared, so the leaf must speak for itself. */
    if (frames[0].is_entry)
        return frames[0].is_unbegun && first_call > 1 &&
               native->frames[first_call - 1].location.object != runtime->jit_object;
    return frames[0].is_native && first_call == 0 ? -1 : 0;
}

bool anchors_settle(struct runtime *runtime, const struct native_stack *native, bool is_late)
{
    struct frame *frames = runtime->frames.items;
    size_t count = runtime->frames.count, low = 0;
    ptrdiff_t surplus = find_surplus(runtime, native);
    size_t first_call = native_find_call(runtime, native, 0);
    if (!is_late && surplus &&
        !(surplus == 1 ? frames[0].is_entry : surplus == -1 && first_call <= RETURNING_MAX))
        return false;
    for (; surplus < 0; surplus++)
        low = native_find_call(runtime, native, low) + 1;

    for (size_t first = 0, end = 0; first < count; first = end) {
        bool has_call = false;
        while (end < count && !has_call)
            has_call = frames[end++].is_entry && surplus-- <= 0;
        struct group group = {frames + first, end - first, SYM_MIN(low, native->count),
                              native_find_call(runtime, native, low)};
        if (group.high < native->count || (!has_call && native->is_whole)) {
            /* The root has no extent to hold an anchor. */
            group.high -= group.high == native->count && group.high > group.low + 1 ? 2 : 0;
            place_group(runtime, native, &group, has_call);
        } else {
            for (size_t i = first; i < end; i++)
                frames[i].holder = native->count;
        }
        low = group.high + 1;
    }
    return true;
}
