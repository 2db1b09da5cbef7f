/* One thread's stack as it is now, with as little disturbance as gives a whole one. */
#ifndef SAMPLER_PTRACE_SNAPSHOT_H
#define SAMPLER_PTRACE_SNAPSHOT_H

#include <libsym/kit/vector.h>
#include <libsym/record.h>
#include <libsym/sym.h>

/* The registers that hold a system call's. */
#define FIRST_ARGUMENT (SYM_ARCH_NATIVE == SYM_ARCH_ARM64 ? SYM_ARM64_X0 : SYM_X86_RDI)
#define SECOND_ARGUMENT (SYM_ARCH_NATIVE == SYM_ARCH_ARM64 ? SYM_ARM64_X0 + 1 : SYM_X86_RSI)

struct snapshot {
    /* The caller sets these. */
    sym_context *context;
    sym_process *process;
    sym_stack *stack;
    int32_t pid;
    bool kernel_lines; /* a vmlinux was given */
    /* Or NULL. All the registers of a thread that has stayed blocked since they were read. */
    const struct sym_record *saved;

    SYM_VECTOR(struct sym_location) locations; /* leaf first */
    uint32_t thread_flags;

    /* Spent on threads that then didn't stop. All the threads of a process share one patience. */
    uint64_t wasted_ns;

    /* Only snapshot_take_blocked() sets these. */
    int64_t call; /* the system call that the thread is in, or -1 */
    uint64_t arguments[2];
};

/* Fills `locations` and `thread_flags`. Call it on a tracer's thread. SYM_ESRCH if the thread has
 * gone; SYM_EPERM or SYM_EAGAIN if it runs, and may not be stopped or didn't stop. */
int snapshot_take(struct snapshot *snapshot, int32_t tid);
/* The same, but it never stops the thread, and needs no tracer. SYM_EAGAIN if it runs. */
int snapshot_take_blocked(struct snapshot *snapshot, int32_t tid);

#endif
