/* What differs between machines. */
#ifndef ARCH_MACHINE_H
#define ARCH_MACHINE_H

#include <libsym/kit/perf.h>

/* Registers go by their DWARF numbers. */
struct machine {
    uint32_t arch;
    uint8_t register_count; /* the general ones, with the stack pointer */
    uint8_t sp, fp;
    uint8_t link;       /* the link register, or else the return address's column */
    uint8_t call_push;  /* the bytes that a call puts on the stack */
    uint64_t preserved; /* a bit for each register that calls preserve, but the stack pointer */
    uint64_t code_mask; /* the bits of a code pointer that are never a signature */
    /* Where the kernel saves registers, from the stack pointer of a signal's trampoline. */
    uint16_t signal_context;
    uint8_t signal_order[SYM_REGISTER_COUNT];
};

/* NULL for a machine that can't be unwound. */
const struct machine *machine_of(uint32_t arch);

static inline uint64_t register_bit(unsigned number)
{
    return (uint64_t)1 << number;
}

/* Fills in the registers, thread pointer and signature mask of a thread stopped by ptrace. */
int machine_read_thread(int32_t tid, struct sym_sample *sample);

#endif
