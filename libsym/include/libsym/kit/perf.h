/* How the kernel's perf events number registers. `arch` is never SYM_ARCH_HOST. */
#ifndef LIBSYM_KIT_PERF_H
#define LIBSYM_KIT_PERF_H

#include <libsym/sym.h>

#if defined(__x86_64__)
#define SYM_ARCH_NATIVE SYM_ARCH_X86_64
#elif defined(__aarch64__)
#define SYM_ARCH_NATIVE SYM_ARCH_ARM64
#else
#define SYM_ARCH_NATIVE SYM_ARCH_OTHER
#endif

static inline unsigned sym_stack_pointer_slot(uint32_t arch)
{
    return arch == SYM_ARCH_ARM64 ? SYM_ARM64_SP : SYM_X86_RSP;
}

/* The enum sym_register of a bit of `sample_regs_user`, or SYM_REGISTER_COUNT if it has none. */
static inline unsigned sym_perf_register_slot(uint32_t arch, unsigned bit)
{
    /* Then come the flags and six segment registers, and r8 to r15. */
    static const uint8_t x86[] = {SYM_X86_RAX, SYM_X86_RBX, SYM_X86_RCX,
                                  SYM_X86_RDX, SYM_X86_RSI, SYM_X86_RDI,
                                  SYM_X86_RBP, SYM_X86_RSP, SYM_REGISTER_PC};
    if (arch == SYM_ARCH_ARM64 && bit < SYM_REGISTER_COUNT)
        return bit;
    if (arch == SYM_ARCH_X86_64 && bit < sizeof x86)
        return x86[bit];
    return arch == SYM_ARCH_X86_64 && bit >= 16 && bit < 24 ? SYM_X86_R8 + bit - 16
                                                            : (unsigned)SYM_REGISTER_COUNT;
}

/* The `sample_regs_user` that has every register that unwinding can use. */
static inline uint64_t sym_perf_register_mask(uint32_t arch)
{
    uint64_t mask = 0;
    for (unsigned bit = 0; bit < 64; bit++)
        if (sym_perf_register_slot(arch, bit) < SYM_REGISTER_COUNT)
            mask |= UINT64_C(1) << bit;
    return mask;
}

#endif
