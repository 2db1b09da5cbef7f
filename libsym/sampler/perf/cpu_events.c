#include "sampler/perf/cpu_events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

int cpu_events_open(struct cpu_events *events, struct perf_event_attr attributes, int program)
{
    *events = (struct cpu_events){attributes, program};
    int cpus = perf_cpu_count(), error = 0;
    if (!sym_vector_reserve(&events->fds, cpus))
        return ENOMEM;
    for (int cpu = 0; cpu < cpus && !error; cpu++) {
        events->fds.items[events->fds.count++] = -1;
        error = cpu_events_renew(events, cpu);
    }
    return error;
}

int cpu_events_set_output(struct cpu_events *events, const struct rings *rings)
{
    events->output = rings;
    int error = 0;
    for (size_t cpu = 0; cpu < events->fds.count && !error; cpu++)
        if (events->fds.items[cpu] >= 0)
            error = rings_receive(rings, events->fds.items[cpu], (int)cpu);
    return error;
}

int cpu_events_renew(struct cpu_events *events, int cpu)
{
    if ((size_t)cpu >= events->fds.count)
        return 0;
    if (events->fds.items[cpu] >= 0)
        close(events->fds.items[cpu]);
    struct perf_event_attr attributes = events->attributes;
    attributes.disabled = 1; /* until it has its program and its ring */
    int fd = events->fds.items[cpu] = perf_open(attributes, -1, cpu);
    if (fd < 0)
        return errno == ENODEV ? 0 : errno;
    if (events->program >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, events->program))
        return errno;
    int error = events->output ? rings_receive(events->output, fd, cpu) : 0;
    if (!error && !events->attributes.disabled)
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    return error;
}

void cpu_events_enable(struct cpu_events *events, bool enabled)
{
    events->attributes.disabled = !enabled;
    unsigned long request = enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
    for (size_t cpu = 0; cpu < events->fds.count; cpu++)
        if (events->fds.items[cpu] >= 0)
            ioctl(events->fds.items[cpu], request, 0);
}

void cpu_events_close(struct cpu_events *events)
{
    for (size_t cpu = 0; cpu < events->fds.count; cpu++)
        if (events->fds.items[cpu] >= 0)
            close(events->fds.items[cpu]);
    sym_vector_free(&events->fds);
}
