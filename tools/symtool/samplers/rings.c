#include "samplers/rings.h"

#include "samplers/procfs.h"

#include <ctype.h>
#include <errno.h>
#include <libsym/kit/map.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_RECORD_SIZE 65536
#define MAX_ATTACH_PASSES 16
#define MAX_PASSES_FOR_THREADS 4

static const struct perf_event_attr idle_event = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_DUMMY,
    .disabled = 1,
    .exclude_kernel = 1,
    .watermark = 1,
    .wakeup_watermark = 1,
};

int perf_open_in_group(struct perf_event_attr attributes, int32_t tid, int cpu, int leader)
{
    attributes.size = sizeof attributes;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    return (int)syscall(SYS_perf_event_open, &attributes, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

int perf_open(struct perf_event_attr attributes, int32_t tid, int cpu)
{
    return perf_open_in_group(attributes, tid, cpu, -1);
}

/* Before glibc 2.36, sysconf() leaves out the slots into which a CPU may yet be plugged. */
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
                              "`ulimit -Hn`, or use --sampler ptrace");
    else if (error == ENOMEM)
        sym_text_add(problem, "there is no locked memory left for its buffers; raise `ulimit -l`");
    else if (error == ESRCH)
        sym_text_add(problem, "the process has exited; check the PID");
    else
        sym_text_printf(problem, "perf_event_open: %s; it needs Linux 4.17 with CONFIG_PERF_EVENTS",
                        strerror(error));
}

static size_t mapped_size(const struct rings *rings)
{
    return (size_t)getpagesize() + rings->ring_size;
}

static void unmap_all(struct rings *rings)
{
    for (size_t i = 0; i < rings->cpus.count; i++) {
        if (rings->cpus.items[i].control)
            munmap(rings->cpus.items[i].control, mapped_size(rings));
        rings->cpus.items[i].control = NULL;
    }
}

static bool map_all(struct rings *rings)
{
    for (size_t i = 0; i < rings->cpus.count; i++) {
        struct ring *ring = &rings->cpus.items[i];
        void *pages =
            mmap(NULL, mapped_size(rings), PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
        if (pages == MAP_FAILED) {
            unmap_all(rings);
            return false;
        }
        ring->control = pages;
    }
    return true;
}

int rings_open(struct rings *rings, size_t smallest, size_t largest)
{
    int cpus = perf_cpu_count();
    rings->joined = malloc(MAX_RECORD_SIZE);
    if (!rings->joined || !sym_vector_reserve(&rings->cpus, cpus))
        return ENOMEM;
    for (int cpu = 0; cpu < cpus; cpu++) {
        /* A ring belongs to an event on our own thread. One on a thread of the target would hang
         * up when that thread ends, and wake us no more. A thread's event also opens on a CPU
         * that is offline, and works whenever the CPU is online. */
        int fd = perf_open(idle_event, 0, cpu);
        if (fd >= 0)
            rings->cpus.items[rings->cpus.count++] = (struct ring){fd, cpu};
        else if (errno != ENODEV) /* an old kernel's answer for such a CPU */
            return errno;
    }
    for (rings->ring_size = largest; rings->ring_size >= smallest; rings->ring_size /= 2)
        if (map_all(rings))
            return 0;
    return ENOMEM;
}

static int attach_thread(struct rings *rings, const struct perf_event_attr *attributes, int32_t tid)
{
    if (!sym_vector_reserve(&rings->events, rings->cpus.count))
        return ENOMEM;
    for (size_t i = 0; i < rings->cpus.count; i++) {
        int fd = perf_open(*attributes, tid, rings->cpus.items[i].cpu);
        if (fd < 0)
            return errno == ESRCH ? 0 : errno;
        rings->events.items[rings->events.count++] = fd;
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, rings->cpus.items[i].fd))
            return errno;
    }
    return 0;
}

static int attach_new_threads(struct rings *rings, const struct perf_event_attr *attributes,
                              int32_t pid, struct sym_map *attached)
{
    id_list tids = {0};
    int error = procfs_threads(pid, &tids);
    error = error == EMFILE || error == ENFILE ? error : 0;
    for (size_t i = 0; i < tids.count && !error; i++)
        if (!sym_map_get(attached, tids.items[i]))
            error = sym_map_put(attached, tids.items[i], 1)
                        ? attach_thread(rings, attributes, tids.items[i])
                        : ENOMEM;
    sym_vector_free(&tids);
    return error;
}

/* A thread that execs takes the main thread's ID, and not its events. `marker` is an event on the
 * earlier main thread, or -1 if that had ended, and the kernel lets no group span two threads. */
static bool has_new_main_thread(int32_t pid, int marker)
{
    int fd = perf_open_in_group(idle_event, pid, -1, marker);
    if (fd < 0)
        return marker >= 0 && errno != ESRCH;
    close(fd);
    return marker < 0;
}

int rings_attach(struct rings *rings, struct perf_event_attr attributes, int32_t pid,
                 bool before_exec)
{
    attributes.sample_type |= RINGS_SAMPLE_TYPE;
    attributes.sample_id_all = 1;
    attributes.inherit = 1;
    attributes.disabled = attributes.enable_on_exec = before_exec;

    /* A thread that starts meanwhile may or may not inherit the event, so it gets its own. */
    struct sym_map attached = {0};
    size_t earlier_events = rings->events.count;
    int error = 0, marker = perf_open(idle_event, pid, -1);
    for (int pass = 0; pass < MAX_ATTACH_PASSES && !error; pass++) {
        size_t before = attached.count;
        error = attach_new_threads(rings, &attributes, pid, &attached);
        bool grew = attached.count > before;
        bool replaced = has_new_main_thread(pid, marker);
        if (replaced) {
            sym_map_remove(&attached, pid);
            if (marker >= 0)
                close(marker);
            marker = perf_open(idle_event, pid, -1);
        }
        rings->overlapping |= grew && pass > 0;
        if (!replaced && (!grew || pass + 1 >= MAX_PASSES_FOR_THREADS))
            break;
    }
    if (marker >= 0)
        close(marker);
    sym_map_free(&attached);
    return error || rings->events.count > earlier_events ? error : ESRCH;
}

int rings_attach_each(struct rings *rings, struct perf_event_attr attributes, id_list *pids)
{
    size_t kept = 0;
    for (size_t i = 0; i < pids->count; i++) {
        int error = rings_attach(rings, attributes, pids->items[i], false);
        if (!error)
            pids->items[kept++] = pids->items[i];
        else if (error != ESRCH && error != EACCES && error != EPERM)
            return error;
    }
    pids->count = kept;
    return 0;
}

int rings_receive(const struct rings *rings, int event, int cpu)
{
    for (size_t i = 0; i < rings->cpus.count; i++)
        if (rings->cpus.items[i].cpu == cpu)
            return ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, rings->cpus.items[i].fd) ? errno : 0;
    return 0;
}

int rings_watch(const struct rings *rings, struct recording *recording)
{
    for (size_t i = 0; i < rings->cpus.count; i++)
        if (!recording_watch(recording, rings->cpus.items[i].fd))
            return ENOMEM;
    return 0;
}

void rings_control(const struct rings *rings, unsigned long request)
{
    for (size_t i = 0; i < rings->events.count; i++)
        ioctl(rings->events.items[i], request, 0);
}

void rings_close(struct rings *rings)
{
    for (size_t i = 0; i < rings->events.count; i++)
        close(rings->events.items[i]);
    unmap_all(rings);
    for (size_t i = 0; i < rings->cpus.count; i++)
        close(rings->cpus.items[i].fd);
    sym_vector_free(&rings->events);
    sym_vector_free(&rings->cpus);
    free(rings->joined);
    *rings = (struct rings){0};
}

/* The unread bytes from `offset` on. Records are aligned, so no 8-byte field wraps. */
static const void *unread(const struct rings *rings, const struct ring *ring, size_t offset)
{
    const char *data = (const char *)ring->control + ring->control->data_offset;
    return data + ((ring->control->data_tail + offset) & (rings->ring_size - 1));
}

uint64_t rings_full_since(const struct rings *rings, size_t size)
{
    uint64_t earliest = 0;
    for (size_t i = 0; i < rings->cpus.count; i++) {
        const struct ring *ring = &rings->cpus.items[i];
        uint64_t used =
            __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - ring->control->data_tail;
        if (used + size <= rings->ring_size)
            continue;
        /* Smaller records may have fitted after the one that was dropped. */
        size_t end = 0;
        while (end + size <= rings->ring_size)
            end += ((const struct perf_event_header *)unread(rings, ring, end))->size;
        uint64_t time = *(const uint64_t *)unread(rings, ring, end - sizeof time);
        earliest = earliest ? SYM_MIN(earliest, time) : time;
    }
    return earliest;
}

/* A sample begins with its PID, TID and time. Any other record ends with them. */
static uint64_t next_time(const struct rings *rings, const struct ring *ring)
{
    const struct perf_event_header *header = unread(rings, ring, 0);
    size_t offset = header->type == PERF_RECORD_SAMPLE ? 16 : header->size - sizeof(uint64_t);
    return *(const uint64_t *)unread(rings, ring, offset);
}

const struct perf_event_header *rings_next(struct rings *rings, uint64_t until_ns,
                                           uint64_t *time_ns)
{
    if (rings->current) {
        struct perf_event_mmap_page *control = rings->current->control;
        __atomic_store_n(&control->data_tail, control->data_tail + rings->current_size,
                         __ATOMIC_RELEASE);
        rings->current = NULL;
    }
    for (size_t i = 0; i < rings->cpus.count; i++) {
        struct ring *ring = &rings->cpus.items[i];
        if (__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) ==
            ring->control->data_tail)
            continue;
        uint64_t time = next_time(rings, ring);
        if (time <= until_ns) {
            until_ns = *time_ns = time;
            rings->current = ring;
        }
    }
    const struct ring *ring = rings->current;
    if (!ring)
        return NULL;

    const struct perf_event_header *header = unread(rings, ring, 0);
    size_t before_end = rings->ring_size - (ring->control->data_tail & (rings->ring_size - 1));
    rings->current_size = header->size;
    if (header->size <= before_end)
        return header;
    memcpy(rings->joined, header, before_end);
    memcpy((char *)rings->joined + before_end, unread(rings, ring, before_end),
           header->size - before_end);
    return (const struct perf_event_header *)rings->joined;
}
