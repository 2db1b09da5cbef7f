#include "profile/meter.h"

#include "process/procfs.h"

#include <libsym/kit/clock.h>
#include <unistd.h>

/* The kernel adds to a running thread's time only at its ticks, so a shorter interval misleads. */
#define SHORTEST_INTERVAL_NS (100 * SYM_MILLISECOND_NS)

struct metered {
    int32_t pid;
    uint32_t origin; /* of its latest sample */
    clockid_t clock;
    uint64_t read_at_ns, cpu_ns, memory_bytes;
};

static bool read_cpu_time(struct metered *process)
{
    struct timespec used;
    if (clock_gettime(process->clock, &used))
        return false;
    process->read_at_ns = sym_now_ns();
    process->cpu_ns = (uint64_t)used.tv_sec * SYM_SECOND_NS + (uint64_t)used.tv_nsec;
    return true;
}

static uint64_t resident_bytes(int32_t pid, int32_t tid)
{
    char text[160];
    procfs_read(pid, tid, "statm", text, sizeof text);
    const char *pages = strchr(text, ' ');
    return pages ? strtoull(pages, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

static void read_memory(struct metered *process)
{
    process->memory_bytes = resident_bytes(process->pid, process->pid);
    if (!process->memory_bytes) /* the main thread may have ended before the others */
        process->memory_bytes = resident_bytes(process->pid, procfs_live_thread(process->pid));
}

bool meter_watch(struct meter *meter, const struct tables *tables, uint32_t origin)
{
    struct metered found = {.pid = tables_origin(tables, origin)->pid, .origin = origin};
    struct metered *process = sym_map_get_pointer(&meter->processes, (uint32_t)found.pid);
    if (process) {
        process->origin = origin;
        return true;
    }
    if (found.pid <= 0 || clock_getcpuclockid(found.pid, &found.clock) || !read_cpu_time(&found))
        return true;
    process = malloc(sizeof *process);
    if (!process || !sym_map_put_pointer(&meter->processes, (uint32_t)found.pid, process)) {
        free(process);
        return false;
    }
    *process = found;
    return true;
}

/* False if the process has ended. Leaves `usage` alone if it is too early to tell. */
static bool measure(struct metered *process, struct usage *usage)
{
    struct metered before = *process;
    if (sym_now_ns() - before.read_at_ns < SHORTEST_INTERVAL_NS)
        return true;
    if (process->origin == NO_ID || !read_cpu_time(process) || process->cpu_ns < before.cpu_ns)
        return false;
    /* Most of a machine's processes are idle, and then cost only that one system call. */
    if (process->cpu_ns != before.cpu_ns || !process->memory_bytes)
        read_memory(process);
    if (!process->memory_bytes)
        return false;
    *usage = (struct usage){process->read_at_ns, process->read_at_ns - before.read_at_ns,
                            process->cpu_ns - before.cpu_ns, process->memory_bytes};
    return true;
}

bool meter_tick(struct meter *meter, struct tables *tables, bool last)
{
    uint64_t now_ns = sym_now_ns();
    if (now_ns < meter->due_ns && !last)
        return true;
    meter->due_ns = now_ns + SYM_SECOND_NS - SHORTEST_INTERVAL_NS; /* ticks are 250 ms apart */
    struct sym_map *processes = &meter->processes;
    for (size_t i = 0; i < processes->capacity; i++) {
        struct measurement measurement = {0};
        struct metered *process;
        while ((process = sym_map_pointer_at(processes, i)) &&
               !measure(process, &measurement.usage)) {
            sym_map_remove(processes, (uint32_t)process->pid); /* may move another into the slot */
            free(process);
        }
        if (!process || !measurement.usage.time_ns)
            continue;
        measurement.origin = tables_add_process(tables, tables_origin(tables, process->origin));
        if (measurement.origin == NO_ID || !sym_vector_push(&tables->measurements, measurement))
            return false;
    }
    return true;
}

void meter_move(struct meter *meter, const struct tables *from, struct tables *to)
{
    for (size_t i = 0; i < meter->processes.capacity; i++) {
        struct metered *process = sym_map_pointer_at(&meter->processes, i);
        if (process && process->origin != NO_ID)
            process->origin = tables_add_process(to, tables_origin(from, process->origin));
    }
}

void meter_free(struct meter *meter)
{
    sym_map_free_with(&meter->processes, free);
}
