#include "sampler/perf/rings.h"

#include "sampler/sampler.h"

#include <errno.h>
#include <libsym/kit/map.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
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

bool rings_watch(const struct rings *rings, const struct sampler *sampler, bool watches)
{
    for (size_t i = 0; i < rings->cpus.count; i++) {
        if (!watches)
            sampler_unwatch(sampler, rings->cpus.items[i].fd);
        else if (!sampler_watch(sampler, rings->cpus.items[i].fd))
            return false;
    }
    return true;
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

/* Records are aligned, so no 8-byte field wraps. */
static const void *bytes_at(const struct rings *rings, const struct ring *ring, uint64_t position)
{
    const char *data = (const char *)ring->control + ring->control->data_offset;
    return data + (position & (rings->ring_size - 1));
}

static uint64_t head_of(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

uint64_t rings_full_since(const struct rings *rings, size_t size)
{
    uint64_t earliest = 0;
    for (size_t i = 0; i < rings->cpus.count; i++) {
        const struct ring *ring = &rings->cpus.items[i];
        uint64_t end = ring->control->data_tail, last_safe = end + rings->ring_size - size;
        if (head_of(ring) <= last_safe)
            continue;
        /* Smaller records may have fitted after the one that was dropped. */
        while (end <= last_safe)
            end += ((const struct perf_event_header *)bytes_at(rings, ring, end))->size;
        uint64_t time = *(const uint64_t *)bytes_at(rings, ring, end - sizeof time);
        earliest = earliest ? SYM_MIN(earliest, time) : time;
    }
    return earliest;
}

int rings_feed(struct rings *rings, const struct perf_event_attr *attributes, sym_tracker *tracker,
               uint32_t flags)
{
    int error = 0;
    for (struct ring *ring = rings->cpus.items; ring < rings->cpus.items + rings->cpus.count;
         ring++) {
        for (uint64_t head = head_of(ring); ring->fed_to < head && !error;) {
            const struct perf_event_header *header = bytes_at(rings, ring, ring->fed_to);
            size_t before_end = rings->ring_size - (ring->fed_to & (rings->ring_size - 1));
            bool wraps = header->size > before_end;
            if (wraps)
                memcpy(mempcpy(rings->joined, header, before_end), bytes_at(rings, ring, 0),
                       header->size - before_end);
            error = sym_tracker_perf(tracker, attributes, wraps ? (void *)rings->joined : header,
                                     header->size, wraps ? 0 : flags, ring);
            ring->fed_to += error ? 0 : header->size;
        }
    }
    return error;
}

void rings_release(const struct rings *rings)
{
    for (size_t i = 0; i < rings->cpus.count; i++) {
        const struct ring *ring = &rings->cpus.items[i];
        if (ring->control->data_tail != ring->fed_to)
            __atomic_store_n(&ring->control->data_tail, ring->fed_to, __ATOMIC_RELEASE);
    }
}

bool rings_release_and_check(const struct rings *rings, size_t size)
{
    bool was_full = false;
    for (size_t i = 0; i < rings->cpus.count; i++) {
        const struct ring *ring = &rings->cpus.items[i];
        uint64_t tail = ring->control->data_tail;
        if (tail == ring->fed_to)
            continue;
        __atomic_store_n(&ring->control->data_tail, ring->fed_to, __ATOMIC_SEQ_CST);
        was_full |= head_of(ring) > tail + rings->ring_size - size;
    }
    return was_full;
}

/* The kernel writes only behind the tail, and may have begun to write a little past the head. */
static bool is_intact(const struct rings *rings, const struct ring *ring, uint64_t position)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return position >= __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE) ||
           head_of(ring) - position < rings->ring_size / 2;
}

bool rings_peek(const struct rings *rings, size_t index, uint64_t *position, void *start,
                size_t size, uint64_t *time_ns)
{
    const struct ring *ring = &rings->cpus.items[index];
    while (*position < head_of(ring)) {
        struct perf_event_header header;
        for (size_t at = 0; at + 8 <= size; at += 8)
            memcpy((char *)start + at, bytes_at(rings, ring, *position + at), 8);
        memcpy(&header, start, sizeof header);
        memcpy(time_ns, bytes_at(rings, ring, (*position + header.size - 8) & ~(uint64_t)7), 8);
        if (is_intact(rings, ring, *position)) {
            *position += header.size;
            return true;
        }
        *position = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
    }
    return false;
}
