#include "sampler/events/kernel_probes.h"

#include "sampler/perf/events.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <libsym/kit/vector.h>
#include <linux/mount.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int read_number(int folder, const char *path)
{
    char text[32] = "";
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    return length > 0 ? (int)strtol(text, NULL, 10) : -1;
}

/* A mount that is in no tree is seen by no one else, and ends with its last descriptor. */
static int mount_own_tracefs(void)
{
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    int root = syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0)
                   ? -1
                   : (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    close(context);
    return root;
}

static int open_tracefs(void)
{
    int root = open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);
    if (root >= 0 && !faccessat(root, "events", X_OK, AT_EACCESS))
        return root;
    if (root >= 0)
        close(root);
    return mount_own_tracefs();
}

/* A system call's own tracepoint is the cheaper one, since no other call runs the program. It may
 * be missing, or have another name, as that of stat() does. */
int tracepoint_find(const struct event *event, struct sym_text *problem)
{
    char path[sizeof event->words + 64];
    bool is_call = event->kind == EVENT_SYSCALL;
    snprintf(path, sizeof path, "events/%s/%s%s/id", is_call ? "syscalls" : event->subject,
             is_call ? "sys_enter_" : "", is_call ? event->subject : event->member);
    int root = open_tracefs(), number = root < 0 ? -1 : read_number(root, path);
    bool is_missing = root >= 0 && number < 0 && errno != EACCES && errno != EPERM;
    if (root >= 0)
        close(root);
    if (number > 0)
        return number;
    if (is_call ? event->call >= 0 : !is_missing)
        return 0;
    if (is_call)
        sym_text_add(problem, "this kernel has no such system call; `man syscalls` lists them");
    else
        sym_text_add(problem,
                     "this kernel has no such tracepoint; `perf list tracepoint` lists them");
    return -1;
}

/* The event has one CPU, but its program runs on all. */
int probe_event_open(struct perf_event_attr attributes, int32_t pid, int program)
{
    int fd = perf_open(attributes, pid, pid < 0 ? SYM_MAX(sched_getcpu(), 0) : -1);
    if (fd < 0 || program < 0 || !ioctl(fd, PERF_EVENT_IOC_SET_BPF, program))
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

int tracepoint_attach(const struct event *event, int number, int program, struct sym_text *problem)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_TRACEPOINT, .config = (uint64_t)number};
    int fd = number ? probe_event_open(attributes, -1, program)
                    : bpf_raw_tracepoint_open(event->member ?: "sys_enter", program);
    if (fd >= 0)
        return fd;
    if (errno == ENOENT)
        sym_text_add(problem, "this kernel has no such tracepoint, or has it only in tracefs, "
                              "which can't be read; mount it on /sys/kernel/tracing, and use sudo");
    else if (errno == EINVAL)
        sym_text_add(problem, "this kernel runs no eBPF program at that tracepoint");
    else
        perf_describe_error(errno, problem);
    return -1;
}

int probe_event_type(const char *kind, struct sym_text *problem)
{
    char path[64];
    snprintf(path, sizeof path, "/sys/bus/event_source/devices/%s/type", kind);
    int type = read_number(AT_FDCWD, path);
    if (type < 0)
        sym_text_printf(problem, "this kernel has no %ss; they need CONFIG_%cPROBE_EVENTS", kind,
                        *kind == 'k' ? 'K' : 'U');
    return type;
}

int kprobe_attach(const struct event *event, int program, struct sym_text *problem)
{
    int type = probe_event_type("kprobe", problem);
    if (type < 0)
        return -1;
    int fd = probe_event_open(
        (struct perf_event_attr){.type = (uint32_t)type, .kprobe_func = (uintptr_t)event->subject},
        -1, program);
    if (fd >= 0)
        return fd;
    if (errno == ENOENT)
        sym_text_add(problem, "this kernel has no such function; /proc/kallsyms lists them");
    else if (errno == EADDRNOTAVAIL)
        sym_text_add(problem, "this kernel has several functions of that name");
    else if (errno == EINVAL || errno == EILSEQ)
        sym_text_add(problem, "this kernel has no such function, or allows no probe on it");
    else if (errno == EACCES || errno == EPERM)
        sym_text_add(problem, "kprobes are forbidden; run with sudo, or grant CAP_SYS_ADMIN");
    else
        perf_describe_error(errno, problem);
    return -1;
}
