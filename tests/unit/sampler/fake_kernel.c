#include "fake_kernel.h"

#include "sampler/perf/cpu_events.h"
#include "sampler/targets/selection.h"
#include "unit.h"

#include <errno.h>
#include <libsym/kit/clock.h>
#include <sys/mman.h>

#define STEP_NS 1000 /* between two readings of the clock */
#define RING_SIZE (64 << 10)

struct fake_kernel kernel;

void kernel_reset(void)
{
    kernel = (struct fake_kernel){.now_ns = 100 * SYM_SECOND_NS};
}

void kernel_start(int32_t pid, int32_t parent, const char *program)
{
    kernel.processes[pid] = (struct fake_process){parent, program, {pid}, 1};
}

/* ---- Records, as perf_event_open(2) lays them out -------------------------------------------- */

struct record {
    char bytes[256];
    size_t size;
};

static void add(struct record *record, const void *bytes, size_t size)
{
    memcpy(record->bytes + record->size, bytes, size);
    record->size += size;
}

static void add_pair(struct record *record, int32_t first, int32_t second)
{
    add(record, (int32_t[]){first, second}, 8);
}

static void add_word(struct record *record, uint64_t word)
{
    add(record, &word, 8);
}

static void add_string(struct record *record, const char *string)
{
    add(record, string, strlen(string) + 1);
    record->size = (record->size + 7) / 8 * 8;
}

static struct record begin(uint32_t type, uint16_t misc)
{
    struct record record = {0};
    add(&record, &(struct perf_event_header){type, misc}, sizeof(struct perf_event_header));
    return record;
}

static void seal(struct record *record, int32_t pid, int32_t tid)
{
    add_pair(record, pid, tid);
    add_word(record, kernel.now_ns += STEP_NS);
    memcpy(record->bytes + offsetof(struct perf_event_header, size), &(uint16_t){record->size}, 2);
}

static void append(struct perf_event_mmap_page *ring, const struct record *record)
{
    for (size_t i = 0; i < record->size; i++)
        ((char *)ring)[ring->data_offset + ring->data_head++ % RING_SIZE] = record->bytes[i];
}

/* A loss is reported just before the next record that fits. */
static void emit(struct record record, int32_t pid, int32_t tid)
{
    struct record lost = begin(PERF_RECORD_LOST, 0);
    uint64_t *dropped = &kernel.dropped[kernel.cpu];
    add_word(&lost, 0);
    add_word(&lost, *dropped);
    seal(&lost, pid, tid);
    seal(&record, pid, tid);
    unsigned events = kernel.processes[pid].events[kernel.cpu] + kernel.machine_events[kernel.cpu];
    for (unsigned i = 0; i < events; i++) {
        struct perf_event_mmap_page *ring = kernel.rings->cpus.items[kernel.cpu].control;
        if (ring->data_head - ring->data_tail + record.size + (*dropped ? lost.size : 0) >=
            RING_SIZE) {
            ++*dropped;
            continue;
        }
        if (*dropped)
            append(ring, &lost);
        *dropped = 0;
        append(ring, &record);
    }
}

static void emit_task(uint32_t type, int32_t pid, int32_t tid, int32_t parent)
{
    struct record record = begin(type, 0);
    add_pair(&record, pid, parent);
    add_pair(&record, tid, parent);
    add_word(&record, kernel.now_ns);
    if (type == PERF_RECORD_FORK)
        emit(record, parent, parent);
    else
        emit(record, pid, tid);
}

static void emit_map(int32_t pid, uint64_t start, const char *path, uint64_t inode)
{
    struct record record = begin(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER);
    add_pair(&record, pid, pid);
    add_word(&record, start);
    add_word(&record, TEXT_SIZE);
    add_word(&record, 0);    /* the offset */
    add_pair(&record, 0, 0); /* the device */
    add_word(&record, inode);
    add_word(&record, 0); /* its generation */
    add_pair(&record, PROT_READ | PROT_EXEC, MAP_PRIVATE);
    add_string(&record, path);
    emit(record, pid, pid);
}

/* ---- The script's steps ---------------------------------------------------------------------- */

void kernel_fork(int32_t parent, int32_t child)
{
    struct fake_process *process = &kernel.processes[child];
    *process = kernel.processes[parent];
    process->parent = parent;
    process->tids[0] = child;
    process->thread_count = 1;
    emit_task(PERF_RECORD_FORK, child, child, parent);
}

void kernel_clone(int32_t pid, int32_t tid)
{
    struct fake_process *process = &kernel.processes[pid];
    process->tids[process->thread_count++] = tid;
    emit_task(PERF_RECORD_FORK, pid, tid, pid);
}

void kernel_exit(int32_t pid, int32_t tid)
{
    struct fake_process *process = &kernel.processes[pid];
    emit_task(PERF_RECORD_EXIT, pid, tid, process->parent);
    for (size_t i = 0; i < process->thread_count; i++)
        if (process->tids[i] == tid)
            process->tids[i] = process->tids[--process->thread_count];
}

/* The other threads exit, and the one that execs takes the main thread's ID without a record. */
void kernel_exec(int32_t pid, int32_t tid, const char *program)
{
    struct fake_process *process = &kernel.processes[pid];
    while (process->thread_count > 1)
        kernel_exit(pid, process->tids[process->tids[0] == tid]);
    process->tids[0] = pid;
    process->program = program;
    struct record record = begin(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
    add_pair(&record, pid, pid);
    add_string(&record, sym_base_name(program));
    emit(record, pid, pid);
    emit_map(pid, TEXT_START, program, 1);
}

/* The kernel takes the process's events away, which it reports as an exit. */
void kernel_exec_setuid(int32_t pid, const char *program)
{
    struct fake_process *process = &kernel.processes[pid];
    emit_task(PERF_RECORD_EXIT, pid, pid, process->parent);
    memset(process->events, 0, sizeof process->events);
    process->program = program;
}

void kernel_map(int32_t pid)
{
    emit_map(pid, 0x7000000, "//anon", 0);
}

void kernel_overflow(int32_t pid)
{
    while (!kernel.dropped[kernel.cpu])
        kernel_map(pid);
}

/* ---- What the follower and the tracker call -------------------------------------------------- */

#define FAKE(type, name, ...)                                                                      \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)
#define UNUSED __attribute__((unused))

FAKE(int, clock_gettime, UNUSED clockid_t clock, struct timespec *now)
{
    *now = sym_timespec(kernel.now_ns += STEP_NS);
    return 0;
}

FAKE(bool, access_may_read, int32_t pid, UNUSED struct sym_text *problem)
{
    return kernel.processes[pid].thread_count;
}

FAKE(int32_t, procfs_live_thread, int32_t pid)
{
    return kernel.processes[pid].thread_count ? kernel.processes[pid].tids[0] : 0;
}

FAKE(int, kill, int32_t pid, UNUSED int signal)
{
    errno = ESRCH;
    return kernel.processes[pid].thread_count ? 0 : -1;
}

FAKE(bool, procfs_read, UNUSED int32_t pid, UNUSED int32_t tid, UNUSED const char *name, char *text,
     UNUSED size_t size)
{
    *text = '\0';
    return false;
}

FAKE(int, procfs_threads, int32_t pid, id_list *threads)
{
    for (size_t i = 0; i < kernel.processes[pid].thread_count; i++)
        assert_true(sym_vector_push(threads, kernel.processes[pid].tids[i]));
    return 0;
}

FAKE(bool, procfs_thread_stat, int32_t pid, UNUSED int32_t tid, struct thread_stat *stat)
{
    *stat = (struct thread_stat){"thread", 'R'};
    return kernel.processes[pid].thread_count;
}

/* The handles are offline ones, which a refresh gives the program of the moment. */
int __real_process_create(sym_context *, const struct sym_process_options *, const sym_process *,
                          sym_process **);

FAKE(int, process_create, sym_context *context, const struct sym_process_options *options,
     const sym_process *relative, sym_process **process)
{
    struct sym_process_options offline = *options;
    offline.flags = SYM_PROCESS_OFFLINE;
    return __real_process_create(context, &offline, relative, process);
}

FAKE(int, sym_process_refresh, sym_process *handle)
{
    int32_t pid = 0;
    for (sym_process *found = NULL; found != handle;)
        sym_tracker_find(kernel.tracker, ++pid, &found);
    kernel.readings++;
    if (kernel.while_reading)
        kernel.while_reading();
    struct sym_mapping text = {.size = sizeof text,
                               .start = TEXT_START,
                               .end = TEXT_START + TEXT_SIZE,
                               .path = kernel.processes[pid].program,
                               .flags = SYM_MAPPING_EXECUTABLE};
    return kernel.processes[pid].thread_count ? sym_process_map(handle, &text) : SYM_ESRCH;
}

FAKE(void, procfs_descendants, int32_t pid, id_list *descendants)
{
    for (int32_t child = 1; child < FAKE_PIDS; child++) {
        if (kernel.processes[child].thread_count && kernel.processes[child].parent == pid) {
            assert_true(sym_vector_push(descendants, child));
            __wrap_procfs_descendants(child, descendants);
        }
    }
}

/* A pattern is a part of the program's path, or of the name that it has just taken. */
FAKE(bool, selection_wants, const struct selection *selection, int32_t pid, const char *name)
{
    const struct fake_process *process = &kernel.processes[pid];
    if (selection->kind == SELECT_PATTERN)
        return (name && strstr(name, selection->pattern)) ||
               (process->thread_count && strstr(process->program, selection->pattern));
    return selection->kind == SELECT_ALL || (process->thread_count && process->in_cgroup);
}

FAKE(void, selection_list, const struct selection *selection, id_list *pids)
{
    for (int32_t pid = 1; pid < FAKE_PIDS; pid++)
        if (kernel.processes[pid].thread_count && __wrap_selection_wants(selection, pid, NULL))
            assert_true(sym_vector_push(pids, pid));
}

FAKE(int, rings_open, struct rings *rings, UNUSED size_t smallest, UNUSED size_t largest)
{
    kernel.rings = rings;
    rings->ring_size = RING_SIZE;
    rings->joined = malloc(RING_SIZE);
    for (int cpu = 0; cpu < FAKE_CPUS; cpu++) {
        struct perf_event_mmap_page *control = calloc(1, sizeof *control + RING_SIZE);
        if (!control || !sym_vector_push(&rings->cpus, (struct ring){-1, cpu, control}))
            abort();
        control->data_offset = sizeof *control;
    }
    return 0;
}

FAKE(void, rings_close, struct rings *rings)
{
    for (size_t i = 0; i < rings->cpus.count; i++)
        free(rings->cpus.items[i].control);
    sym_vector_free(&rings->cpus);
    free(rings->joined);
}

FAKE(int, rings_attach, UNUSED struct rings *rings, UNUSED struct perf_event_attr attributes,
     int32_t pid, UNUSED bool before_exec)
{
    if (!kernel.processes[pid].thread_count)
        return ESRCH;
    kernel.attachments++;
    for (int cpu = 0; cpu < FAKE_CPUS; cpu++) {
        kernel.processes[pid].events[cpu]++;
        void (*step)(void) = kernel.while_attaching;
        kernel.while_attaching = NULL;
        if (step)
            step();
    }
    return 0;
}

FAKE(int, rings_attach_each, struct rings *rings, struct perf_event_attr attributes, id_list *pids)
{
    size_t kept = 0;
    for (size_t i = 0; i < pids->count; i++)
        if (!__wrap_rings_attach(rings, attributes, pids->items[i], false))
            pids->items[kept++] = pids->items[i];
    pids->count = kept;
    return 0;
}

FAKE(int, cpu_events_open, struct cpu_events *events, struct perf_event_attr attributes,
     int program)
{
    *events = (struct cpu_events){attributes, program};
    for (int cpu = 0; cpu < FAKE_CPUS; cpu++)
        kernel.machine_events[cpu] = !kernel.offline[cpu];
    return 0;
}

FAKE(int, cpu_events_renew, struct cpu_events *events, int cpu)
{
    kernel.machine_events[cpu] = events->attributes.task && !kernel.offline[cpu];
    return 0;
}
