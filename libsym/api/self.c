/* The calling process. */
#include "self/self.h"

#include "arch/here.h"

#include <libsym/self.h>

int sym_process_self(sym_context *context, sym_process **process)
{
    *process = NULL;
    if (!machine_of(SYM_ARCH_NATIVE))
        return SYM_EUNSUPPORTED;
    sym_process *made = process_allocate(context);
    if (!made)
        return SYM_ENOMEM;
    int error = space_init_own(&made->space, context->modules, &context->logger);
    made->space.memory.spare_pages = &context->spare_pages;
    error = error ?: space_refresh(&made->space);
    error = error ?: self_create(made);
    if (error)
        sym_process_destroy(made);
    else
        *process = made;
    return error;
}

int sym_capture_signal(sym_process *self, const void *ucontext, void *record, size_t capacity,
                       size_t *length)
{
    *length = 0;
    if (!self->self || !record || (uintptr_t)record % 8)
        return SYM_EINVAL;
    if (capacity < DRAFT_CAPACITY_MIN)
        return SYM_ELIMIT;
    struct sym_sample thread = {.size = sizeof thread};
    if (ucontext)
        here_signal_registers(ucontext, &thread.registers);
    else
        here_registers(&thread.registers);
    return self_capture(self->self, &thread, record, capacity, length);
}

/* Out of line even with link-time optimisation, since its frame is the one that is left out. */
__attribute__((noinline)) int sym_unwind_here(sym_process *self, sym_stack *stack)
{
    if (!self->self)
        return SYM_EINVAL;
    struct sym_sample thread = {.size = sizeof thread};
    here_registers(&thread.registers);
    return self_unwind_here(self, &thread, stack);
}
