/* The full-register path: one step by a row of call frame information. */
#ifndef UNWIND_ROWS_H
#define UNWIND_ROWS_H

#include "arch/machine.h"
#include "module/cfi.h"
#include "process/memory.h"

/* The thread's stack as it was at the sample. */
struct stack_copy {
    struct sym_window first; /* empty if the sample has no window */
    struct memory *memory;
};

static inline bool stack_read(const struct stack_copy *stack, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - stack->first.address;
    if (offset < stack->first.length && stack->first.length - offset >= sizeof *value) {
        memcpy(value, (const char *)stack->first.bytes + offset, sizeof *value);
        return true;
    }
    return memory_read(stack->memory, address, value, sizeof *value, SYM_READ_CAPTURED) >= 0;
}

/* Both return 0 or an enum sym_reason; SYM_REASON_MEMORY_UNREADABLE stands for any failed read. */

/* Gives the caller its pc, its stack pointer and whatever else can be had. */
uint32_t row_step(const struct machine *machine, const struct stack_copy *stack,
                  const struct cfi_row *row, const struct sym_registers *callee,
                  struct sym_registers *caller);
/* The registers that a signal interrupted, given its trampoline's stack pointer. */
uint32_t signal_step(const struct machine *machine, const struct stack_copy *stack, uint64_t sp,
                     struct sym_registers *interrupted);

#endif
