#include "frames.h"

#include "functions.h"

#define FRAMES_MAX 32768

struct frame_reader {
    struct runtime *runtime;
    struct sym_reader *reader;
    const struct sym_sample *sample;
    uint64_t vm;
    bool is_compiled;
    bool has_notes;  /* a plan has noted each frame's digest */
    bool hides_next; /* the frame before was a rescue clause that stands for its method */
};

uint32_t failure_reason(const struct sym_sample *sample)
{
    if (sample->flags & SYM_SAMPLE_PLAN_TRUNCATED)
        return SYM_REASON_CAPTURE_TRUNCATED;
    if (sample->flags & SYM_SAMPLE_STOPPED)
        return SYM_REASON_MEMORY_UNREADABLE;
    return sample->flags & (SYM_SAMPLE_PLAN_RAN | SYM_SAMPLE_NO_LATE_READS)
               ? SYM_REASON_NOT_CAPTURED
               : SYM_REASON_MEMORY_UNREADABLE;
}

/* The environment of a method's own frame holds the method's entry, unless a match or a flip-flop
 * has put an svar in between. A block's environments lead there. False if they make no sense. */
static bool find_method(struct sym_reader *reader, uint8_t env[static ENV_SPAN],
                        struct callee *callee)
{
    callee->key_kind = KEY_METHOD;
    for (int depth = 0;; depth++) {
        uint64_t flags = word_in(env, ENV_FLAGS), magic = flags & MAGIC_MASK;
        if (!(flags & 1) || depth == ENV_DEPTH_MAX) /* it is being moved to the heap */
            return false;
        if (magic != MAGIC_METHOD && magic != MAGIC_CFUNC)
            callee->key_kind =
                magic == MAGIC_BLOCK ? SYM_MAX(callee->key_kind, KEY_BLOCK) : KEY_NONE;
        if (flags & ENV_LOCAL)
            break;
        uint64_t outer = word_in(env, ENV_OUTER) & ENV_POINTER_MASK;
        sym_read_bytes(reader, outer - ENV_FLAGS, env, ENV_SPAN);
    }
    uint64_t magic = word_in(env, ENV_FLAGS) & MAGIC_MASK;
    if (magic != MAGIC_METHOD && magic != MAGIC_CFUNC) {
        callee->key_kind = KEY_NONE;
        return true;
    }
    struct sym_reader trial = *reader;
    uint64_t svar[2];
    callee->method = word_in(env, ENV_METHOD);
    if (sym_read_bytes(&trial, callee->method, svar, sizeof svar) &&
        (svar[0] & IMEMO_MASK) == IMEMO_SVAR)
        callee->method = word_in(svar, SVAR_METHOD);
    return callee->method;
}

/* The pc is past the instruction that is running. But in the innermost frame it may be at one that
 * has yet to move it, and compiled code stores it only before a call. */
static bool find_line(const struct frame_reader *source, uint64_t pc, struct frame *frame)
{
    const struct function *function = frame->function;
    bool is_innermost = !source->runtime->frames.count;
    bool is_stale = is_innermost && source->is_compiled;
    uint64_t position = (pc - function->code) / 8;
    if (pc % 8 || position > function->words || !function->words) {
        frame->line = function->first_line;
        frame->flags = SYM_FRAME_APPROXIMATE;
        return is_stale;
    }
    frame->is_unbegun = !position;
    frame->flags = function->lines.flags;
    frame->line =
        position ? lines_find(&function->lines, (uint32_t)position - 1) : function->first_line;
    if (is_stale || (is_innermost && position && position < function->words &&
                     lines_find(&function->lines, (uint32_t)position) != frame->line))
        frame->flags = SYM_FRAME_APPROXIMATE;
    return true;
}

/* As function_find(). */
static int find_function(struct frame_reader *source, uint64_t address,
                         uint8_t env[static ENV_SPAN], struct callee *callee,
                         const struct function **function)
{
    struct sym_reader notes = *source->reader;
    uint64_t digest = source->has_notes ? sym_read_u64(&notes, SYM_PLAN_NOTE_ADDRESS(address)) : 0;
    if ((*function = function_cached(source->runtime, digest)))
        return 0;
    if (!find_method(source->reader, env, callee) ||
        (callee->magic == MAGIC_CFUNC ? !callee->method : !callee->iseq))
        return SYM_EMISMATCH;
    if (!sym_reader_require(source->reader, !notes.failed))
        return SYM_EFAULT;
    /* With a digest to check them by, names may be read now. */
    return function_find(source->runtime,
                         source->has_notes ? stable_reader(source->runtime) : *source->reader,
                         callee, digest, function);
}

/* Sets the frame's `gap` if it makes no sense, and fails the reader if it can't be read. */
static int read_frame(struct frame_reader *source, uint64_t address, struct frame *frame)
{
    struct sym_reader *reader = source->reader;
    uint8_t bytes[FRAME_SPAN], env[ENV_SPAN];
    sym_read_bytes(reader, address, bytes, sizeof bytes);
    if (!sym_read_bytes(reader, word_in(bytes, FRAME_ENV) - ENV_FLAGS, env, sizeof env))
        return 0;
    uint64_t flags = word_in(env, ENV_FLAGS), pc = word_in(bytes, FRAME_PC);
    struct callee callee = {.vm = source->vm, .magic = flags & MAGIC_MASK};
    frame->is_native = callee.magic == MAGIC_CFUNC || callee.magic == MAGIC_IFUNC;
    /* Loading an extension pushes a top frame that has no code. */
    if (callee.magic == MAGIC_IFUNC || callee.magic == MAGIC_DUMMY ||
        (callee.magic == MAGIC_TOP && !pc))
        return 0;
    callee.iseq = frame->is_native ? 0 : word_in(bytes, FRAME_ISEQ);
    frame->is_entry = !frame->is_native && flags & ENV_FINISH;
    int error =
        flags & 1 ? find_function(source, address, env, &callee, &frame->function) : SYM_EMISMATCH;
    if (reader->failed)
        return 0;
    if (error == SYM_ENOENT)
        error = function_unloaded(source->runtime, &frame->function);
    else if (error == SYM_EMISMATCH || (!error && callee.iseq && !find_line(source, pc, frame)))
        frame->gap = SYM_REASON_INCONSISTENT_RUNTIME;
    if (source->hides_next)
        frame->function = NULL;
    source->hides_next =
        callee.magic == MAGIC_RESCUE && source->runtime->binary.layout->merges_rescue;
    return error == SYM_EMISMATCH ? 0 : error;
}

int frames_read(struct runtime *runtime, struct sym_reader *reader, const struct sym_sample *sample,
                const struct context *context, bool is_compiled)
{
    const struct layout *layout = runtime->binary.layout;
    struct frame_reader source = {runtime, reader, sample, .is_compiled = is_compiled};
    source.has_notes = sample->flags & SYM_SAMPLE_PLAN_RAN && !(sample->flags & SYM_SAMPLE_STOPPED);
    if (layout->vm_shapes)
        source.vm = sym_read_pointer(reader, context->thread + layout->thread_vm);
    functions_limit(runtime);
    runtime->frames.count = 0;
    /* The outermost frame is a dummy. */
    for (uint64_t address = context->frame; context->stack_end - address > layout->frame_size;
         address += layout->frame_size) {
        struct frame frame = {0};
        int error = read_frame(&source, address, &frame);
        if (error)
            return error;
        if (reader->failed)
            frame.gap = failure_reason(sample);
        else if (runtime->frames.count == FRAMES_MAX)
            frame.gap = SYM_REASON_TOO_DEEP;
        /* The innermost frame may be half written while its callers are sound. */
        bool goes_on = !frame.gap || (!runtime->frames.count && !reader->failed);
        if (frame.gap)
            frame = (struct frame){.gap = frame.gap, .is_entry = goes_on && frame.is_entry};
        if (!sym_vector_push(&runtime->frames, frame))
            return SYM_ENOMEM;
        if (!goes_on)
            break;
    }
    return 0;
}
