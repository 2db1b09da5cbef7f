/* The calling thread's registers. All of this is async-signal-safe. */
#ifndef ARCH_HERE_H
#define ARCH_HERE_H

#include "arch/machine.h"

#include <string.h>
#include <ucontext.h>

/* Those of the function that this is inlined in, as far as calls preserve them. They hold for as
 * long as that function's frame does, so it must not leave by a tail call. */
static inline __attribute__((always_inline)) void here_registers(struct sym_registers *registers)
{
    uint64_t *value = registers->value;
#if defined(__x86_64__)
    __asm__ volatile("mov %%rbx, 3*8(%0)\n"
                     "mov %%rbp, 6*8(%0)\n"
                     "mov %%rsp, 7*8(%0)\n"
                     "mov %%r12, 12*8(%0)\n"
                     "mov %%r13, 13*8(%0)\n"
                     "mov %%r14, 14*8(%0)\n"
                     "mov %%r15, 15*8(%0)\n"
                     "1: lea 1b(%%rip), %%rax\n"
                     "mov %%rax, 32*8(%0)"
                     :
                     : "r"(value)
                     : "rax", "memory");
    registers->known = 1 << SYM_X86_RBX | 1 << SYM_X86_RBP | 1 << SYM_X86_RSP | 0xf << 12 |
                       register_bit(SYM_REGISTER_PC);
#elif defined(__aarch64__)
    __asm__ volatile("stp x19, x20, [%0, #19*8]\n"
                     "stp x21, x22, [%0, #21*8]\n"
                     "stp x23, x24, [%0, #23*8]\n"
                     "stp x25, x26, [%0, #25*8]\n"
                     "stp x27, x28, [%0, #27*8]\n"
                     "stp x29, x30, [%0, #29*8]\n"
                     "mov x16, sp\n"
                     "adr x17, .\n"
                     "stp x16, x17, [%0, #31*8]"
                     :
                     : "r"(value)
                     : "x16", "x17", "memory");
    registers->known = register_bit(SYM_REGISTER_PC + 1) - register_bit(19);
#else
    (void)value;
    registers->known = 0;
#endif
}

/* Those that a signal interrupted. */
static inline void here_signal_registers(const ucontext_t *context, struct sym_registers *registers)
{
    const struct machine *machine = machine_of(SYM_ARCH_NATIVE);
    /* On arm64 the address of the fault comes first. */
    const char *saved =
        (const char *)&context->uc_mcontext + (SYM_ARCH_NATIVE == SYM_ARCH_ARM64 ? 8 : 0);
    for (unsigned i = 0; machine && i <= machine->register_count; i++) {
        memcpy(&registers->value[machine->signal_order[i]], saved + i * sizeof(uint64_t),
               sizeof(uint64_t));
        registers->known |= register_bit(machine->signal_order[i]);
    }
}

static inline uint64_t here_thread_pointer(void)
{
    uint64_t pointer = 0;
#if defined(__x86_64__)
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
#elif defined(__aarch64__)
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
    return pointer;
}

/* The bits of a code pointer that are not a signature. */
static inline uint64_t here_code_mask(void)
{
#if defined(__aarch64__)
    register uint64_t link __asm__("x30") = UINT64_MAX >> 9;
    __asm__("hint #7" : "+r"(link)); /* XPACLRI, which older CPUs pass over */
    return link;
#else
    return UINT64_MAX;
#endif
}

#endif
