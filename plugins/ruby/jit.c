/* The `step` hook: crossing YJIT's code.
 *
 * The interpreter calls compiled code through a pointer. That code saves three registers, and then
 * jumps from method to method, so all that it runs is one machine frame. The frame has no locals:
 * each word in it was pushed, and so the first that is a return address is its own. */
#include "threads.h"

#define SAVED_SIZE 24      /* rbx, r12 and r13, before which may come a frame pointer and padding */
#define FRAME_WORDS_MAX 48 /* a stub saves every register */
#define ZJIT_FRAME_MAX 4096
#define CALL_MAX 6     /* bytes of an indirect call, without a prefix */
#define FILLING_MAX 80 /* bytes of code that fill in a frame */

enum { NO_RETURN = 1, IS_RETURN };

/* "call *%reg", and "call *offset(%reg)" with an offset of one byte or four. */
static bool ends_with_indirect_call(const uint8_t code[static CALL_MAX])
{
    return (code[4] == 0xff && (code[5] & 0xf8) == 0xd0) ||
           (code[3] == 0xff && (code[4] & 0xf8) == 0x50) ||
           (code[0] == 0xff && (code[1] & 0xf8) == 0x90);
}

static bool is_return_address(struct runtime *runtime, uint64_t address)
{
    const struct sym_host *host = runtime->host;
    const struct binary *binary = &runtime->binary;
    if (address < binary->start || address >= binary->end)
        return false;
    uint64_t known = sym_map_get(&runtime->jit_returns, address);
    if (!known) {
        uint8_t code[CALL_MAX];
        struct sym_symbol function;
        uint64_t call = address - binary->bias - sizeof code;
        known =
            !host->function_at(host->context, binary->object, call, &function) &&
                    !host->read_module(host->context, binary->object, call, code, sizeof code) &&
                    ends_with_indirect_call(code)
                ? IS_RETURN
                : NO_RETURN;
        cache_put(&runtime->jit_returns, address, known);
    }
    return known == IS_RETURN;
}

/* ZJIT's frames have locals, and always a frame pointer. */
static bool may_be_zjit(struct runtime *runtime, const struct sym_step_frame *frame)
{
    const struct binary *binary = &runtime->binary;
    struct sym_reader reader = stable_reader(runtime);
    if (!binary->zjit_entry)
        return binary->has_zjit && frame->fp - frame->sp < ZJIT_FRAME_MAX;
    /* Once either JIT has run, the other can't be turned on. */
    if (!runtime->jit_high)
        runtime->uses_zjit = sym_read_pointer(&reader, binary->zjit_entry) || reader.failed;
    return runtime->uses_zjit;
}

/* Compiled code keeps the context in r12 and the control frame in r13. All of it lies in one
 * reservation, so whatever is between two such addresses is compiled code too. */
static bool is_compiled(struct runtime *runtime, sym_walk *walk, const struct sym_step *step)
{
    uint64_t pc = step->frame.pc;
    if (pc >= runtime->jit_low && pc <= runtime->jit_high && runtime->jit_high)
        return true;
    struct sym_registers registers = step->registers;
    if (!sym_register_known(&registers, SYM_X86_R12) ||
        !sym_register_known(&registers, SYM_X86_R13))
        runtime->host->recover_registers(walk, &registers);
    if (!sym_register_known(&registers, SYM_X86_R12) ||
        !sym_register_known(&registers, SYM_X86_R13))
        return false;
    struct sym_reader reader = stable_reader(runtime);
    struct context context;
    uint64_t frame = registers.value[SYM_X86_R13];
    if (!context_read(&reader, registers.value[SYM_X86_R12], &context) || frame < context.stack ||
        frame >= context.stack_end ||
        (context.stack_end - frame) % runtime->binary.layout->frame_size)
        return false;
    /* Another JIT's code that a C function called may have left those registers alone. */
    uint64_t saved =
        step->frame.fp - step->frame.sp == SAVED_SIZE + 8 ? SAVED_SIZE + 16 : SAVED_SIZE;
    if (!may_be_zjit(runtime, &step->frame) &&
        !is_return_address(runtime, sym_read_u64(&reader, step->frame.sp + saved)))
        return false;
    struct sym_mapping mapping = {.size = sizeof mapping};
    if (!runtime->host->mapping_at(runtime->process, pc, &mapping) && mapping.path &&
        mapping.path[0] == '/')
        return false;
    runtime->jit_low = runtime->jit_high ? SYM_MIN(runtime->jit_low, pc) : pc;
    runtime->jit_high = SYM_MAX(runtime->jit_high, pc);
    return true;
}

static int emit_compiled(struct runtime *runtime, sym_walk *walk)
{
    const struct sym_function function = {.size = sizeof function,
                                          .name = "[Ruby JIT code]",
                                          .language = "native",
                                          .kind = SYM_KIND_STUB,
                                          .flags = SYM_FRAME_INTERNAL};
    int error = runtime->jit_object ? 0
                                    : runtime->host->intern(runtime->host->context, &function,
                                                            &runtime->jit_object);
    return error ? error
                 : runtime->host->emit(walk, sym_location_line(runtime->jit_object, 0, 0), 0);
}

/* Where the pattern last ends in the code; else 0. */
static size_t find_end(const uint8_t *code, size_t length, const uint8_t *pattern, size_t size)
{
    while (length >= size && memcmp(code + length - size, pattern, size) != 0)
        length--;
    return length >= size ? length : 0;
}

/* 3.1 makes a callee's frame the current one before it fills it in, with the iseq last. */
static bool is_filling_frame(const struct runtime *runtime, uint64_t pc)
{
    /* sub $64, %r13; mov %r13, 16(%r12) */
    static const uint8_t push[] = {0x49, 0x83, 0xed, 0x40, 0x4d, 0x89, 0x6c, 0x24, 0x10};
    static const uint8_t store_iseq[] = {0x49, 0x89, 0x45, 0x10}; /* mov %rax, 16(%r13) */
    struct sym_reader reader = stable_reader(runtime);
    uint8_t code[FILLING_MAX];
    if (runtime->binary.layout->version != 301 ||
        !sym_read_bytes(&reader, pc - sizeof code, code, sizeof code))
        return false;
    return find_end(code, sizeof code, push, sizeof push) >
           find_end(code, sizeof code, store_iseq, sizeof store_iseq);
}

uint64_t jit_current_frame(const struct runtime *runtime, const struct sym_sample *sample,
                           const struct context *context)
{
    const struct sym_registers *registers = &sample->registers;
    uint64_t size = runtime->binary.layout->frame_size, frame = registers->value[SYM_X86_R13];
    if (!sym_register_known(registers, SYM_X86_R12) ||
        !sym_register_known(registers, SYM_X86_R13) ||
        registers->value[SYM_X86_R12] != context->address)
        return context->frame;
    /* The frame of a C function that is yet to be called, or of a method that is returning. */
    if (frame == context->frame + size ||
        (frame == context->frame && is_filling_frame(runtime, registers->value[SYM_REGISTER_PC])))
        return context->frame + size;
    return context->frame;
}

int runtime_step(void *attached, sym_walk *walk, struct sym_step *step)
{
    struct runtime *runtime = attached;
    if (!runtime->binary.layout || runtime->binary.is_arm64 || !is_compiled(runtime, walk, step))
        return SYM_STEP_NOT_MINE;
    int error = emit_compiled(runtime, walk);
    if (error || may_be_zjit(runtime, &step->frame))
        return error ? error : SYM_STEP_ANALYZE;

    struct sym_reader reader = sym_reader_of(runtime->host, runtime->process, SYM_READ_CAPTURED);
    for (int32_t size = 8; size <= FRAME_WORDS_MAX * 8 && !reader.failed; size += 8) {
        uint64_t slot = step->frame.sp + (uint64_t)size - 8;
        if (!is_return_address(runtime, sym_read_u64(&reader, slot)))
            continue;
        /* With --yjit-perf the code sets up a frame pointer. Otherwise it never touches one. */
        struct sym_code_rule rule = {SYM_RULE_SP, size, -8, step->frame.fp == slot - 8 ? -16 : 0};
        return runtime->host->apply_rule(walk, &rule, &step->frame, &step->frame) ? SYM_STEP_ANALYZE
                                                                                  : SYM_STEP_FRAME;
    }
    return SYM_STEP_ANALYZE;
}
