/* A profiler with perf rings of its own. It hands every record to a tracker, which follows the
 * command and its descendants, and then it prints their mixed stacks, folded.
 *
 *     cc perf_profiler.c $(pkg-config --cflags --libs libsym) -o perf_profiler
 *     ./perf_profiler COMMAND... > stacks.folded
 */
#include <err.h>
#include <errno.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/perf.h>
#include <libsym/tracker.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_CPUS 4096
#define RING_SIZE (512 << 10) /* what any user may lock for each CPU */

static struct perf_event_attr attributes = {
    .size = sizeof attributes,
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_CPU_CLOCK,
    .sample_period = SYM_SECOND_NS / 99,
    .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
                   PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
    .sample_stack_user = 24 << 10,
    .exclude_callchain_user = 1,
    .disabled = 1,
    .enable_on_exec = 1,
    .inherit = 1,
    .mmap = 1,
    .mmap2 = 1,
    .comm = 1,
    .task = 1,
    .sample_id_all = 1,
    .use_clockid = 1,
    .clockid = CLOCK_MONOTONIC,
    .wakeup_events = 1,
};

static struct pollfd events[MOST_CPUS];
static struct perf_event_mmap_page *rings[MOST_CPUS];
static size_t ring_count;

static struct kept {
    struct kept *next;
    size_t depth;
    struct sym_location locations[];
} * kept;

static void check(int error)
{
    if (error)
        errx(1, "%s", sym_strerror(error));
}

/* Naming can take long the first time, so it waits until the end. */
static int keep(void *user, const struct sym_stack_trace *trace)
{
    size_t size = trace->location_count * sizeof *trace->locations;
    struct kept **list = user, *copy = malloc(sizeof *copy + size);
    if (!copy)
        return SYM_ENOMEM;
    *copy = (struct kept){*list, trace->location_count};
    memcpy((*list = copy)->locations, trace->locations, size);
    return 0;
}

static void print(sym_context *context, const struct kept *one, sym_stack *stack)
{
    check(sym_resolve(context, one->locations, one->depth, stack));
    for (size_t i = sym_stack_frame_count(stack); i--;) {
        const struct sym_frame *frame = sym_stack_frame(stack, i);
        if (!frame->function)
            printf("[%s%s]", frame->language ? "" : "gap: ", sym_reason_name(frame->reason));
        for (const char *at = frame->function; at && *at; at++) /* a target's text */
            putchar((unsigned char)*at < ' ' || *at == ';' ? '?' : *at);
        printf("%s%s", frame->flags & SYM_FRAME_LATE ? " [late]" : "", i ? ";" : " 1\n");
    }
}

static void open_ring(pid_t pid, int cpu)
{
    int fd = (int)syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, 0);
    if (fd < 0 && errno == EACCES) {
        attributes.exclude_kernel = attributes.exclude_callchain_kernel = 1;
        fd = (int)syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, 0);
    }
    if (fd < 0)
        err(1, "can't open a perf event");
    rings[ring_count] =
        mmap(NULL, getpagesize() + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (rings[ring_count] == MAP_FAILED)
        err(1, "can't map a perf ring");
    events[ring_count++] = (struct pollfd){.fd = fd, .events = POLLIN};
}

/* The tracker sorts the records of all rings, and copes with those that the kernel dropped. */
static void drain(struct perf_event_mmap_page *ring, sym_tracker *tracker)
{
    static char record[UINT16_MAX];
    const char *data = (char *)ring + ring->data_offset;
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = ring->data_tail, size; tail < head; tail += size) {
        size_t start = tail % RING_SIZE;
        size = ((const struct perf_event_header *)(data + start))->size;
        size_t first = size < RING_SIZE - start ? size : RING_SIZE - start;
        memcpy(record, data + start, first);
        memcpy(record + first, data, size - first);
        check(sym_tracker_perf(tracker, &attributes, record, size, 0, NULL));
    }
    __atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
}

int main(int argc, char **argv)
{
    int gate[2], status = 0;
    if (argc < 2)
        errx(2, "usage: %s COMMAND...", argv[0]);
    pid_t child = pipe(gate) ? -1 : fork();
    if (child == 0 && (close(gate[1]) || read(gate[0], &status, 1) != 1 || close(gate[0])))
        return 1; /* the profiler has failed */
    if (child < 0 || (child == 0 && execvp(argv[1], argv + 1)))
        err(127, "can't run %s", argv[1]);

    /* A stack copy lacks an interpreter's frames, so they are read as soon as its sample comes. */
    struct sym_tracker_options options = {.size = sizeof options,
                                          .flags = SYM_TRACKER_LATE_READS | SYM_TRACKER_THREADS,
                                          .user = &kept,
                                          .on_stack = keep};
    sym_context *context;
    sym_tracker *tracker;
    sym_stack *stack;
    check(sym_context_create(NULL, &context));
    check(sym_tracker_create(context, &options, &tracker));
    check(sym_stack_create(&stack));
    attributes.sample_regs_user = sym_perf_register_mask(SYM_ARCH_NATIVE);
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF) && cpu < MOST_CPUS; cpu++)
        open_ring(child, cpu);
    if (write(gate[1], "", 1) != 1)
        err(1, "can't start %s", argv[1]);

    for (pid_t ended = 0; !ended;) {
        poll(events, ring_count, 100);
        ended = waitpid(child, &status, WNOHANG);
        uint64_t now_ns = ended ? UINT64_MAX : sym_now_ns();
        for (size_t i = 0; i < ring_count; i++)
            drain(rings[i], tracker);
        check(sym_tracker_flush(tracker, now_ns));
    }

    for (const struct kept *one = kept; one; one = one->next)
        print(context, one, stack);
    struct sym_tracker_stats stats = {.size = sizeof stats};
    check(sym_tracker_stats(tracker, &stats));
    if (stats.lost)
        warnx("%llu samples were lost", (unsigned long long)stats.lost);
    return fflush(stdout) || !WIFEXITED(status) ? 1 : WEXITSTATUS(status);
}
