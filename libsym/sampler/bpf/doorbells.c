#include "sampler/bpf/doorbells.h"

#include "sampler/perf/events.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct perf_event_attr attributes = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_BPF_OUTPUT,
    .sample_type = PERF_SAMPLE_RAW,
    .sample_period = 1,
    .wakeup_events = 1,
};

/* The control page, and one of data. */
static size_t ring_size(void)
{
    return 2 * (size_t)getpagesize();
}

static void unmap(void *ring)
{
    munmap(ring, ring_size());
}

int doorbells_open(struct doorbells *doorbells, int cpu)
{
    int fd = perf_open(attributes, -1, cpu);
    if (fd < 0)
        return errno;
    /* The kernel overwrites a ring that is mapped read-only, so that ring never fills. */
    void *ring = mmap(NULL, ring_size(), PROT_READ, MAP_SHARED, fd, 0);
    void *earlier = sym_map_get_pointer(&doorbells->rings, (uint64_t)cpu);
    int error = ring == MAP_FAILED ? ENOMEM : -bpf_map_update_elem(doorbells->map, &cpu, &fd, 0);
    close(fd);
    if (!error && !sym_map_put_pointer(&doorbells->rings, (uint64_t)cpu, ring))
        error = ENOMEM;
    void *unused = error ? ring : earlier;
    if (unused && unused != MAP_FAILED)
        unmap(unused);
    return error;
}

void doorbells_close(struct doorbells *doorbells)
{
    sym_map_free_with(&doorbells->rings, unmap);
}
