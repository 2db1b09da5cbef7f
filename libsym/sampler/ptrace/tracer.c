#include "sampler/ptrace/tracer.h"

#include "process/procfs.h"

#include <elf.h>
#include <errno.h>
#include <libsym/kit/vector.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel sends a tracee's SIGCHLD to its tracer's thread if it can. Were the signal blocked
 * only there, each stop would interrupt one of the program's threads. So SIGCHLD stays as it is. */
int tracer_start_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
    sigset_t others, before;
    sigfillset(&others);
    sigdelset(&others, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &others, &before);
    int error = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

long tracer_request(int request, int32_t tid, long data)
{
    return syscall(SYS_ptrace, request, tid, 0L, data);
}

bool tracer_peek(int32_t tid, siginfo_t *report)
{
    int flags = WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD;
    report->si_pid = 0;
    return waitid(tid ? P_PID : P_ALL, tid, report, flags) == 0 && report->si_pid;
}

int tracer_stop_event(const siginfo_t *report)
{
    return report->si_status >> 8;
}

int tracer_stop_signal(const siginfo_t *report)
{
    return tracer_stop_event(report) ? 0 : report->si_status;
}

bool tracer_is_group_stop(const siginfo_t *report)
{
    return tracer_stop_event(report) == PTRACE_EVENT_STOP && (report->si_status & 0xff) != SIGTRAP;
}

/* The calls that signal(7) lists as failing after a stop, and their kin. Each has done nothing when
 * it fails so. A socket's calls fail only if the socket has a time-out. */
static bool may_restart(uint64_t call)
{
    static const uint16_t calls[] = {
#ifdef SYS_epoll_wait
        SYS_epoll_wait,
#endif
        SYS_epoll_pwait,
        441 /* epoll_pwait2 */,
        SYS_rt_sigtimedwait,
        SYS_semop,
        SYS_semtimedop,
        SYS_io_getevents,
        426 /* io_uring_enter */,
        SYS_accept,
        SYS_accept4,
        SYS_read,
        SYS_readv,
        SYS_recvfrom,
        SYS_recvmsg,
        SYS_recvmmsg,
        SYS_write,
        SYS_writev,
        SYS_sendto,
        SYS_sendmsg,
        SYS_sendmmsg,
    };
    for (size_t i = 0; i < SYM_COUNT(calls); i++)
        if (calls[i] == call)
            return true;
    return false;
}

#if defined(__x86_64__)
#define USER_64_BIT_CODE 0x33 /* the segment */
#define ERESTARTNOHAND 514    /* the kernel restarts the call, unless a signal's handler runs */

void tracer_undo_interruption(const siginfo_t *report, bool had_no_signal)
{
    (void)had_no_signal;
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, report->si_pid, NULL, &registers) ||
        tracer_stop_event(report) != PTRACE_EVENT_STOP || tracer_is_group_stop(report))
        return;
    if (registers.cs == USER_64_BIT_CODE && registers.rax == (uint64_t)-EINTR &&
        may_restart(registers.orig_rax))
        syscall(SYS_ptrace, PTRACE_POKEUSER, report->si_pid, offsetof(struct user, regs.rax),
                (long)-ERESTARTNOHAND);
}
#else
#define SVC 0xd4000001U

static bool move_set(int request, int32_t tid, long set, void *buffer, size_t size)
{
    struct iovec vector = {buffer, size};
    return !syscall(SYS_ptrace, request, tid, set, &vector) && vector.iov_len == size;
}

static bool has_pending_signal(int32_t tid)
{
    siginfo_t signal;
    struct __ptrace_peeksiginfo_args own = {.nr = 1},
                                     shared = {.flags = PTRACE_PEEKSIGINFO_SHARED, .nr = 1};
    return ptrace(PTRACE_PEEKSIGINFO, tid, &own, &signal) ||
           ptrace(PTRACE_PEEKSIGINFO, tid, &shared, &signal);
}

/* Such a call must not start again after a signal that only its own mask let in. */
static bool has_own_mask(const struct user_regs_struct *registers)
{
    uint64_t call = registers->regs[8];
    return (call == SYS_epoll_pwait || call == 441 || call == 426) && registers->regs[4];
}

/* The result has taken its register. The kernel keeps a copy, which /proc shows while the thread
 * counts as being in a call. */
static bool read_first_argument(int32_t tid, int call, unsigned long long *argument)
{
    int none = -1;
    char text[256], *rest;
    if (!move_set(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &call, sizeof call))
        return false;
    bool read = procfs_read(tid, tid, "syscall", text, sizeof text);
    move_set(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &none, sizeof none);
    if (!read || strtol(text, &rest, 10) != call)
        return false;
    *argument = strtoull(rest, NULL, 16);
    return true;
}

/* The kernel has left the call before the thread stops, so the thread is moved back to make it
 * again. A handler's return to a call that its signal failed looks the same, and is told apart only
 * by `had_no_signal`. */
void tracer_undo_interruption(const siginfo_t *report, bool had_no_signal)
{
    int32_t tid = report->si_pid;
    struct user_regs_struct registers;
    if (!move_set(PTRACE_GETREGSET, tid, NT_PRSTATUS, &registers, sizeof registers) ||
        !had_no_signal || tracer_stop_event(report) != PTRACE_EVENT_STOP ||
        tracer_is_group_stop(report) || registers.regs[0] != (uint64_t)-EINTR ||
        !may_restart(registers.regs[8]) || has_own_mask(&registers))
        return;
    registers.pc -= 4;
    if ((uint32_t)ptrace(PTRACE_PEEKTEXT, tid, registers.pc, NULL) == SVC &&
        read_first_argument(tid, (int)registers.regs[8], &registers.regs[0]) &&
        !has_pending_signal(tid))
        move_set(PTRACE_SETREGSET, tid, NT_PRSTATUS, &registers, sizeof registers);
}
#endif
