/* The `walk` hook: one thread's Python frames. */
#include "anchors.h"
#include "frames.h"
#include "names.h"

#define LATE_TRIES 3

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
    return runtime->frames.count && runtime->frames.items[runtime->frames.count - 1].gap ==
                                        SYM_REASON_INCONSISTENT_RUNTIME;
}

static int read_frames(struct reader *reader, const struct sym_sample *sample,
                       const struct native_stack *native, const struct state_list *states)
{
    struct frame_source source = {.reader = reader, .sample_flags = sample->flags};
    if (native->count && !reader_is_late(reader)) {
        source.stack_known_to = native->frames[native->count - 1].sp;
        source.leaf_start = native->frames[0].sp;
        source.leaf_end = native->frames[0].cfa;
    }
    reader->runtime->frames.count = 0;
    int error = 0;
    for (size_t i = 0; !error && i < states->count; i++)
        error = frames_read(&source, &states->items[i]);
    return error;
}

/* Compiled code brings a frame's instruction pointer up to date only before it calls out, and
 * 3.13's not even always then. */
static void forget_compiled_line(struct runtime *runtime, const struct native_stack *native)
{
    size_t call = native_find(native, 0, ROLE_EVAL);
    if (!runtime->jit_object || !call || call == native->count)
        return;
    bool is_stale = native->frames[0].location.object == runtime->jit_object;
    for (size_t i = 1; runtime->binary.layout.minor == 13 && i < call; i++)
        is_stale |= native->frames[i].location.object == runtime->jit_object;
    for (size_t i = 0; is_stale && i < runtime->frames.count; i++) {
        runtime->frames.items[i].line = 0;
        is_stale = !runtime->frames.items[i].object;
    }
}

static void describe_thread(struct reader *reader, sym_walk *walk, const struct state_list *states)
{
    struct runtime *runtime = reader->runtime;
    bool holds_gil = false;
    for (size_t i = 0; i < states->count; i++)
        holds_gil |= state_holds_gil(reader, &states->items[i]);
    const struct sym_sample *sample = runtime->host->sample(walk);
    runtime->host->set_thread(walk, names_of_sampled(runtime, &states->items[0], sample),
                              holds_gil ? SYM_THREAD_HOLDS_LOCK : 0);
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
    struct reader reader = {runtime, SYM_READ_VOLATILE};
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
    if (states.count)
        describe_thread(&reader, walk, &states);

    uint64_t missing;
    struct anchoring anchoring = {&reader, walk, &native, &states};
    bool agree = anchors_settle(&anchoring, &missing);
    /* The eval loop links frames in several steps. If it was caught between two, even the frames
     * before the break may be left over from earlier calls. */
    bool may_be_stale = call == 0 && !reader_is_late(&reader) &&
                        runtime->binary.layout.frame_style != FRAMES_OBJECTS;
    if ((!agree && !missing) || (may_be_stale && (!agree || is_broken(runtime))))
        return emit_gap(runtime, walk, SYM_REASON_INCONSISTENT_RUNTIME, stack_address);
    forget_compiled_line(runtime, &native);
    return emit_frames(runtime, walk, missing);
}
