#include "unwind/registers.h"

#define NO_FRAME SIZE_MAX

/* Takes a step again, by its full row. One that was first taken otherwise loses the registers. */
static void revisit_caller(struct unwinder *unwinder)
{
    const struct sym_native_frame *frame = &unwinder->walk.stack->native.items[unwinder->revisited];
    const struct sym_native_frame *next = frame + 1;
    unwinder->revisited++;
    if (next->pc == frame->pc && next->sp == frame->sp) /* an inlined call */
        return;
    const struct machine *machine = unwinder->rules.machine;
    struct sym_registers callee = unwinder->own_registers, *caller = &unwinder->own_registers;
    const struct cfi_row *row =
        rules_find_row(&unwinder->rules, frame->pc, !(frame->location.flags & SYM_LOCATION_RETURN));
    if (!row || row->root || row_step(machine, &unwinder->stack, row, &callee, caller) ||
        caller->value[machine->sp] != next->sp ||
        (caller->value[SYM_REGISTER_PC] & unwinder->code_mask) != next->pc)
        caller->known = 0;
    sym_register_set(caller, SYM_REGISTER_PC, next->pc);
    sym_register_set(caller, machine->sp, next->sp);
}

static void native_registers(sym_walk *walk, size_t index, struct sym_registers *registers)
{
    struct unwinder *unwinder = (struct unwinder *)walk;
    if (unwinder->revisited > index) {
        unwinder->revisited = 0;
        unwinder->own_registers = walk->sample->registers;
    }
    while (unwinder->revisited < index)
        revisit_caller(unwinder);
    *registers = unwinder->own_registers;
    if (unwinder->rules.error)
        walk->error = unwinder->rules.error;
}

void registers_offer(struct unwinder *unwinder)
{
    unwinder->revisited = NO_FRAME;
    unwinder->walk.native_registers = native_registers;
}
