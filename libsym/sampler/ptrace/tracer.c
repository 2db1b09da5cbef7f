#include "sampler/ptrace/tracer.h"

#include <errno.h>
#include <libsym/kit/vector.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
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

#if defined(__x86_64__)
#define USER_64_BIT_CODE 0x33 /* the segment */
#define ERESTARTNOHAND 514    /* the kernel restarts the call, unless a signal's handler runs */

/* The calls that signal(7) lists as failing after a stop, and their kin. Each has done nothing when
 * it fails so. A socket's calls fail only if the socket has a time-out. */
static bool may_restart(uint64_t call)
{
    static const uint16_t calls[] = {
        SYS_epoll_wait,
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

void tracer_undo_interruption(const siginfo_t *report)
{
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
/* On arm64, the kernel has settled the call's result before the thread stops. */
void tracer_undo_interruption(const siginfo_t *report)
{
    unsigned long message;
    ptrace(PTRACE_GETEVENTMSG, report->si_pid, NULL, &message);
}
#endif
