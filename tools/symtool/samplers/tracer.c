#include "samplers/tracer.h"

#include "cli/messages.h"
#include "samplers/procfs.h"

#include <errno.h>
#include <libsym/sym.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

struct call {
    int (*body)(void *user);
    void *user;
    int status;
};

static void *make_call(void *argument)
{
    struct call *call = argument;
    call->status = call->body(call->user);
    return NULL;
}

int tracer_run(int (*body)(void *user), void *user)
{
    struct call call = {body, user};
    pthread_t thread;
    int error = pthread_create(&thread, NULL, make_call, &call);
    if (error)
        return message_error("can't start a thread: %s; raise `ulimit -u`", strerror(error));
    pthread_join(thread, NULL);
    return call.status;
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

static void describe_refusal(int32_t pid, int32_t tid, struct sym_text *problem)
{
    int scope = procfs_setting("yama/ptrace_scope", 0);
    int64_t owner = procfs_status(pid, tid, "Uid");
    sym_text_printf(problem, "no permission to read process %d", pid);
    if (scope >= 3)
        sym_text_add(problem, ", as kernel.yama.ptrace_scope is 3; reboot with a lower value");
    else if (geteuid() == 0)
        sym_text_add(problem, "; grant CAP_SYS_PTRACE (in Docker: --cap-add SYS_PTRACE)");
    else if (owner != geteuid())
        sym_text_add(problem, ", which is another user's; run as that user, or with sudo");
    else if (scope)
        sym_text_printf(problem,
                        ", as kernel.yama.ptrace_scope is %d; run with sudo, or run: "
                        "sudo sysctl kernel.yama.ptrace_scope=0",
                        scope);
    else
        sym_text_add(problem, ", which is privileged or not dumpable; run with sudo");
}

bool tracer_may_read(int32_t pid, struct sym_text *problem)
{
    int32_t tid = procfs_live_thread(pid);
    int fd = procfs_open(pid, tid, "mem");
    if (fd >= 0)
        close(fd);
    else if (errno == EACCES || errno == EPERM)
        describe_refusal(pid, tid, problem);
    else if (errno == EMFILE || errno == ENFILE)
        sym_text_add(problem, "too many open files; raise `ulimit -n`");
    else
        sym_text_printf(problem, "process %d has exited or is a kernel thread; check the PID", pid);
    return fd >= 0;
}

bool tracer_may_stop(int32_t pid, struct sym_text *problem)
{
    /* Where the call is allowed at all, it answers that we are not our own tracee. */
    if (tracer_request(PTRACE_CONT, getpid(), 0) && errno != ESRCH) {
        sym_text_add(problem, "a seccomp filter forbids ptrace; allow it (in Docker: --cap-add "
                              "SYS_PTRACE)");
        return false;
    }
    if (procfs_setting("yama/ptrace_scope", 0) >= (geteuid() ? 2 : 3)) {
        describe_refusal(pid, pid, problem);
        return false;
    }
    if (!tracer_may_read(pid, problem))
        return false;
    int64_t tracer = procfs_status(pid, procfs_live_thread(pid), "TracerPid");
    if (tracer > 0)
        sym_text_printf(problem, "process %d is already traced by %d; detach that debugger first",
                        pid, (int)tracer);
    return tracer <= 0;
}

int32_t tracer_find_process(int32_t id)
{
    char reason[300];
    struct sym_text problem = sym_text_in(reason, sizeof reason);
    int32_t pid = (int32_t)procfs_status(id, id, "Tgid");
    if (!procfs_is_ours())
        message_error("/proc doesn't show this PID namespace; run: mount -t proc proc /proc");
    else if (pid <= 0)
        message_process_error(id, SYM_ESRCH);
    else if (!tracer_may_read(pid, &problem))
        message_error("%s", reason);
    else
        return pid;
    return 0;
}
