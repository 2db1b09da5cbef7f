#include "sampler/ptrace/activity.h"

#include <errno.h>
#include <unistd.h>

#define NOT_OPENED (-2)
/* One context switch stamps both of its threads with the same time, or nearly. */
#define SAME_SWITCH_NS 20000

static int open_once(struct activity *activity, int *fd, const char *name)
{
    if (*fd != NOT_OPENED)
        return *fd;
    int opened = procfs_open(activity->pid, activity->tid, name);
    if (opened < 0 && errno == EMFILE)
        activity->out_of_files = true;
    else
        *fd = opened;
    return opened;
}

bool activity_read_stat(struct activity *activity, struct thread_stat *stat)
{
    return procfs_stat(open_once(activity, &activity->stat_fd, "stat"), stat);
}

bool activity_read_times(struct activity *activity)
{
    if (activity->schedstat_fd >= 0)
        return procfs_schedstat(activity->schedstat_fd, &activity->times);
    struct thread_stat stat;
    if (!activity_read_stat(activity, &stat))
        return false;
    activity->times.cpu_ns = stat.cpu_ns;
    return true;
}

static void read_switches(struct activity *activity)
{
    if (procfs_switches(open_once(activity, &activity->sched_fd, "sched"), &activity->switches))
        return;
    int32_t pid = activity->pid, tid = activity->tid;
    activity->switches =
        (struct switches){.voluntary = procfs_status(pid, tid, "voluntary_ctxt_switches"),
                          .involuntary = procfs_status(pid, tid, "nonvoluntary_ctxt_switches")};
}

static int64_t arrivals_less_departures(const struct activity *activity)
{
    return activity->times.arrivals - activity->switches.voluntary - activity->switches.involuntary;
}

bool activity_init(struct activity *activity, int32_t pid, int32_t tid)
{
    *activity = (struct activity){.pid = pid,
                                  .tid = tid,
                                  .schedstat_fd = procfs_open(pid, tid, "schedstat"),
                                  .sched_fd = NOT_OPENED,
                                  .stat_fd = NOT_OPENED};
    if (!activity_read_times(activity))
        return false;
    /* Before Linux 5.14, the file holds only zeros unless delay accounting is on. */
    struct thread_stat stat;
    if (!procfs_thread_stat(pid, tid, &stat))
        return false;
    if (stat.cpu_ns && !activity->times.cpu_ns && !activity->times.arrivals) {
        if (activity->schedstat_fd >= 0)
            close(activity->schedstat_fd);
        activity->schedstat_fd = -1;
        activity->times.cpu_ns = stat.cpu_ns;
    }
    activity->on_cpu = stat.state == 'R';
    return true;
}

void activity_deinit(struct activity *activity)
{
    const int fds[] = {activity->schedstat_fd, activity->sched_fd, activity->stat_fd};
    for (size_t i = 0; i < SYM_COUNT(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

uint64_t activity_arrival(struct activity *own)
{
    procfs_switches(open_once(own, &own->sched_fd, "sched"), &own->switches);
    return own->switches.ran_at_ns;
}

bool activity_is_precise(const struct activity *own)
{
    return own->times.arrivals && own->switches.ran_at_ns;
}

enum activity_state activity_look(struct activity *activity, uint64_t arrived_ns)
{
    struct schedstat before = activity->times;
    if (!activity_read_times(activity))
        return ACTIVITY_GONE;
    if (!activity->on_cpu && activity->times.arrivals &&
        activity->times.arrivals == before.arrivals)
        return ACTIVITY_IDLE;

    int64_t sleeps = activity->switches.voluntary;
    read_switches(activity);
    activity->slept = activity->switches.voluntary != sleeps;
    activity->on_cpu =
        activity->times.arrivals && arrivals_less_departures(activity) > activity->skew;
    if (activity->on_cpu)
        return ACTIVITY_RUNNING;

    struct thread_stat stat;
    if (!activity_read_stat(activity, &stat))
        return ACTIVITY_GONE;
    if (stat.state != 'R')
        return activity->times.cpu_ns == before.cpu_ns ? ACTIVITY_IDLE : ACTIVITY_ASLEEP;
    uint64_t left_ns = activity->switches.ran_at_ns;
    bool displaced = arrived_ns && left_ns + SAME_SWITCH_NS > arrived_ns &&
                     left_ns < arrived_ns + SAME_SWITCH_NS;
    return displaced ? ACTIVITY_DISPLACED : ACTIVITY_QUEUED;
}

bool activity_blocked_before_stop(struct activity *activity)
{
    int64_t sleeps = activity->switches.voluntary;
    activity_read_times(activity);
    read_switches(activity);
    activity->on_cpu = false;
    activity->skew = arrivals_less_departures(activity);
    return activity->switches.voluntary > sleeps + 1; /* the stop itself counts as one */
}

bool activity_in_user_mode(const struct activity *activity)
{
    char text[8];
    return procfs_read(activity->pid, activity->tid, "syscall", text, sizeof text) &&
           text[0] == '-';
}
