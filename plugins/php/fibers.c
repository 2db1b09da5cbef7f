/* From a fiber's machine stack to that of its resumer. Each fiber's context leads to its resumer's,
 * which has the stack pointer at which Boost's jump_fcontext() saved the registers. */
#include "runtime.h"

/* Releases of Boost save different things first, but all end with these and the return address. */
static const uint8_t saved[] = {SYM_X86_R12, SYM_X86_R13, SYM_X86_R14,
                                SYM_X86_R15, SYM_X86_RBX, SYM_X86_RBP};
#define SAVED_WORDS_MAX 11

/* How many fibers' stacks the walk has left already. -1 in the middle of a switch: the resumer's
 * stack pointer is stored only after the jump, by the code that the jump leads to. */
static int count_left(const struct runtime *runtime, sym_walk *walk)
{
    const struct binary *binary = &runtime->binary;
    size_t count;
    const struct sym_location *locations = runtime->host->emitted(walk, &count);
    int left = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t pc = locations[i].object == binary->object ? locations[i].value + binary->bias : 0;
        if (!left && extent_holds(binary->fiber_switch, pc))
            return -1;
        left += pc == binary->fiber_root;
    }
    return count && locations[count - 1].flags & SYM_LOCATION_RETURN ? left : -1;
}

static bool read_registers(const struct binary *binary, struct sym_reader *reader, uint64_t sp,
                           struct sym_registers *registers)
{
    uint64_t words[SAVED_WORDS_MAX];
    sym_read_bytes(reader, sp, words, sizeof words);
    for (size_t at = SYM_COUNT(saved) + 1; at < SAVED_WORDS_MAX; at++) {
        if (!extent_holds(binary->fiber_switch, words[at]))
            continue;
        *registers = (struct sym_registers){0};
        for (size_t i = 0; i < SYM_COUNT(saved); i++)
            sym_register_set(registers, saved[i], words[at - SYM_COUNT(saved) + i]);
        sym_register_set(registers, SYM_REGISTER_PC, words[at]);
        sym_register_set(registers, SYM_X86_RSP, sp + 8 * (at + 1));
        return true;
    }
    return false;
}

int fiber_step(const struct runtime *runtime, sym_walk *walk, struct sym_step *step)
{
    const struct sym_host *host = runtime->host;
    const struct binary *binary = &runtime->binary;
    int left = count_left(runtime, walk);
    struct sym_location root = {binary->fiber_root - binary->bias, binary->object,
                                SYM_LOCATION_RETURN};
    int error = host->emit(walk, root, 0);
    if (error)
        return error;
    if (left < 0 || left >= FIBERS_MAX || !binary->layout)
        return host->emit(walk, sym_location_gap(SYM_REASON_OTHER_STACK), 0) ?: SYM_STEP_END;

    struct sym_reader reader = reader_of(runtime, SYM_READ_CAPTURED);
    uint64_t fiber_class = sym_read_pointer(&reader, binary->fiber_class);
    uint64_t context = sym_read_pointer(
        &reader, binary->globals + binary->layout->globals_main_context + CURRENT_CONTEXT);
    for (int i = 0; i <= left; i++) {
        /* An extension's coroutine has a scheduler, and no resumer. */
        if (sym_read_pointer(&reader, context + CONTEXT_KIND) != fiber_class && !reader.failed)
            return SYM_STEP_END;
        context = sym_read_nonnull(&reader, context + binary->layout->fiber_caller);
    }
    if (!read_registers(binary, &reader, sym_read_pointer(&reader, context + CONTEXT_SP),
                        &step->registers))
        return host->emit(walk, sym_location_gap(SYM_REASON_OTHER_STACK), 0) ?: SYM_STEP_END;
    /* The host lets a walk go down to any address only for an interrupted frame. So such a resumer
     * is given as interrupted inside its call. */
    step->exact = step->registers.value[SYM_X86_RSP] < step->frame.sp;
    step->registers.value[SYM_REGISTER_PC] -= step->exact;
    return SYM_STEP_CALLER;
}
