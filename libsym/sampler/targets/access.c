#include "sampler/targets/access.h"

#include "process/procfs.h"
#include "sampler/ptrace/tracer.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <libsym/sym.h>
#include <sys/ptrace.h>
#include <unistd.h>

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

bool access_may_read(int32_t pid, struct sym_text *problem)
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

bool access_may_stop(int32_t pid, struct sym_text *problem)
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
    if (!access_may_read(pid, problem))
        return false;
    int64_t tracer = procfs_status(pid, procfs_live_thread(pid), "TracerPid");
    if (tracer > 0)
        sym_text_printf(problem, "process %d is already traced by %d; detach that debugger first",
                        pid, (int)tracer);
    return tracer <= 0;
}

int access_find_process(int32_t id, int32_t *pid, struct sym_text *problem)
{
    errno = 0;
    *pid = (int32_t)procfs_status(id, id, "Tgid");
    if (*pid <= 0 && (errno == EMFILE || errno == ENFILE)) {
        sampler_describe_shortage(errno, problem);
        return SYM_EMFILE;
    }
    if (!procfs_is_ours()) {
        sym_text_add(problem,
                     "/proc doesn't show this PID namespace; run: mount -t proc proc /proc");
        return SYM_ENOENT;
    }
    if (*pid <= 0) {
        sym_text_printf(problem,
                        "no such process: %d; check the PID with ps, from the same container", id);
        return SYM_ESRCH;
    }
    return access_may_read(*pid, problem) ? 0 : procfs_live_thread(*pid) ? SYM_EPERM : SYM_ESRCH;
}
