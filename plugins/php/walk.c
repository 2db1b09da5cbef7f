/* The `walk` hook: pairs PHP's frames off with the machine's calls of execute_ex, here *loops*. */
#include "runtime.h"

#define NO_SCRIPT "(between scripts)"

struct walker {
    struct runtime *runtime;
    sym_walk *walk;
    struct native_stack native;
    struct frame_list list;
    uint64_t running_frame, running_op; /* in the innermost loop's registers, or 0 */
    size_t first_loop;                  /* the one that runs the innermost calls */
    size_t spare_loops;                 /* further out, whose frames have been unlinked */
    size_t first_call; /* those before it are linked, but have not begun or have just yielded */
};

static int emit_gap(const struct walker *walker, uint32_t reason, uint64_t anchor)
{
    return walker->runtime->host->emit(walker->walk, sym_location_gap(reason), anchor);
}

static const struct sym_native_frame *loop_at(const struct walker *walker, size_t index)
{
    const struct runtime *runtime = walker->runtime;
    return index < runtime->loops.count ? &walker->native.frames[runtime->loops.items[index]]
                                        : NULL;
}

static uint64_t anchor_at(const struct walker *walker, size_t index)
{
    const struct sym_native_frame *loop = loop_at(walker, index);
    return loop ? loop->sp : 0;
}

static int read_registers(struct walker *walker)
{
    struct runtime *runtime = walker->runtime;
    struct sym_registers registers;
    if (!runtime->loops.count)
        return 0;
    int error = runtime->host->native_registers(walker->walk, runtime->loops.items[0], &registers);
    if (!error && sym_register_known(&registers, runtime->binary.frame_register))
        walker->running_frame = registers.value[runtime->binary.frame_register];
    if (!error && sym_register_known(&registers, runtime->binary.op_register))
        walker->running_op = registers.value[runtime->binary.op_register];
    return error == SYM_ENOMEM ? error : 0;
}

static bool has_destructor(const struct runtime *runtime)
{
    for (size_t i = 0; i < runtime->calls.count; i++) {
        const struct function *function = runtime->calls.items[i].function;
        if (function && sym_ends_with(function->name, "::__destruct"))
            return true;
    }
    return false;
}

/* There are more loops than top frames, so one has unlinked its last frame. That is the innermost,
 * unless freeing the frame has run more PHP. A loop that is about to return has its caller's
 * registers again, and then they prove nothing. */
static void skip_spare_loops(struct walker *walker, size_t tops, bool runs_inner)
{
    const struct runtime *runtime = walker->runtime;
    bool may_be_returning = !runtime->loops.items[0] && !has_destructor(runtime);
    walker->first_loop = !runs_inner || may_be_returning;
    walker->spare_loops = runtime->loops.count - tops - walker->first_loop;
}

/* A frame is linked before its loop begins and unlinked before that ends, so the two stacks may
 * differ at their leaves. False if the list is half linked, and so leads to the wrong callers. */
static bool pair_off(struct walker *walker)
{
    const struct runtime *runtime = walker->runtime;
    const struct call *calls = runtime->calls.items, *inner = NULL, *outer = NULL;
    size_t tops = 0;
    bool runs_caller = false;
    for (size_t i = 0; i < walker->list.on_stack; i++) {
        const struct call *call = &calls[i];
        if (!call->is_user)
            continue;
        runs_caller |= tops == 1 && call->address == walker->running_frame;
        inner = inner ?: call;
        outer = call;
        tops += call->is_top;
    }
    bool is_whole = !walker->list.gap || walker->list.in_fiber;
    if (is_whole && outer && !outer->is_top)
        return false;
    bool runs_inner = inner && inner->address == walker->running_frame;
    if (inner && inner->is_top && walker->native.is_entering &&
        (runs_caller ||
         (!walker->native.innermost_loops && inner < calls + walker->list.innermost))) {
        size_t first = (size_t)(inner - calls) + 1;
        while (first < walker->list.on_stack && calls[first].is_delegating)
            first++;
        walker->first_call = first;
        runs_inner = true;
        tops--;
    } else if (inner && inner->is_generator && walker->native.is_resuming && !runs_inner) {
        return false; /* a generator becomes current before it is given its caller */
    }
    if (is_whole && runtime->loops.count > tops)
        skip_spare_loops(walker, tops, runs_inner);
    return true;
}

/* The innermost frame has saved its instruction only if it has called something. The interpreter
 * has the true one in a register, but compiled code does not keep that up. */
static bool read_running_op(const struct walker *walker, const struct call *call,
                            struct php_op_tail *op)
{
    struct sym_reader reader = reader_of(walker->runtime, SYM_READ_CAPTURED);
    struct php_op_tail running;
    if (call->address != walker->running_frame || !extent_holds(call->ops, walker->running_op) ||
        !sym_read_bytes(&reader, walker->running_op + OP_TAIL, &running, sizeof running))
        return false;
    *op = running;
    return true;
}

static bool is_running(const struct walker *walker, struct extent code)
{
    const struct runtime *runtime = walker->runtime;
    for (size_t i = 0; runtime->loops.count && i < runtime->loops.items[0]; i++)
        if (extent_holds(code, walker->native.frames[i].pc))
            return true;
    return false;
}

/* Emits the function that `op` is calling without a frame, if any. An instruction that may be stale
 * counts only if that function's code is on the machine's stack. */
static int emit_frameless(const struct walker *walker, size_t index, const struct php_op_tail *op,
                          bool may_be_stale, uint64_t anchor)
{
    struct runtime *runtime = walker->runtime;
    struct frameless callee;
    int error = frameless_find(runtime, runtime->host->sample(walker->walk), op, &callee);
    if (error)
        return error == SYM_ENOENT ? 0 : error;
    /* An extension that observes calls gives it a frame after all. */
    if ((may_be_stale && !is_running(walker, callee.code)) ||
        (index && runtime->calls.items[index - 1].function == callee.function))
        return 0;
    uint32_t object;
    return function_intern(runtime, &(struct call){.function = callee.function}, NULL,
                           SYM_KIND_STUB, &object)
               ?: runtime->host->emit(walker->walk, sym_location_line(object, 0, 0), anchor);
}

static int emit_call(const struct walker *walker, size_t index, bool is_compiled, uint32_t flags,
                     uint64_t anchor)
{
    struct runtime *runtime = walker->runtime;
    const struct call *call = &runtime->calls.items[index];
    const struct call *caller = index + 1 < runtime->calls.count ? call + 1 : NULL;
    struct php_op_tail op = call->op;
    bool may_be_stale =
        !index && call->is_user && (is_compiled || !read_running_op(walker, call, &op));
    uint32_t object, line = call->function ? op.line : 0;
    if (may_be_stale && call->function && !line)
        line = call->function->first_line;
    if (may_be_stale || (call->is_user && !op.line))
        flags |= SYM_FRAME_APPROXIMATE;
    uint32_t kind = !call->is_user ? SYM_KIND_STUB
                    : is_compiled  ? SYM_KIND_JIT
                                   : SYM_KIND_INTERPRETED;
    return emit_frameless(walker, index, &op, may_be_stale, anchor)
        ?: function_intern(runtime, call, caller, kind, &object)
        ?: runtime->host->emit(walker->walk, sym_location_line(object, line, flags | call->flags), anchor);
}

static int emit_calls(const struct walker *walker)
{
    const struct runtime *runtime = walker->runtime;
    const struct native_stack *native = &walker->native;
    size_t loop = walker->first_loop, spare = walker->spare_loops;
    bool begins_loop = true;
    uint32_t flags = 0;
    uint64_t base = native->base < native->count ? native->frames[native->base].sp : 0;
    uint64_t anchor = anchor_at(walker, loop) ?: base;
    for (size_t i = walker->first_call; i < runtime->calls.count; i++) {
        const struct call *call = &runtime->calls.items[i];
        const struct sym_native_frame *frame =
            i < walker->list.on_stack ? loop_at(walker, loop) : NULL;
        /* No loop runs an internal function that the engine itself called. Any other frame without
         * one gets no anchor, and the host puts it past a gap. */
        bool needs_loop = i >= walker->list.on_stack || call->is_user;
        anchor = frame ? frame->sp : anchor && !needs_loop ? base : 0;
        bool is_compiled = frame && begins_loop && frame->location.object == runtime->jit_object;
        int error = emit_call(walker, i, is_compiled, frame ? flags : 0, anchor);
        if (error)
            return error;
        if (call->is_user)
            begins_loop = call->is_top;
        if (call->is_top) {
            /* Which loop is the spare one is not known, unless one alone is left to pair off. */
            loop += 1 + spare;
            flags = spare && loop + 1 < runtime->loops.count ? SYM_FRAME_GUESSED : flags;
            spare = 0;
        }
    }
    return walker->list.gap ? emit_gap(walker, walker->list.gap, anchor) : 0;
}

static void identify_sapi(struct runtime *runtime)
{
    struct sym_reader reader = reader_of(runtime, SYM_READ_STABLE);
    char name[16];
    uint64_t address = sym_read_pointer(&reader, runtime->binary.sapi + SAPI_NAME);
    if (sym_read_string(&reader, address, name, sizeof name))
        runtime->sapi = strcmp(name, "cli") ? SAPI_SERVER : SAPI_COMMAND_LINE;
}

/* A server's worker is labelled with what it is serving. It always gets some label, or it would
 * keep that of its last request. The strings are freed after each, so they are never read late. */
static void label_thread(struct runtime *runtime, sym_walk *walk)
{
    const struct binary *binary = &runtime->binary;
    const struct layout *layout = binary->layout;
    struct sym_reader reader = reader_of(runtime, SYM_READ_CAPTURED);
    bool has_request = sym_read_pointer(&reader, binary->request + REQUEST_SERVER);
    if (has_request && runtime->sapi == SAPI_UNKNOWN)
        identify_sapi(runtime);
    if (runtime->sapi != SAPI_SERVER)
        return;
    char label[LABEL_BYTES + 1] = "";
    uint64_t field = runtime->labels_path ? layout->request_uri : layout->request_script;
    if (has_request && sym_read_u8(&reader, binary->globals + layout->globals_active))
        sym_read_some(&reader, sym_read_pointer(&reader, binary->request + field), label,
                      LABEL_BYTES);
    if (runtime->labels_path)
        label[strcspn(label, "?")] = '\0';
    runtime->host->set_thread(walk, !reader.failed && label[0] == '/' ? label : NO_SCRIPT, 0);
}

/* PHP runs on one thread, but a library may have started others. */
static bool runs_php(const struct walker *walker)
{
    const struct runtime *runtime = walker->runtime;
    struct sym_process_info info = {.size = sizeof info};
    if (runtime->loops.count)
        return true;
    runtime->host->process_info(runtime->process, &info);
    return runtime->host->sample(walker->walk)->tid == info.pid;
}

static int emit_unsupported(const struct walker *walker)
{
    int error = 0;
    for (size_t i = 0; !error && i < walker->runtime->loops.count; i++)
        error = emit_gap(walker, SYM_REASON_UNSUPPORTED_RUNTIME, anchor_at(walker, i));
    /* Compiled code hides the call of execute_ex that it runs on. */
    if (!walker->runtime->loops.count && walker->native.base < walker->native.count)
        error = emit_gap(walker, SYM_REASON_UNSUPPORTED_RUNTIME,
                         walker->native.frames[walker->native.base].sp);
    return error;
}

int runtime_walk(void *attached, sym_walk *walk)
{
    struct runtime *runtime = attached;
    const struct sym_host *host = runtime->host;
    struct walker walker = {.runtime = runtime, .walk = walk};
    if (runtime->functions.count > CACHED_MAX || runtime->objects.count > CACHED_MAX)
        functions_forget(runtime);
    binary_check(runtime);
    int error = native_review(runtime, walk, &walker.native);
    if (error || !runs_php(&walker))
        return error;
    if (!runtime->binary.layout)
        return emit_unsupported(&walker);

    struct sym_reader reader = reader_of(runtime, SYM_READ_VOLATILE);
    if ((error = frames_read(runtime, &reader, host->sample(walk), walker.native.resumers,
                             &walker.list)) ||
        (error = read_registers(&walker)))
        return error;
    if (runtime->binary.is_checked)
        label_thread(runtime, walk);
    else if (runtime->calls.count)
        return emit_gap(&walker, SYM_REASON_RUNTIME_NOT_READY, anchor_at(&walker, 0));
    if (!pair_off(&walker))
        return emit_gap(&walker, SYM_REASON_INCONSISTENT_RUNTIME, anchor_at(&walker, 0));
    if (!runtime->calls.count && reader.late &&
        runtime->loops.count) /* the request has ended since */
        return emit_gap(&walker, SYM_REASON_NOT_CAPTURED, anchor_at(&walker, 0));
    return emit_calls(&walker);
}
