#include "unwind/hook_steps.h"

void hook_step_begin(struct unwinder *unwinder, struct sym_step *step)
{
    const struct machine *machine = unwinder->rules.machine;
    const struct frame *frame = &unwinder->frame;
    step->size = sizeof *step;
    step->exact = frame->exact;
    step->guessed = false;
    step->preserved = 0;
    step_get_registers(unwinder, false, &step->registers);
    bool has_link =
        frame->exact && !machine->call_push && sym_register_known(&step->registers, machine->link);
    step->frame = (struct sym_step_frame){frame->pc, frame->sp, frame->fp_known ? frame->fp : 0,
                                          has_link ? step->registers.value[machine->link] : 0};
}

void hook_step_take_frame(const struct unwinder *unwinder, struct sym_step *step)
{
    const struct machine *machine = unwinder->rules.machine;
    step->registers.known &= step->preserved & ~register_bit(machine->fp);
    sym_register_set(&step->registers, SYM_REGISTER_PC, step->frame.pc);
    sym_register_set(&step->registers, machine->sp, step->frame.sp);
    if (step->frame.fp)
        sym_register_set(&step->registers, machine->fp, step->frame.fp);
    step->exact = false;
}

uint32_t hook_step_apply_rule(sym_walk *walk, const struct sym_code_rule *rule,
                              const struct sym_step_frame *frame, struct sym_step_frame *caller)
{
    struct unwinder *unwinder = (struct unwinder *)walk;
    bool from_fp =
        rule->cfa_register == SYM_RULE_FP || rule->cfa_register == unwinder->rules.machine->fp;
    if ((from_fp && !frame->fp) || (!rule->return_offset && !frame->link))
        return SYM_REASON_MISSING_REGISTER;
    uint64_t cfa = (from_fp ? frame->fp : frame->sp) + (uint64_t)rule->cfa_offset;
    uint64_t return_at = cfa + (uint64_t)rule->return_offset,
             fp_at = cfa + (uint64_t)rule->fp_offset;
    if (cfa < frame->sp || cfa % 8 ||
        (rule->return_offset && (cfa == frame->sp || return_at < frame->sp)))
        return SYM_REASON_BAD_FRAME;
    uint64_t pc = frame->link, fp = frame->fp;
    /* An epilogue's rule may still name a slot that it has popped. */
    if ((rule->return_offset && !stack_read(&unwinder->stack, return_at, &pc)) ||
        (rule->fp_offset && fp_at >= frame->sp && !stack_read(&unwinder->stack, fp_at, &fp)))
        return walk->sample->flags & SYM_SAMPLE_STOPPED ? SYM_REASON_MEMORY_UNREADABLE
                                                        : SYM_REASON_STACK_COPY_EXHAUSTED;
    *caller = (struct sym_step_frame){step_strip_signature(unwinder, pc), cfa, fp, 0};
    return 0;
}
