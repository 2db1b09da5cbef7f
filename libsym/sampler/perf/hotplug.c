/* When a CPU goes offline, the kernel detaches its events for good and reports nothing. A CPU can
 * go and come back between two checks, as in a suspend, so the list of online CPUs can't show
 * that. But the kernel also breaks up the CPU's event groups, and reading a disabled group's size
 * doesn't even interrupt the CPU. */
#include "sampler/perf/hotplug.h"

#include "sampler/perf/events.h"

#include <errno.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <unistd.h>

#define KERNEL_UEVENTS 1 /* the multicast group */

static const struct perf_event_attr probe_event = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_DUMMY,
    .read_format = PERF_FORMAT_GROUP,
    .disabled = 1,
};

static void close_probe(struct hotplug_probe *probe)
{
    if (probe->member >= 0)
        close(probe->member);
    if (probe->leader >= 0)
        close(probe->leader);
    *probe = (struct hotplug_probe){-1, -1};
}

static int open_probe(struct hotplug_probe *probe, int cpu)
{
    probe->leader = perf_open(probe_event, -1, cpu);
    if (probe->leader >= 0)
        probe->member = perf_open_in_group(probe_event, -1, cpu, probe->leader);
    if (probe->member >= 0)
        return 0;
    int error = errno;
    close_probe(probe);
    return error;
}

static bool is_intact(const struct hotplug_probe *probe)
{
    struct {
        uint64_t count, values[2];
    } group;
    return probe->leader >= 0 && read(probe->leader, &group, sizeof group) == sizeof group;
}

static int open_uevents(void)
{
    const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);
    if (fd < 0 || !bind(fd, (const struct sockaddr *)&address, sizeof address))
        return fd;
    close(fd);
    return -1;
}

/* A uevent only prompts a check, since a container may get none. */
static void discard_uevents(int fd)
{
    for (char byte; fd >= 0 && (recv(fd, &byte, 1, 0) >= 0 || errno == ENOBUFS);)
        continue;
}

int hotplug_open(struct hotplug *hotplug)
{
    int cpus = perf_cpu_count(), error = 0;
    if (!sym_vector_reserve(&hotplug->probes, cpus))
        return ENOMEM;
    hotplug->uevents = open_uevents();
    hotplug->checked_ns = sym_now_ns();
    for (int cpu = 0; cpu < cpus && (!error || error == ENODEV); cpu++) {
        hotplug->probes.items[hotplug->probes.count++] = (struct hotplug_probe){-1, -1};
        error = open_probe(&hotplug->probes.items[cpu], cpu);
    }
    return error == ENODEV ? 0 : error;
}

void hotplug_close(struct hotplug *hotplug)
{
    if (hotplug->probes.count && hotplug->uevents >= 0)
        close(hotplug->uevents);
    for (size_t cpu = 0; cpu < hotplug->probes.count; cpu++)
        close_probe(&hotplug->probes.items[cpu]);
    sym_vector_free(&hotplug->probes);
}

static void warn(struct hotplug *hotplug, const struct sampler *sampler, int cpu, int error)
{
    char buffer[400];
    struct sym_text problem = sym_text_in(buffer, sizeof buffer);
    perf_describe_error(error, &problem);
    if (!hotplug->warned)
        sampler_log(sampler, SYM_LOG_WARNING, "CPU %d came online, but isn't sampled: %s", cpu,
                    buffer);
    hotplug->warned = true;
}

void hotplug_check(struct hotplug *hotplug, hotplug_handler *handler, struct sampler *sampler)
{
    discard_uevents(hotplug->uevents);
    uint64_t since_ns = hotplug->checked_ns;
    hotplug->checked_ns = sym_now_ns();
    size_t online = 0;
    for (size_t cpu = 0; cpu < hotplug->probes.count; cpu++) {
        if (is_intact(&hotplug->probes.items[cpu]))
            online++;
        else
            close_probe(&hotplug->probes.items[cpu]);
    }
    if (online == hotplug->probes.count)
        return;
#ifdef __GLIBC__ /* musl counts only the CPUs on which this thread may run */
    /* A virtual machine may have hundreds of spare slots, which are not worth trying each time. */
    if ((long)online == sysconf(_SC_NPROCESSORS_ONLN))
        return;
#endif
    for (int cpu = 0; (size_t)cpu < hotplug->probes.count; cpu++) {
        struct hotplug_probe *probe = &hotplug->probes.items[cpu];
        if (probe->leader >= 0)
            continue;
        int error = open_probe(probe, cpu);
        if (!error)
            error = handler(sampler, cpu, since_ns);
        if (error)
            close_probe(probe);
        if (error && error != ENODEV)
            warn(hotplug, sampler, cpu, error);
    }
}
