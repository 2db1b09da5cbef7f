/* Reads PHP's list of frames into `calls`, innermost first. It reads in the order in which plan.c
 * copies, since that is the order in which the host finds a sample's windows fastest. */
#include "runtime.h"

#define FRAMES_MAX 16384

struct lister {
    struct runtime *runtime;
    struct sym_reader *reader;
    const struct sym_sample *sample;
    struct frame_list *list;
    size_t budget;
    size_t bases, resumers; /* of fibers: met so far, and unwound past */
    /* The latest function that was read, which a recursion has again. */
    uint64_t function;
    struct php_function head;
    struct call call;
};

static int read_function(struct lister *lister, uint64_t address)
{
    const struct layout *layout = lister->runtime->binary.layout;
    struct sym_reader *reader = lister->reader;
    if (address == lister->function)
        return 0;
    lister->function = 0;
    if (!sym_read_bytes(reader, address, &lister->head, sizeof lister->head))
        return SYM_EFAULT;
    uint8_t type = lister->head.type;
    struct call call = {.is_user = type == FUNCTION_USER || type == FUNCTION_EVAL};
    if (!call.is_user && type != FUNCTION_INTERNAL)
        return SYM_EMISMATCH;
    if (call.is_user) {
        call.ops.length =
            OP_SIZE * (uint64_t)sym_read_u32(reader, address + layout->function_op_count);
        call.ops.start = sym_read_pointer(reader, address + layout->function_ops);
    }
    int error = function_find(lister->runtime, reader, lister->sample, address, call.is_user,
                              &call.function);
    if (error < 0 && error != SYM_ENOENT)
        return error;
    call.flags = error == SYM_READ_WAS_LATE ? SYM_FRAME_LATE : 0;
    lister->function = address;
    lister->call = call;
    return 0;
}

/* While an exception is looking for its handler, the frame points at an instruction in the globals.
 * A frame that has yet to save one still has that of its memory's last user. */
static void read_op(struct lister *lister, uint64_t op, struct call *call)
{
    const struct binary *binary = &lister->runtime->binary;
    struct sym_reader reader = *lister->reader;
    if (op == binary->globals + binary->layout->globals_exception_op)
        op = sym_read_pointer(&reader, binary->globals + binary->layout->globals_thrown_at);
    if (extent_holds(call->ops, op))
        sym_read_bytes(&reader, op + OP_TAIL, &call->op, sizeof call->op);
}

/* A fiber's list begins with a nameless internal function, whose caller resumed the fiber. */
static void add_fiber_base(struct lister *lister, const struct php_frame *frame)
{
    struct frame_list *list = lister->list;
    if (!lister->bases)
        list->innermost = lister->runtime->calls.count;
    if (lister->bases++ == lister->resumers) {
        list->on_stack = lister->runtime->calls.count;
        list->in_fiber = true;
    }
    if (!frame->previous) /* it is being suspended */
        list->gap = SYM_REASON_OTHER_STACK;
}

static int add_call(struct lister *lister, uint64_t address, const struct php_frame *frame,
                    bool is_delegating)
{
    int error = read_function(lister, frame->function);
    /* An included file's code is freed just before its frame is unlinked. */
    if (error == SYM_EMISMATCH && !lister->runtime->calls.count)
        return 0;
    if (error)
        return error;
    struct call call = lister->call;
    if (!call.is_user && !lister->head.name) {
        add_fiber_base(lister, frame);
        return 0;
    }
    if (call.is_user && lister->head.flags & FUNCTION_TRAMPOLINE) /* it is about to become __call */
        return 0;
    call.address = address;
    call.is_top = call.is_user && frame->flags & FRAME_TOP && !is_delegating;
    call.is_delegating = is_delegating;
    call.is_generator = frame->flags & FRAME_GENERATOR;
    if (call.is_user)
        read_op(lister, frame->op, &call);
    return sym_vector_push(&lister->runtime->calls, call) ? 0 : SYM_ENOMEM;
}

static int read_frame(struct lister *lister, uint64_t address, struct php_frame *frame)
{
    if (!lister->budget)
        return SYM_ELIMIT;
    lister->budget--;
    return sym_read_bytes(lister->reader, address, frame, sizeof *frame) ? 0 : SYM_EFAULT;
}

/* The generators that wait in `yield from` are on no list. One placeholder stands for them all. It
 * lies in the outermost, which leads inwards to the one that runs. */
static int add_delegators(struct lister *lister, uint64_t generator)
{
    struct runtime *runtime = lister->runtime;
    const struct layout *layout = runtime->binary.layout;
    size_t first = runtime->calls.count;
    int error = 0;
    while (!error) {
        uint64_t address = sym_read_pointer(lister->reader, generator + layout->generator_frame);
        generator = sym_read_pointer(lister->reader, generator + layout->generator_delegate);
        if (!generator)
            break;
        struct php_frame frame;
        error = read_frame(lister, address, &frame) ?: add_call(lister, address, &frame, true);
    }
    if (error || lister->reader->failed) {
        runtime->calls.count = first;
        return error ?: SYM_EFAULT;
    }
    for (size_t low = first, high = runtime->calls.count; low + 1 < high; low++, high--) {
        struct call outer = runtime->calls.items[low];
        runtime->calls.items[low] = runtime->calls.items[high - 1];
        runtime->calls.items[high - 1] = outer;
    }
    return 0;
}

static uint32_t reason_of(int error, const struct sym_sample *sample)
{
    if (error == SYM_ELIMIT)
        return SYM_REASON_TOO_DEEP;
    if (error != SYM_EFAULT)
        return SYM_REASON_INCONSISTENT_RUNTIME;
    if (sample->flags & SYM_SAMPLE_PLAN_TRUNCATED)
        return SYM_REASON_CAPTURE_TRUNCATED;
    if (sample->flags & SYM_SAMPLE_PLAN_RAN)
        return SYM_REASON_INCONSISTENT_RUNTIME;
    return sample->flags & SYM_SAMPLE_NO_LATE_READS && !(sample->flags & SYM_SAMPLE_STOPPED)
               ? SYM_REASON_NOT_CAPTURED
               : SYM_REASON_MEMORY_UNREADABLE;
}

int frames_read(struct runtime *runtime, struct sym_reader *reader, const struct sym_sample *sample,
                size_t resumers, struct frame_list *list)
{
    const struct binary *binary = &runtime->binary;
    struct lister lister = {.runtime = runtime,
                            .reader = reader,
                            .sample = sample,
                            .list = list,
                            .budget = FRAMES_MAX,
                            .resumers = resumers};
    *list = (struct frame_list){0};
    runtime->calls.count = 0;
    uint64_t address = sym_read_pointer(reader, binary->globals + binary->layout->globals_frame);
    int error = reader->failed ? SYM_EFAULT : 0;
    while (address && !error) {
        struct php_frame frame;
        if ((error = read_frame(&lister, address, &frame)))
            break;
        if (frame.function)
            error = add_call(&lister, address, &frame, false);
        else if (frame.object + binary->layout->generator_placeholder == address)
            error = add_delegators(&lister, frame.object);
        address = frame.previous;
    }
    if (error == SYM_ENOMEM)
        return error;
    if (error)
        list->gap = reason_of(error, sample);
    if (!list->in_fiber)
        list->on_stack = runtime->calls.count;
    if (!lister.bases)
        list->innermost = runtime->calls.count;
    /* The machine has reached a fiber's stack, and the list has yet to follow. */
    if (lister.bases < resumers && !list->gap)
        list->gap = SYM_REASON_INCONSISTENT_RUNTIME;
    return 0;
}
