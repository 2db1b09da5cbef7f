#include "arch/machine.h"

#include <elf.h>
#include <errno.h>
#include <libsym/kit/vector.h>
#include <libsym/plugin.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

static const struct machine x86_64 = {
    .arch = SYM_ARCH_X86_64,
    .register_count = 16,
    .sp = SYM_X86_RSP,
    .fp = SYM_X86_RBP,
    .link = 16,
    .call_push = 8,
    .preserved = 1 << SYM_X86_RBX | 1 << SYM_X86_RBP | 0xf << 12,
    .code_mask = UINT64_MAX,
    .signal_context = 40, /* ucontext_t's uc_mcontext */
    .signal_order = {8, 9, 10, 11, 12, 13, 14, 15, SYM_X86_RDI, SYM_X86_RSI, SYM_X86_RBP,
                     SYM_X86_RBX, SYM_X86_RDX, SYM_X86_RAX, SYM_X86_RCX, SYM_X86_RSP,
                     SYM_REGISTER_PC},
};

static const struct machine arm64 = {
    .arch = SYM_ARCH_ARM64,
    .register_count = 32,
    .sp = SYM_ARM64_SP,
    .fp = SYM_ARM64_FP,
    .link = SYM_ARM64_LR,
    .preserved = 0x7ffU << 19,
    .code_mask = UINT64_MAX >> 16,
    .signal_context = 128 + 176 + 8, /* siginfo_t, ucontext_t's uc_mcontext, the fault address */
    .signal_order = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                     17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
};

const struct machine *machine_of(uint32_t arch)
{
    if (arch == SYM_ARCH_HOST)
        arch = SYM_ARCH_NATIVE;
    return arch == SYM_ARCH_X86_64 ? &x86_64 : arch == SYM_ARCH_ARM64 ? &arm64 : NULL;
}

#if defined(__x86_64__) || defined(__aarch64__)
/* Where the pc is in the registers of an i386 thread, or of an Arm one. */
#if defined(__x86_64__)
#define COMPAT_PC 12
#else
#define COMPAT_PC 15
#endif

static int read_register_set(int32_t tid, uintptr_t set, void *buffer, size_t size)
{
    struct iovec vector = {buffer, size};
    if (ptrace(PTRACE_GETREGSET, tid, set, &vector))
        return errno == ESRCH ? SYM_ESRCH : errno == EPERM ? SYM_EPERM : SYM_EIO;
    /* A 32-bit thread's set is shorter. */
    return vector.iov_len == size ? 0 : SYM_EUNSUPPORTED;
}

int machine_read_thread(int32_t tid, struct sym_sample *sample)
{
    struct user_regs_struct user;
    int error = read_register_set(tid, NT_PRSTATUS, &user, sizeof user);
    sample->registers.known = 0;
    if (error == SYM_EUNSUPPORTED) { /* 32-bit code is named, but not unwound */
        uint32_t pc;
        memcpy(&pc, (const char *)&user + COMPAT_PC * sizeof pc, sizeof pc);
        sym_register_set(&sample->registers, SYM_REGISTER_PC, pc);
        return 0;
    }
    if (error)
        return error;
#if defined(__x86_64__)
    const uint64_t values[] = {user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi,
                               user.rbp, user.rsp, user.r8,  user.r9,  user.r10, user.r11,
                               user.r12, user.r13, user.r14, user.r15};
    for (unsigned i = 0; i < SYM_COUNT(values); i++)
        sym_register_set(&sample->registers, i, values[i]);
    sym_register_set(&sample->registers, SYM_REGISTER_PC, user.rip);
    sample->thread_pointer = user.fs_base;
#else
    for (unsigned i = 0; i < SYM_COUNT(user.regs); i++)
        sym_register_set(&sample->registers, i, user.regs[i]);
    sym_register_set(&sample->registers, SYM_ARM64_SP, user.sp);
    sym_register_set(&sample->registers, SYM_REGISTER_PC, user.pc);
    uint64_t pointer, masks[2]; /* for data, and for code */
    sample->thread_pointer =
        read_register_set(tid, NT_ARM_TLS, &pointer, sizeof pointer) ? 0 : pointer;
    sample->pac_mask = read_register_set(tid, NT_ARM_PAC_MASK, masks, sizeof masks) ? 0 : masks[1];
#endif
    return 0;
}
#else
int machine_read_thread(int32_t tid, struct sym_sample *sample)
{
    (void)tid;
    (void)sample;
    return SYM_EUNSUPPORTED;
}
#endif
