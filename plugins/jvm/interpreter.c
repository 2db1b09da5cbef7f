/* Interpreted frames that are complete. Those that are being built or left differ by machine. */
#include "jvm.h"
#include "lines.h"
#include "shapes.h"

#define MAX_INTERPRETER (4U << 20)

bool interpreter_start(struct jvm *jvm)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t queue = sym_read_field(&reader, 0, layout->interpreter.queue);
    uint64_t begin = sym_read_field(&reader, queue, layout->interpreter.buffer);
    uint64_t limit = sym_read_field(&reader, queue, layout->interpreter.limit);
    uint64_t used = sym_read_field(&reader, queue, layout->interpreter.end);
    jvm->interpreter.begin = begin;
    jvm->interpreter.end = begin + used;
    return !reader.failed && begin && used && used <= limit && used <= MAX_INTERPRETER;
}

void interpreter_free(struct interpreter *interpreter)
{
    sym_vector_free(&interpreter->codelets);
    free(interpreter->code);
    interpreter->code = NULL;
}

struct sym_function interpreter_function(void)
{
    return (struct sym_function){.size = sizeof(struct sym_function),
                                 .name = "Interpreter",
                                 .language = "java",
                                 .kind = SYM_KIND_INTERPRETED};
}

static void read_codelets(struct jvm *jvm)
{
    const struct layout *layout = &jvm->layout;
    struct interpreter *interpreter = &jvm->interpreter;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t length = interpreter->end - interpreter->begin;
    /* The slack lets a pattern be compared at the very end. */
    interpreter->code = calloc(1, length + CODE_SLACK);
    bool kept = interpreter->code;
    if (kept)
        sym_read_bytes(&reader, interpreter->begin, interpreter->code, length);
    for (uint64_t at = interpreter->begin; kept && !reader.failed && at < interpreter->end;) {
        char description[32];
        uint64_t size = sym_read_field(&reader, at, layout->interpreter.codelet_size);
        sym_read_string(&reader, sym_read_field(&reader, at, layout->interpreter.description),
                        description, sizeof description);
        reader.failed |= size < 16 || size > interpreter->end - at;
        struct codelet codelet = {
            .begin = at, .end = at + size, .enters_method = strstr(description, "method entry")};
        if (codelet.enters_method && !reader.failed)
            jvm->machine->inspect_entry(interpreter, &codelet);
        kept = sym_vector_push(&interpreter->codelets, codelet);
        at += size;
    }
    if (!kept)
        jvm->error = SYM_ENOMEM;
    if (!kept || reader.failed)
        interpreter_free(interpreter);
}

static const struct codelet *codelet_at(struct jvm *jvm, uint64_t pc)
{
    struct interpreter *interpreter = &jvm->interpreter;
    if (!interpreter->code)
        read_codelets(jvm);
    size_t count = sym_count_up_to(interpreter->codelets.items, interpreter->codelets.count,
                                   sizeof *interpreter->codelets.items, pc);
    return count ? &interpreter->codelets.items[count - 1] : NULL;
}

static int emit_unnamed(struct walker *walker, uint32_t reason)
{
    struct sym_function function = interpreter_function();
    function.name = NULL;
    function.reason = reason;
    return walker_emit(walker, sym_location_line(jvm_intern(walker->jvm, function), 0, 0));
}

int interpreter_emit_passage(struct walker *walker)
{
    uint32_t object = jvm_intern(walker->jvm, stub_function("Interpreter", true));
    return walker_emit(walker, sym_location_line(object, 0, 0));
}

int interpreter_emit_method(struct walker *walker, const struct method *method, uint32_t index)
{
    const struct history *history = &walker->jvm->history;
    if (!method && history->gone)
        return emit_unnamed(walker, SYM_REASON_MEMORY_UNREADABLE);
    enum sym_trust trust = method ? history_trust_method(history, &method->seen) : SYM_TRUST_NONE;
    if (trust == SYM_TRUST_NONE)
        return emit_unnamed(walker, SYM_REASON_CODE_UNLOADED);
    return walker_emit(walker, sym_location_line(method->interpreted, method_line(method, index),
                                                 sym_trust_flags(trust)));
}

int interpreter_check_caller(struct walker *walker, bool found)
{
    return found && frame_is_sound(walker, walker->caller, true, 1)
               ? 0
               : SYM_REASON_INCONSISTENT_RUNTIME;
}

int interpreter_step_complete(struct walker *walker)
{
    const struct sym_step_frame *frame = &walker->frame;
    const struct history *history = &walker->jvm->history;
    if (frame->fp <= frame->sp || frame->fp - frame->sp > MAX_INTERPRETED_FRAME)
        return frame->fp ? SYM_REASON_BAD_FRAME : SYM_REASON_MISSING_REGISTER;
    uint32_t index = 0;
    const struct method *method = frame_method(walker, frame, &index);
    if (!method && (walker->off_the_copy || (!history->gone && history_is_calm(history))))
        return SYM_REASON_BAD_METADATA;
    /* The frame's copy of the bytecode pointer is brought up to date only for calls. */
    unsigned pointer = walker->jvm->machine->bytecode_register;
    const struct sym_registers *registers = &walker->step->registers;
    if (method && sym_register_known(registers, pointer) &&
        registers->value[pointer] - method->code < method->identity.code_size)
        index = (uint32_t)(registers->value[pointer] - method->code);
    int error = interpreter_emit_method(walker, method, index);
    if (error)
        return error;
    struct sym_step_frame *caller = &walker->caller;
    uint64_t sender_sp;
    if (!frame_follow(walker, frame, shape_of_frame_pointer(), caller) ||
        !walker_read(walker, frame->fp - 8 * (uint64_t)SLOT_SENDER_SP, &sender_sp) ||
        !code_heap_at(&walker->jvm->code_heaps, caller->pc))
        return SYM_REASON_BAD_FRAME;
    /* On arm64 a callee takes over what its interpreted caller has not used of its operand stack.
     */
    caller->sp = SYM_MAX(caller->sp, sender_sp);
    return 0;
}

int interpreter_step(struct walker *walker)
{
    struct jvm *jvm = walker->jvm;
    const struct sym_step_frame *frame = &walker->frame;
    const struct codelet *codelet = codelet_at(jvm, frame->pc);
    if (!codelet)
        return jvm->history.gone ? SYM_REASON_MEMORY_UNREADABLE : SYM_REASON_BAD_METADATA;
    return jvm->machine->step_codelet(walker, codelet);
}
