#include "sampler/perf/events.h"

#include "process/procfs.h"

#include <ctype.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

int perf_open_in_group(struct perf_event_attr attributes, int32_t tid, int cpu, int leader)
{
    attributes = perf_complete(attributes);
    return (int)syscall(SYS_perf_event_open, &attributes, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

int perf_open(struct perf_event_attr attributes, int32_t tid, int cpu)
{
    return perf_open_in_group(attributes, tid, cpu, -1);
}

/* Before glibc 2.36, sysconf() leaves out the slots into which a CPU may yet be plugged. */
size_t perf_ring_size(size_t smallest, size_t largest, uint64_t total)
{
    size_t size = largest, cpus = (size_t)perf_cpu_count();
    while (size > smallest && size * cpus > total)
        size /= 2;
    return size;
}

int perf_cpu_count(void)
{
    long count = sysconf(_SC_NPROCESSORS_CONF);
    char list[256]; /* such as "0-3,8-11" */
    FILE *possible = fopen("/sys/devices/system/cpu/possible", "re");
    if (!possible)
        return (int)count;
    if (fgets(list, sizeof list, possible)) {
        const char *last = list + strcspn(list, "\n");
        while (last > list && isdigit((unsigned char)last[-1]))
            last--;
        count = SYM_MAX(count, strtol(last, NULL, 10) + 1);
    }
    fclose(possible);
    return (int)count;
}

void perf_describe_error(int error, struct sym_text *problem)
{
    int paranoia = procfs_setting("perf_event_paranoid", 2);
    bool refused = error == EACCES || error == EPERM;
    if (refused && paranoia > 2 && geteuid())
        sym_text_printf(problem,
                        "kernel.perf_event_paranoid is %d; run with sudo, or run: "
                        "sudo sysctl kernel.perf_event_paranoid=2",
                        paranoia);
    else if (refused && paranoia > 2) /* Debian's level, for which CAP_PERFMON is not enough */
        sym_text_printf(problem,
                        "perf events are forbidden at kernel.perf_event_paranoid=%d; grant "
                        "CAP_SYS_ADMIN, or set it to 2",
                        paranoia);
    else if (refused)
        sym_text_add(problem, "perf events are forbidden; run with sudo, or grant CAP_PERFMON (in "
                              "Docker: --cap-add PERFMON)");
    else if (error == EMFILE || error == ENFILE)
        sym_text_add(problem, "too many open files, as each thread needs some for each CPU; raise "
                              "`ulimit -Hn`, or use the ptrace sampler");
    else if (error == ENOMEM)
        sym_text_add(problem, "there is no locked memory left for its buffers; raise `ulimit -l`");
    else if (error == ESRCH)
        sym_text_add(problem, "the process has exited; check the PID");
    else
        sym_text_printf(problem, "perf_event_open: %s; it needs Linux 4.17 with CONFIG_PERF_EVENTS",
                        strerror(error));
}
