#include "unwind/rows.h"

#include <dwarf.h>

#define MAX_DEPTH 32
#define MAX_OPERATIONS 1024 /* run, since an expression may loop */

struct evaluation {
    const struct stack_copy *stack;
    const struct sym_registers *registers;
    uint64_t cfa;
    uint32_t reason; /* the first failure */
    size_t depth;
    uint64_t operands[MAX_DEPTH];
};

static uint64_t fail(struct evaluation *evaluation, uint32_t reason)
{
    if (!evaluation->reason)
        evaluation->reason = reason;
    return 0;
}

static uint64_t get_register(struct evaluation *evaluation, unsigned number)
{
    if (number >= SYM_REGISTER_COUNT || !sym_register_known(evaluation->registers, number))
        return fail(evaluation, SYM_REASON_MISSING_REGISTER);
    return evaluation->registers->value[number];
}

static uint64_t load(struct evaluation *evaluation, uint64_t address)
{
    uint64_t value;
    if (evaluation->reason || !stack_read(evaluation->stack, address, &value))
        return fail(evaluation, SYM_REASON_MEMORY_UNREADABLE);
    return value;
}

static void push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->depth == MAX_DEPTH)
        fail(evaluation, SYM_REASON_NO_UNWIND_INFO);
    else
        evaluation->operands[evaluation->depth++] = value;
}

static uint64_t peek(struct evaluation *evaluation, uint64_t below)
{
    if (below >= evaluation->depth)
        return fail(evaluation, SYM_REASON_NO_UNWIND_INFO);
    return evaluation->operands[evaluation->depth - 1 - below];
}

static uint64_t pop(struct evaluation *evaluation)
{
    uint64_t value = peek(evaluation, 0);
    evaluation->depth -= evaluation->depth > 0;
    return value;
}

static uint64_t combine(struct evaluation *evaluation, uint32_t code)
{
    uint64_t right = pop(evaluation), left = pop(evaluation);
    switch (code) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        if (right == UINT64_MAX)
            return -left;
        return right ? (uint64_t)((int64_t)left / (int64_t)right)
                     : fail(evaluation, SYM_REASON_BAD_FRAME);
    case DW_OP_mod:
        return right ? left % right : fail(evaluation, SYM_REASON_BAD_FRAME);
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (uint64_t)((int64_t)left >> SYM_MIN(right, 63));
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    default:
        return fail(evaluation, SYM_REASON_NO_UNWIND_INFO);
    }
}

/* What an operation that gives one value pushes. */
static uint64_t produce(struct evaluation *evaluation, const struct cfi_op *op)
{
    uint64_t value;
    switch (op->code) {
    case DW_OP_constu:
        return op->operand;
    case DW_OP_bregx:
        return get_register(evaluation, op->source) + op->operand;
    case DW_OP_call_frame_cfa:
        return evaluation->cfa;
    case DW_OP_dup:
        return peek(evaluation, 0);
    case DW_OP_over:
        return peek(evaluation, 1);
    case DW_OP_pick:
        return peek(evaluation, op->operand);
    case DW_OP_deref:
        return load(evaluation, pop(evaluation));
    case DW_OP_deref_size:
        value = load(evaluation, pop(evaluation));
        return op->operand < 8 ? value & ~(UINT64_MAX << 8 * op->operand) : value;
    case DW_OP_plus_uconst:
        return pop(evaluation) + op->operand;
    case DW_OP_neg:
        return -pop(evaluation);
    case DW_OP_not:
        return ~pop(evaluation);
    case DW_OP_abs:
        value = pop(evaluation);
        return (int64_t)value < 0 ? -value : value;
    default:
        return combine(evaluation, op->code);
    }
}

/* Moves the top operand under the `count` below it. */
static void sink(struct evaluation *evaluation, size_t count)
{
    peek(evaluation, count);
    if (evaluation->reason)
        return;
    uint64_t *lowest = &evaluation->operands[evaluation->depth - 1 - count];
    uint64_t top = lowest[count];
    memmove(lowest + 1, lowest, count * sizeof *lowest);
    *lowest = top;
}

static uint64_t run(struct evaluation *evaluation, const struct cfi_op *ops, size_t count)
{
    evaluation->depth = 0;
    for (size_t next = 0, done = 0; next < count && !evaluation->reason; done++) {
        const struct cfi_op *op = &ops[next++];
        if (done == MAX_OPERATIONS)
            fail(evaluation, SYM_REASON_NO_UNWIND_INFO);
        else if (op->code == DW_OP_skip || op->code == DW_OP_bra)
            next = op->code == DW_OP_skip || pop(evaluation) ? op->operand : next;
        else if (op->code == DW_OP_drop)
            pop(evaluation);
        else if (op->code == DW_OP_swap || op->code == DW_OP_rot)
            sink(evaluation, op->code == DW_OP_swap ? 1 : 2);
        else if (op->code != DW_OP_nop)
            push(evaluation, produce(evaluation, op));
    }
    return pop(evaluation);
}

/* The register's value or, for a rule that says it is in memory, its address. */
static uint64_t evaluate(struct evaluation *evaluation, const struct cfi_row *row,
                         const struct cfi_rule *rule)
{
    if (rule->kind == CFI_REGISTER)
        return get_register(evaluation, rule->source) + (uint64_t)rule->offset;
    if (rule->kind == CFI_FROM_CFA || rule->kind == CFI_AT_CFA)
        return evaluation->cfa + (uint64_t)rule->offset;
    return run(evaluation, row->ops + rule->offset, rule->op_count);
}

/* In a frame that it has realigned, gcc finds saved registers through the frame pointer, and goes
 * on doing so after the epilogue has popped them all. */
static bool is_stale(const struct machine *machine, const struct cfi_row *row,
                     const struct cfi_rule *rule, bool inside_frame)
{
    if (rule->kind != CFI_AT_EXPRESSION || row->cfa.kind != CFI_REGISTER || row->signal ||
        inside_frame || !rule->op_count || !(machine->preserved & register_bit(rule->target)))
        return false;
    const struct cfi_op *last = &row->ops[rule->offset + rule->op_count - 1];
    return last->code == DW_OP_bregx && last->source == machine->fp;
}

uint32_t row_step(const struct machine *machine, const struct stack_copy *stack,
                  const struct cfi_row *row, const struct sym_registers *callee,
                  struct sym_registers *caller)
{
    struct evaluation evaluation = {.stack = stack, .registers = callee};
    uint64_t sp = get_register(&evaluation, machine->sp);
    evaluation.cfa = evaluate(&evaluation, row, &row->cfa);
    if (evaluation.reason)
        return evaluation.reason;

    *caller = *callee;
    caller->known &= row->partial ? register_bit(machine->fp) : machine->preserved;
    sym_register_set(caller, machine->sp, evaluation.cfa);
    for (const struct cfi_rule *rule = row->rules; rule < row->rules + row->rule_count; rule++) {
        evaluation.reason = 0;
        uint64_t value = evaluate(&evaluation, row, rule);
        bool in_memory = rule->kind == CFI_AT_CFA || rule->kind == CFI_AT_EXPRESSION;
        if (is_stale(machine, row, rule, value - sp < evaluation.cfa - sp))
            continue;
        bool below_sp = in_memory && !evaluation.reason && value < sp;
        if (in_memory)
            value = load(&evaluation, value);
        if (!evaluation.reason)
            sym_register_set(caller, rule->target, value);
        else if (rule->target == SYM_REGISTER_PC || rule->target == machine->sp)
            return evaluation.reason;
        else if (!below_sp) /* an epilogue's rows still name the slots that it has popped */
            caller->known &= ~register_bit(rule->target);
    }
    return 0;
}

uint32_t signal_step(const struct machine *machine, const struct stack_copy *stack, uint64_t sp,
                     struct sym_registers *interrupted)
{
    interrupted->known = 0;
    for (size_t i = 0; i <= machine->register_count; i++) {
        uint64_t value;
        if (!stack_read(stack, sp + machine->signal_context + 8 * i, &value))
            return SYM_REASON_MEMORY_UNREADABLE;
        sym_register_set(interrupted, machine->signal_order[i], value);
    }
    return 0;
}
