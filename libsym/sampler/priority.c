#include "sampler/priority.h"

#include <sched.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h> /* musl's sched_setscheduler() always fails */
#include <sys/syscall.h>
#include <unistd.h>

#define HIGHEST_PRIORITY (-20)
#define SHORTEST_SLICE_NS 100000

/* The first version of struct sched_attr, which older C libraries lack. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
};

void priority_take_more_time(void)
{
    if (syscall(SYS_sched_getscheduler, 0) == SCHED_OTHER && !getpriority(PRIO_PROCESS, 0) &&
        !syscall(SYS_sched_setscheduler, 0, SCHED_OTHER | SCHED_RESET_ON_FORK,
                 &(struct sched_param){0}))
        setpriority(PRIO_PROCESS, 0, HIGHEST_PRIORITY);
}

/* A nice value counts only within a cgroup or a session, so the lowest real-time priority comes
 * first. From Linux 6.12, anyone may ask for a short slice, which runs sooner. */
void priority_wake_at_once(void)
{
    if ((syscall(SYS_sched_getscheduler, 0) & ~SCHED_RESET_ON_FORK) != SCHED_OTHER ||
        !syscall(SYS_sched_setscheduler, 0, SCHED_FIFO | SCHED_RESET_ON_FORK,
                 &(struct sched_param){1}))
        return;
    struct scheduling brief = {sizeof brief, SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
                               .runtime_ns = SHORTEST_SLICE_NS};
    syscall(SYS_sched_setattr, 0, &brief, 0);
    priority_take_more_time();
}
