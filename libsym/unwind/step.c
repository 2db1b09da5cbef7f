#include "unwind/step.h"

/* Signals, stack switches and calls that left the return address in a register. */
#define MAX_IRREGULAR_STEPS 256
/* A frame pointer that is further from the stack pointer is taken for some other value. */
#define MAX_GUESSED_FRAME (1 << 20)
/* Interrupted code that lies this near the end of a window is on the stack that it copies. */
#define HUGE_FRAME (8U << 10)
#define MAX_SIGNAL_FRAME (16 << 10)
#define MAX_ARGUMENT_BYTES (8 << 20)

static struct frame frame_of(const struct machine *machine, const struct sym_registers *registers,
                             bool exact)
{
    bool fp_known = sym_register_known(registers, machine->fp);
    return (struct frame){.pc = registers->value[SYM_REGISTER_PC],
                          .sp = registers->value[machine->sp],
                          .fp = fp_known ? registers->value[machine->fp] : 0,
                          .fp_known = fp_known,
                          .exact = exact};
}

static void put_frame(const struct machine *machine, const struct frame *frame,
                      struct sym_registers *registers)
{
    sym_register_set(registers, SYM_REGISTER_PC, frame->pc);
    sym_register_set(registers, machine->sp, frame->sp);
    if (frame->fp_known)
        sym_register_set(registers, machine->fp, frame->fp);
}

void step_begin(struct unwinder *unwinder, const struct sym_registers *registers, bool exact)
{
    unwinder->frame = frame_of(unwinder->rules.machine, registers, exact);
    unwinder->lowest_sp = unwinder->frame.sp;
    unwinder->irregular_steps = 0;
    unwinder->registers = registers;
    unwinder->steps_behind = 0;
    unwinder->registers_exact = exact;
    unwinder->left_copies = false;
}

static void adopt_own_registers(struct unwinder *unwinder)
{
    put_frame(unwinder->rules.machine, &unwinder->frame, &unwinder->own_registers);
    unwinder->registers = &unwinder->own_registers;
    unwinder->steps_behind = 0;
    unwinder->registers_exact = unwinder->frame.exact;
}

/* Takes the steps of the fast path again, by their full rows. */
static void catch_up(struct unwinder *unwinder)
{
    struct sym_registers callee = *unwinder->registers, *caller = &unwinder->own_registers;
    bool exact = unwinder->registers_exact;
    for (size_t left = unwinder->steps_behind; left; left--, exact = false) {
        const struct cfi_row *row =
            rules_find_row(&unwinder->rules, callee.value[SYM_REGISTER_PC], exact);
        if (!row || row->root ||
            row_step(unwinder->rules.machine, &unwinder->stack, row, &callee, caller)) {
            caller->known = 0;
            break;
        }
        callee = *caller;
        callee.value[SYM_REGISTER_PC] &= unwinder->code_mask;
    }
    adopt_own_registers(unwinder);
}

void step_get_registers(struct unwinder *unwinder, bool recover, struct sym_registers *registers)
{
    if (recover && unwinder->steps_behind)
        catch_up(unwinder);
    if (unwinder->steps_behind)
        *registers = (struct sym_registers){0};
    else
        *registers = *unwinder->registers;
    put_frame(unwinder->rules.machine, &unwinder->frame, registers);
}

static bool get_at_hand(const struct unwinder *unwinder, unsigned number, uint64_t *value)
{
    if (unwinder->steps_behind || !unwinder->frame.exact ||
        !sym_register_known(unwinder->registers, number))
        return false;
    *value = unwinder->registers->value[number];
    return true;
}

/* With no mask from the sample, the size of the address space is not known either: a signature may
 * reach down to bit 39. */
static uint64_t strip_signature(struct unwinder *unwinder, uint64_t pc)
{
    pc &= unwinder->code_mask;
    struct rules *rules = &unwinder->rules;
    if (rules->machine->arch != SYM_ARCH_ARM64 || unwinder->walk.sample->pac_mask || !(pc >> 39) ||
        space_find(rules->space, pc, rules->time_ns))
        return pc;
    static const uint8_t widths[] = {47, 42, 39};
    for (size_t i = 0; i < SYM_COUNT(widths); i++) {
        uint64_t mask = ~(UINT64_MAX << widths[i]);
        const struct mapping *mapping = space_find(rules->space, pc & mask, rules->time_ns);
        if (mapping && (mapping->flags & SYM_MAPPING_EXECUTABLE) && !(unwinder->frame.sp & ~mask)) {
            unwinder->code_mask = mask;
            return pc & mask;
        }
    }
    return pc;
}

uint64_t step_strip_signature(struct unwinder *unwinder, uint64_t pc)
{
    return strip_signature(unwinder, pc);
}

/* A caller lies higher on the same stack. Anything else must be somewhere new, and is rationed, so
 * that no walk can loop. */
static bool makes_progress(struct unwinder *unwinder, const struct frame *caller, bool may_switch)
{
    const struct frame *frame = &unwinder->frame;
    if (caller->sp > frame->sp)
        return true;
    bool allowed = caller->sp == frame->sp
                       ? frame->exact && caller->pc != frame->pc
                       : caller->exact || (may_switch && caller->sp < unwinder->lowest_sp);
    return allowed && ++unwinder->irregular_steps <= MAX_IRREGULAR_STEPS;
}

static uint32_t move(struct unwinder *unwinder, const struct frame *caller, bool may_switch)
{
    if ((!caller->pc && !caller->exact) || !makes_progress(unwinder, caller, may_switch))
        return SYM_REASON_BAD_FRAME;
    unwinder->frame = *caller;
    unwinder->lowest_sp = SYM_MIN(unwinder->lowest_sp, caller->sp);
    return 0;
}

/* For a step that says nothing of the other registers. */
static uint32_t move_and_forget(struct unwinder *unwinder, const struct frame *caller)
{
    uint32_t reason = move(unwinder, caller, false);
    if (!reason) {
        unwinder->own_registers.known = 0;
        adopt_own_registers(unwinder);
    }
    return reason;
}

static uint32_t move_to_registers(struct unwinder *unwinder, const struct sym_registers *registers,
                                  bool exact, bool may_switch)
{
    const struct machine *machine = unwinder->rules.machine;
    if (!sym_register_known(registers, SYM_REGISTER_PC) ||
        !sym_register_known(registers, machine->sp))
        return SYM_REASON_MISSING_REGISTER;
    struct frame caller = frame_of(machine, registers, exact);
    caller.pc = strip_signature(unwinder, caller.pc);
    uint32_t reason = move(unwinder, &caller, may_switch);
    if (!reason) {
        unwinder->own_registers = *registers;
        adopt_own_registers(unwinder);
    }
    return reason;
}

uint32_t step_to_registers(struct unwinder *unwinder, const struct sym_registers *caller,
                           bool exact)
{
    return move_to_registers(unwinder, caller, exact, true);
}

static uint32_t follow_offsets(struct unwinder *unwinder, const struct rule *rule,
                               struct frame *caller)
{
    const struct frame *frame = &unwinder->frame;
    if (rule->from_fp && !frame->fp_known)
        return SYM_REASON_MISSING_REGISTER;
    uint64_t cfa = rule->from_fp ? frame->fp : frame->sp;
    if (rule->method >= METHOD_FROM_REGISTER &&
        !get_at_hand(unwinder, rule->method - METHOD_FROM_REGISTER, &cfa))
        return SYM_REASON_MISSING_REGISTER;
    cfa += (uint64_t)rule->cfa_offset;
    *caller = (struct frame){.sp = cfa, .fp = frame->fp, .fp_known = frame->fp_known};
    if (!rule->return_offset) {
        if (!get_at_hand(unwinder, unwinder->rules.machine->link, &caller->pc))
            return SYM_REASON_MISSING_REGISTER;
    } else if (!stack_read(&unwinder->stack, cfa + (uint64_t)rule->return_offset, &caller->pc)) {
        if (cfa > frame->sp && cfa - frame->sp >= HUGE_FRAME)
            unwinder->walk.stack->return_slot = cfa + (uint64_t)rule->return_offset;
        return SYM_REASON_MEMORY_UNREADABLE;
    }
    caller->pc = strip_signature(unwinder, caller->pc);

    /* An epilogue's rows still name the slots that it has popped, which no stack copy holds. */
    uint64_t slot = cfa + (uint64_t)rule->fp_offset, fp;
    if (rule->fp_offset && stack_read(&unwinder->stack, slot, &fp)) {
        caller->fp = fp;
        caller->fp_known = true;
    } else if (rule->fp_offset && slot >= frame->sp) {
        caller->fp = 0;
        caller->fp_known = false;
    }
    return 0;
}

static uint32_t step_by_offsets(struct unwinder *unwinder, const struct rule *rule)
{
    struct frame caller;
    uint32_t reason = follow_offsets(unwinder, rule, &caller);
    if (!reason)
        reason = move(unwinder, &caller, rule->from_fp);
    unwinder->steps_behind += !reason;
    return reason;
}

static uint32_t step_by_row(struct unwinder *unwinder)
{
    const struct cfi_row *row =
        rules_find_row(&unwinder->rules, unwinder->frame.pc, unwinder->frame.exact);
    if (!row)
        return SYM_REASON_NO_UNWIND_INFO;
    struct sym_registers callee, caller;
    step_get_registers(unwinder, true, &callee);
    uint32_t reason = row_step(unwinder->rules.machine, &unwinder->stack, row, &callee, &caller);
    return reason ? reason : move_to_registers(unwinder, &caller, row->signal, true);
}

/* Makes the window that holds the frame the one that the fast path reads. */
static void follow_stack(struct unwinder *unwinder)
{
    const struct sym_sample *sample = unwinder->walk.sample;
    struct sym_window *window = &unwinder->stack.first;
    uint64_t sp = unwinder->frame.sp;
    for (size_t i = 0; sp - window->address >= window->length && i < sample->window_count; i++)
        if (sp - sample->windows[i].address < sample->windows[i].length)
            *window = sample->windows[i];
    unwinder->left_copies = sp - window->address >= window->length + MAX_SIGNAL_FRAME;
}

uint32_t step_to_other_stack(struct unwinder *unwinder, const struct sym_registers *caller,
                             bool exact)
{
    unwinder->lowest_sp = UINT64_MAX; /* the stack may be one that the walk has been on before */
    uint32_t reason = move_to_registers(unwinder, caller, exact, true);
    if (!reason)
        follow_stack(unwinder);
    return reason;
}

static uint32_t step_over_signal(struct unwinder *unwinder)
{
    struct sym_registers interrupted = {0};
    uint32_t reason =
        signal_step(unwinder->rules.machine, &unwinder->stack, unwinder->frame.sp, &interrupted);
    if (!reason && !(reason = move_to_registers(unwinder, &interrupted, true, true)))
        follow_stack(unwinder);
    return reason;
}

/* The frame pointer still points into the stack that the function came from. */
static uint32_t step_back_over_switch(struct unwinder *unwinder, const struct rule *rule)
{
    struct frame caller;
    if (!rule->from_fp || follow_offsets(unwinder, rule, &caller))
        return SYM_REASON_OTHER_STACK;
    struct sym_registers registers = {0};
    put_frame(unwinder->rules.machine, &caller, &registers);
    return step_to_other_stack(unwinder, &registers, false);
}

/* Go makes an interrupted goroutine seem to have called. Where calls use a link register, it first
 * pushes the old one, in a frame of 16 bytes. */
static uint32_t step_over_injected_call(struct unwinder *unwinder, const struct rule *rule)
{
    const struct machine *machine = unwinder->rules.machine;
    struct frame caller;
    uint32_t reason = follow_offsets(unwinder, rule, &caller);
    if (reason)
        return reason;
    struct sym_registers registers = {0};
    uint64_t link;
    if (!machine->call_push) {
        if (stack_read(&unwinder->stack, caller.sp, &link))
            sym_register_set(&registers, machine->link, link);
        caller.sp += 16;
    }
    put_frame(machine, &caller, &registers);
    return move_to_registers(unwinder, &registers, true, false);
}

/* ---- Heuristics ---- */

static bool could_be_returned_to(struct unwinder *unwinder, uint64_t pc)
{
    struct rules *rules = &unwinder->rules;
    const struct mapping *mapping = space_find(rules->space, pc, rules->time_ns);
    if (!mapping || !(mapping->flags & SYM_MAPPING_EXECUTABLE))
        return false;
    struct rule rule;
    if (!rules_find(rules, pc, false, &rule)) {
        /* Generated code goes with its process. That it was executable is then all there is. */
        uint8_t byte;
        if (space_follows_call(rules->space, pc) || !space_read_code(rules->space, pc, &byte, 1))
            return true;
        rules_find_generated(rules, pc, false, &rule);
        return rule.method == METHOD_SIGNAL;
    }
    return rule.follows_call || !(rule.flags & SYM_LOCATION_RETURN);
}

static uint32_t accept_guess(struct unwinder *unwinder, struct frame *caller)
{
    caller->guessed = true;
    if (!could_be_returned_to(unwinder, caller->pc) || move_and_forget(unwinder, caller))
        return SYM_REASON_NO_UNWIND_INFO;
    return 0;
}

/* On arm64 a frame record may lie anywhere in its frame, so it gives only a bound on the caller's
 * stack pointer. The caller's own record, and its rule, give the rest. */
static uint32_t find_arm64_sp(struct unwinder *unwinder, struct frame *caller)
{
    struct rule rule;
    if (!rules_find(&unwinder->rules, caller->pc, false, &rule) || rule.from_fp ||
        (rule.method != METHOD_OFFSETS && rule.method != METHOD_ANALYZED))
        return 0;
    uint64_t sp = caller->fp - (uint64_t)rule.fp_offset - (uint64_t)rule.cfa_offset;
    if (!rule.fp_offset || sp - caller->sp > MAX_GUESSED_FRAME)
        return SYM_REASON_NO_UNWIND_INFO;
    caller->sp = sp;
    return 0;
}

/* A frame that gcc realigned has a copy of its return address in its record, some way below the
 * caller's stack pointer. The caller's rule then finds no code where its own return address is. */
static uint32_t check_x86_sp(struct unwinder *unwinder, const struct frame *caller)
{
    struct rules *rules = &unwinder->rules;
    struct rule rule;
    uint64_t next;
    if (!rules_find(rules, caller->pc, false, &rule) || rule.method != METHOD_OFFSETS ||
        rule.from_fp ||
        !stack_read(&unwinder->stack, caller->sp + (uint64_t)(rule.cfa_offset + rule.return_offset),
                    &next))
        return 0;
    const struct mapping *mapping = space_find(rules->space, next, rules->time_ns);
    return mapping && mapping->flags & SYM_MAPPING_EXECUTABLE ? 0 : SYM_REASON_NO_UNWIND_INFO;
}

static uint32_t step_by_frame_pointer(struct unwinder *unwinder)
{
    static const struct rule chain = {
        .from_fp = true, .cfa_offset = 16, .return_offset = -8, .fp_offset = -16};
    const struct frame *frame = &unwinder->frame;
    if (frame->fp_known && (frame->fp % 8 || frame->fp - frame->sp > MAX_GUESSED_FRAME))
        return SYM_REASON_NO_UNWIND_INFO;
    struct frame caller;
    uint32_t reason = follow_offsets(unwinder, &chain, &caller);
    if (!reason && unwinder->rules.machine->arch == SYM_ARCH_ARM64)
        reason = find_arm64_sp(unwinder, &caller);
    else if (!reason)
        reason = check_x86_sp(unwinder, &caller);
    return reason ? reason : accept_guess(unwinder, &caller);
}

static uint32_t step_by_analysis(struct unwinder *unwinder, const struct rule *rule)
{
    struct frame caller;
    uint32_t reason = follow_offsets(unwinder, rule, &caller);
    if (reason)
        return reason;
    return accept_guess(unwinder, &caller) ? step_by_frame_pointer(unwinder) : 0;
}

/* A call through a null pointer faults before any frame is built. */
uint32_t step_from_null_call(struct unwinder *unwinder)
{
    int16_t pushed = unwinder->rules.machine->call_push;
    struct rule entry = {.cfa_offset = pushed, .return_offset = (int16_t)-pushed};
    struct frame caller;
    uint32_t reason = follow_offsets(unwinder, &entry, &caller);
    return reason ? reason : accept_guess(unwinder, &caller);
}

bool step_at_root(const struct unwinder *unwinder, const struct rule *rule)
{
    uint64_t result;
    return rule->method == METHOD_ROOT ||
           (rule->method == METHOD_CLONE && get_at_hand(unwinder, SYM_X86_RAX, &result) && !result);
}

/* On arm64, musl's entry code only jumps, so the caller of main() has a null return address. Zeros
 * prove little, but its frame also ends where the kernel put the program's arguments. */
bool step_at_arguments(struct unwinder *unwinder, const struct rule *rule)
{
    struct frame caller;
    uint64_t count, first;
    return !unwinder->rules.machine->call_push &&
           (rule->method == METHOD_OFFSETS || rule->method == METHOD_ANALYZED) &&
           !follow_offsets(unwinder, rule, &caller) && !caller.pc && !caller.fp &&
           stack_read(&unwinder->stack, caller.sp, &count) && count - 1 < MAX_ARGUMENT_BYTES / 8 &&
           stack_read(&unwinder->stack, caller.sp + 8, &first) &&
           first - (caller.sp + 8 * count) < MAX_ARGUMENT_BYTES;
}

uint32_t step_by_rule(struct unwinder *unwinder, const struct rule *rule)
{
    switch (rule->method) {
    case METHOD_OFFSETS:
    case METHOD_LINK:
        return step_by_offsets(unwinder, rule);
    case METHOD_ROW:
        return step_by_row(unwinder);
    case METHOD_SIGNAL:
        return step_over_signal(unwinder);
    case METHOD_INJECTED:
        return step_over_injected_call(unwinder, rule);
    case METHOD_ANALYZED:
    case METHOD_CLONE:
        return step_by_analysis(unwinder, rule);
    case METHOD_SWITCHED:
        return step_back_over_switch(unwinder, rule);
    case METHOD_UNKNOWN:
        return step_by_frame_pointer(unwinder);
    case METHOD_32_BIT:
        return SYM_REASON_32_BIT_CODE;
    default:
        return rule->method >= METHOD_FROM_REGISTER ? step_by_analysis(unwinder, rule)
                                                    : SYM_REASON_NO_UNWIND_INFO;
    }
}
