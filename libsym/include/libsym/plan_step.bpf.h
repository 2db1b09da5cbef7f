/* What each operation of a capture plan (plan.h) means. plan.bpf.h compiles this as eBPF, and the
 * library as plain C. Each first defines the two structs, and the functions that are called here.
 */
#ifndef LIBSYM_PLAN_STEP_BPF_H
#define LIBSYM_PLAN_STEP_BPF_H

static __inline__ __attribute__((always_inline)) int
sym_plan_step(struct sym_record_scratch *scratch, struct sym_plan_machine *machine,
              const struct sym_plan_op *op)
{
    __u64 code = op->code, value = op->value;
    /* A third of the operations, and the cheapest. */
    if (code == SYM_PLAN_FIELD) {
        *sym_plan_at(machine, op->to) = sym_plan_field(scratch, machine, op->offset) & value;
        return SYM_PLAN_GO_ON;
    }
    __u64 from = *sym_plan_at(machine, op->from), with = *sym_plan_at(machine, op->with);
    if (code == SYM_PLAN_IF_EQUAL)
        return from == with + value ? SYM_PLAN_JUMP : SYM_PLAN_GO_ON;
    __asm__ volatile("" : "+r"(code)); /* or clang joins that test to the switch */
    __u64 *to = sym_plan_at(machine, op->to);
    __s64 offset = op->offset;

    switch (code) {
    case SYM_PLAN_STOP:
        return value ? SYM_PLAN_CUT_SHORT : SYM_PLAN_DONE;
    case SYM_PLAN_ADD:
        *to = from + with * offset + value;
        return SYM_PLAN_GO_ON;
    case SYM_PLAN_LOAD:
        if (sym_plan_load(machine, from + offset, to))
            return SYM_PLAN_JUMP;
        *to &= op->value;
        return SYM_PLAN_GO_ON;
    case SYM_PLAN_COPY:
        return sym_plan_copy(scratch, machine, from + offset,
                             op->with && with < value ? with : value);
    case SYM_PLAN_IF_NOT_EQUAL:
        return from != with + value ? SYM_PLAN_JUMP : SYM_PLAN_GO_ON;
    case SYM_PLAN_IF_ABOVE:
        return from > with + value ? SYM_PLAN_JUMP : SYM_PLAN_GO_ON;
    case SYM_PLAN_MARK:
        *to = sym_scratch_mark(scratch);
        return SYM_PLAN_GO_ON;
    case SYM_PLAN_REWIND:
        if ((__u32)from < sizeof(struct sym_record) ||
            (__u32)from > (__u32)sym_scratch_mark(scratch))
            return SYM_PLAN_CUT_SHORT;
        sym_scratch_rewind(scratch, from);
        return SYM_PLAN_GO_ON;
    case SYM_PLAN_DIGEST:
        sym_plan_digest_copy(SYM_PLAN_STATE(scratch, machine), op->to, from, value);
        return SYM_PLAN_GO_ON;
    case SYM_PLAN_NOTE:
        return sym_plan_note(scratch, from, with);
    case SYM_PLAN_REMEMBER:
        sym_plan_remember(scratch, machine, from, with);
        return SYM_PLAN_GO_ON;
    case SYM_PLAN_RECALL:
        return sym_plan_recall(scratch, machine, from, op->to);
    case SYM_PLAN_REGISTER:
        return sym_plan_register(scratch, from + value, to);
    case SYM_PLAN_NEXT:
        sym_plan_next(SYM_PLAN_STATE(scratch, machine), value);
        return SYM_PLAN_JUMP;
    default:
        return SYM_PLAN_CUT_SHORT;
    }
}

#endif
