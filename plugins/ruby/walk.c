/* The `walk` hook: one thread's Ruby frames. */
#include "anchors.h"
#include "frames.h"
#include "functions.h"
#include "threads.h"

#define FIBER_ENTRY_MAX 1024 /* bytes of stack that a fiber's first function takes */

static uint64_t anchor_at(const struct native_stack *native, size_t index)
{
    return index < native->count ? native->frames[index].sp : 0;
}

/* For a thread whose frames can't be had. It has none unless it is in vm_exec(), or may be. */
static int emit_all_missing(struct runtime *runtime, sym_walk *walk,
                            const struct native_stack *native, uint32_t reason)
{
    size_t index = native_find_call(runtime, native, 0);
    if (!runtime->binary.exec_start)
        for (index = 0; index < native->count && !native_is_ruby(runtime, &native->frames[index]);)
            index++;
    return index < native->count
               ? runtime->host->emit(walk, sym_location_gap(reason), anchor_at(native, index))
               : 0;
}

/* A switch of fibers changes the context before it changes the machine's stack. */
static bool is_on_stack(const struct native_stack *native, uint64_t tag)
{
    return !tag || !native->count ||
           (tag >= native->frames[0].sp &&
            (!native->is_whole || tag < native->frames[native->count - 1].cfa));
}

/* Returns 0, or why the context can't be used. */
static uint32_t check_context(struct runtime *runtime, struct sym_reader *reader,
                              const struct sym_sample *sample, const struct context *context)
{
    const struct layout *layout = runtime->binary.layout;
    if (!reader->failed &&
        (context->frame < context->stack || context->frame >= context->stack_end))
        return SYM_REASON_INCONSISTENT_RUNTIME;
    uint64_t current = sym_read_pointer(reader, context->thread + layout->thread_context);
    uint64_t ractor = sym_read_pointer(reader, context->thread + layout->thread_ractor);
    if (reader->failed)
        return failure_reason(sample);
    if (current != context->address || (context->stack_end - context->frame) % layout->frame_size)
        return SYM_REASON_INCONSISTENT_RUNTIME;
    return context->tag && layout_misfits(runtime, ractor) ? SYM_REASON_UNSUPPORTED_RUNTIME : 0;
}

/* On arm64 a fiber is started by a return, so its first function seems to be called from its own
 * first instruction. Returns how many frames lead up to that function, or 0. */
static size_t count_to_fiber_entry(const struct runtime *runtime, const struct context *context,
                                   const struct native_stack *native)
{
    const struct sym_host *host = runtime->host;
    for (size_t i = 1; runtime->binary.is_arm64 && i < native->count; i++) {
        const struct sym_native_frame *frame = &native->frames[i - 1];
        struct sym_symbol function;
        if (context->stack - frame->sp < FIBER_ENTRY_MAX && native_is_ruby(runtime, frame) &&
            !host->function_at(host->context, frame->location.object, frame->location.value - 1,
                               &function) &&
            runtime->binary.bias + function.address == native->frames[i].pc)
            return i;
    }
    return 0;
}

/* A fiber's machine stack begins just under its VM stack, with a null return address. The host
 * knows the fiber's first function only by name, so in a stripped library the stack looks broken.
 */
static void find_root(struct runtime *runtime, sym_walk *walk, struct sym_reader reader,
                      const struct context *context, struct native_stack *native)
{
    size_t to_entry = count_to_fiber_entry(runtime, context, native);
    size_t count = to_entry ?: native->count;
    count -= count && !native->frames[count - 1].location.object;
    if (!count || !native_is_ruby(runtime, &native->frames[count - 1])) {
        native->is_whole = count && count == native->count;
        return;
    }
    struct sym_native_frame *last = &native->frames[count - 1];
    struct sym_symbol symbol;
    bool is_fiber = to_entry || (context->stack - last->sp < FIBER_ENTRY_MAX &&
                                 !sym_read_u64(&reader, context->stack - 8) && !reader.failed);
    /* An M:N thread has a stack of its own too, which lies elsewhere. */
    native->is_whole =
        is_fiber || (!runtime->host->symbol_at(runtime->host->context, last->location.object,
                                               last->location.value - 1, &symbol) &&
                     !strcmp(symbol.name, "co_start"));
    if (!native->is_whole)
        return;
    last->cfa = is_fiber ? context->stack : last->sp + FIBER_ENTRY_MAX;
    native->count = count;
    runtime->host->end_native(walk, count);
}

static void describe_thread(struct runtime *runtime, sym_walk *walk, struct sym_reader reader,
                            uint64_t thread)
{
    struct string name;
    uint32_t flags = thread_read(runtime, &reader, thread, &name);
    const char *text = *string_text(&name) ? string_text(&name) : NULL;
    runtime->host->set_thread(walk, text, flags | (text && reader.late ? SYM_THREAD_NAME_LATE : 0));
}

static int emit_frames(struct runtime *runtime, sym_walk *walk, const struct native_stack *native)
{
    size_t first_caller = native->count;
    int error = 0;
    for (size_t i = 0; !error && i < runtime->frames.count; i++) {
        const struct frame *frame = &runtime->frames.items[i];
        if (!frame->gap && !frame->function)
            continue;
        first_caller = SYM_MIN(first_caller, frame->holder);
        error = runtime->host->emit(
            walk,
            frame->gap ? sym_location_gap(frame->gap)
                       : sym_location_line(frame->function->object, frame->line, frame->flags),
            anchor_at(native, frame->holder));
    }
    native_fold(runtime, native, first_caller);
    return error;
}

/* On arm64, jit.c can't tell which control frame YJIT's code is running. */
static bool has_generated_code(const struct native_stack *native)
{
    for (size_t i = 0; i < native->count; i++) {
        const struct sym_native_frame *frame = &native->frames[i];
        /* A fiber's stack may end in any number. */
        bool is_last = i && i + 1 == native->count;
        if (frame->location.flags & SYM_LOCATION_LINE || (!frame->location.object && !is_last))
            return true;
    }
    return false;
}

int runtime_walk(void *attached, sym_walk *walk)
{
    struct runtime *runtime = attached;
    const struct sym_sample *sample = runtime->host->sample(walk);
    struct native_stack native = {0};
    native.frames = runtime->host->native_frames(walk, &native.count);
    if (!runtime->binary.layout || (runtime->binary.is_arm64 && has_generated_code(&native)))
        return emit_all_missing(runtime, walk, &native, SYM_REASON_UNSUPPORTED_RUNTIME);

    struct sym_reader reader = sample_reader(runtime, sample);
    struct context context;
    if (sample->thread_pointer)
        context_of_thread_pointer(runtime, &reader, sample->thread_pointer, &context);
    else if (!native.count || !context_of_stack(runtime, &reader, sample, native.frames[0].sp,
                                                native.frames[native.count - 1].cfa, &context))
        return emit_all_missing(runtime, walk, &native,
                                runtime->layout_misfits ? SYM_REASON_UNSUPPORTED_RUNTIME
                                                        : SYM_REASON_NOT_CAPTURED);
    uint32_t reason = check_context(runtime, &reader, sample, &context);
    if (reason)
        return emit_all_missing(runtime, walk, &native, reason);
    find_root(runtime, walk, reader, &context, &native);
    describe_thread(runtime, walk, reader, context.thread);
    if (!reader.late && !is_on_stack(&native, context.tag))
        return emit_all_missing(runtime, walk, &native, SYM_REASON_INCONSISTENT_RUNTIME);

    if (!reader.late && native.count && runtime->jit_object &&
        native.frames[0].location.object == runtime->jit_object)
        context.frame = jit_current_frame(runtime, sample, &context);
    int error = frames_read(runtime, &reader, sample, &context,
                            reader.late || native_runs_compiled(runtime, &native));
    if (error)
        return error;
    if (anchors_settle(runtime, &native, reader.late))
        return emit_frames(runtime, walk, &native);
    return runtime->host->emit(walk, sym_location_gap(SYM_REASON_INCONSISTENT_RUNTIME),
                               anchor_at(&native, native_find_call(runtime, &native, 0)));
}
