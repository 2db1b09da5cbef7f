/* The `walk` hook: one thread's Python frames. */
#include "anchors.h"
#include "frames.h"
#include "generated.h"
#include "names.h"

#define LATE_TRIES 3
#define PROLOGUE_MAX 320 /* the eval loop links its first frame within so many bytes */
#define DISPATCH_MIN 112 /* and runs no bytecode within so many */

static int emit_gap(struct runtime *runtime, sym_walk *walk, uint32_t reason, uint64_t anchor)
{
    return runtime->host->emit(walk, sym_location_gap(reason), anchor);
}

/* A stripped binary may hide the eval loop, so any of the interpreter's code may be running it. */
static int emit_all_missing(struct runtime *runtime, sym_walk *walk,
                            const struct native_stack *native, uint32_t reason)
{
    size_t index = native_find(native, 0, ROLE_EVAL);
    if (index == native->count)
        index = native_find(native, 0, ROLE_BUILTIN);
    return index < native->count ? emit_gap(runtime, walk, reason, native->frames[index].sp) : 0;
}

/* `missing` is an anchor whose frames are missing, or 0. */
static int emit_frames(struct runtime *runtime, sym_walk *walk, uint64_t missing)
{
    int error = 0;
    for (size_t i = 0; !error && i < runtime->frames.count; i++) {
        const struct frame *frame = &runtime->frames.items[i];
        if (missing && (!frame->anchor || frame->anchor >= missing)) {
            error = emit_gap(runtime, walk, SYM_REASON_INCONSISTENT_RUNTIME, missing);
            missing = 0;
        }
        if (!error && frame->gap)
            error = emit_gap(runtime, walk, frame->gap, frame->anchor);
        else if (!error && frame->object)
            error = runtime->host->emit(walk, sym_location_line(frame->object, frame->line, 0),
                                        frame->anchor);
    }
    return !error && missing ? emit_gap(runtime, walk, SYM_REASON_INCONSISTENT_RUNTIME, missing)
                             : error;
}

static bool is_broken(const struct runtime *runtime)
{
    return runtime->frames.count &&
           runtime->frames.items[runtime->frames.count - 1].gap == SYM_REASON_INCONSISTENT_RUNTIME;
}

static bool is_in_prologue(const struct runtime *runtime, const struct native_stack *native)
{
    return native->count && native->frames[0].pc - runtime->binary.eval_start < PROLOGUE_MAX;
}

static int read_frames(struct reader *reader, const struct sym_sample *sample,
                       const struct native_stack *native, const struct state_list *states)
{
    struct frame_source source = {.reader = reader, .sample_flags = sample->flags};
    if (native->count)
        source.stack_known_to = native->frames[native->count - 1].sp;
    if (is_in_prologue(reader->runtime, native) && !reader_is_late(reader)) {
        source.prologue_start = native->frames[0].sp;
        source.prologue_end = native->frames[0].cfa;
        source.is_before_dispatch =
            native->frames[0].pc - reader->runtime->binary.eval_start < DISPATCH_MIN;
    }
    reader->runtime->frames.count = 0;
    int error = 0;
    for (size_t i = 0; !error && i < states->count; i++)
        error = frames_read(&source, &states->items[i]);
    return error;
}

/* Of the C library's function that the thread is in, or of that function's system call. */
static uint64_t first_argument(const struct runtime *runtime, const struct sym_sample *sample,
                               const struct native_stack *native)
{
    unsigned number = runtime->binary.arch == SYM_ARCH_ARM64 ? SYM_ARM64_X0 : SYM_X86_RDI;
    return native->count && native->roles[0] == ROLE_FOREIGN &&
                   sym_register_known(&sample->registers, number)
               ? sample->registers.value[number]
               : 0;
}

static int describe_thread(struct reader *reader, sym_walk *walk, const struct native_stack *native,
                           const struct state_list *states)
{
    struct runtime *runtime = reader->runtime;
    const struct sym_sample *sample = runtime->host->sample(walk);
    uint64_t futex = first_argument(runtime, sample, native);
    uint32_t gil_flags = 0;
    for (size_t i = 0; i < states->count; i++)
        gil_flags |= state_gil_flags(reader, &states->items[i], futex);
    char buffer[NAME_MAX_BYTES];
    struct sym_text name = sym_text_in(buffer, sizeof buffer);
    int flags = names_of_sampled(reader, &states->items[0], sample, &name);
    if (flags < 0)
        return flags;
    runtime->host->set_thread(walk, name.length ? buffer : NULL, (uint32_t)flags | gil_flags);
    return 0;
}

int runtime_walk(void *attached, sym_walk *walk)
{
    struct runtime *runtime = attached;
    const struct sym_sample *sample = runtime->host->sample(walk);
    struct native_stack native;
    int error = native_classify(runtime, walk, &native);
    if (error)
        return error;
    if (!runtime->binary.supported)
        return emit_all_missing(runtime, walk, &native, SYM_REASON_UNSUPPORTED_RUNTIME);

    size_t call = native_find(&native, 0, ROLE_EVAL);
    uint64_t stack_address = call < native.count ? native.frames[call].sp : 0;
    struct reader reader = reader_of(runtime);
    struct state_list states;
    for (int tries = 1;; tries++) {
        uint32_t reason = states_find(&reader, sample, stack_address, &states);
        if (reason)
            return emit_all_missing(runtime, walk, &native, reason);
        if ((error = read_frames(&reader, sample, &native, &states)))
            return error;
        if (!reader_is_late(&reader) || !is_broken(runtime) || tries == LATE_TRIES)
            break;
        runtime->host->forget_reads(runtime->process);
    }
    if (states.count && (error = describe_thread(&reader, walk, &native, &states)))
        return error;

    uint64_t missing;
    struct anchoring anchoring = {&reader, walk, &native, &states};
    bool agree = anchors_settle(&anchoring, &missing);
    /* The eval loop links frames in several steps. If it was caught between two, all but the
     * innermost may be left over from earlier calls, and in its prologue that one too. */
    bool may_be_stale = call == 0 && !reader_is_late(&reader) &&
                        runtime->binary.layout.frame_style != FRAMES_OBJECTS;
    if ((!agree && !missing) || (may_be_stale && (!agree || is_broken(runtime)))) {
        const struct frame *first = runtime->frames.count ? runtime->frames.items : NULL;
        if (first && first->object && may_be_stale && !is_in_prologue(runtime, &native))
            error = runtime->host->emit(walk, sym_location_line(first->object, first->line, 0), 0);
        return error ? error
                     : emit_gap(runtime, walk, SYM_REASON_INCONSISTENT_RUNTIME, stack_address);
    }
    generated_review(runtime, &native);
    return emit_frames(runtime, walk, missing);
}
