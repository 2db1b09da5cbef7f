#include "tracker/processes.h"

#include "host/context.h"
#include "process/procfs.h"

#include <errno.h>
#include <libsym/kit/clock.h>
#include <signal.h>

#define MOST_UNSWEPT_THREADS 4096
#define MANY_MAPPINGS 256

void tracked_process_deinit(struct tracked_process *process)
{
    sym_process_destroy(process->handle);
    threads_free(&process->threads);
    labels_free(&process->labels);
    free(process->name);
}

static void destroy(void *process)
{
    tracked_process_deinit(process);
    free(process);
}

static void withdraw_plan(const struct process_table *table, struct tracked_process *process)
{
    if (process->has_plan)
        table->options->on_plan(table->options->user, process->pid, NULL);
    process->has_plan = false;
}

static void forget(struct process_table *table, struct tracked_process *process)
{
    withdraw_plan(table, process);
    sym_map_remove(&table->by_pid, (uint32_t)process->pid);
    table->has_forgotten = true;
    destroy(process);
}

/* Takes the handle over, which may be NULL. An exec keeps a process in its container. */
static struct tracked_process *install(struct process_table *table, int32_t pid,
                                       sym_process *handle, const char *name)
{
    struct tracked_process *earlier = processes_find(table, pid);
    struct tracked_process *process = handle ? calloc(1, sizeof *process) : NULL;
    if (process) {
        *process = (struct tracked_process){.pid = pid, .handle = handle, .recent = true};
        processes_note_change(table, process);
        replace_name(&process->name, name);
        if (earlier && !earlier->exited)
            labels_inherit_at_exec(&process->labels, &earlier->labels);
    } else {
        sym_process_destroy(handle);
    }
    if (earlier)
        forget(table, earlier);
    if (process && !sym_map_put_pointer(&table->by_pid, (uint32_t)pid, process)) {
        destroy(process);
        return NULL;
    }
    return process;
}

static sym_process *create_handle(const struct process_table *table, int32_t pid,
                                  const sym_process *relative)
{
    const struct sym_tracker_options *tracking = table->options;
    struct sym_process_options options = {
        .size = sizeof options,
        .pid = pid,
        .flags = processes_are_followed(table) ? SYM_PROCESS_EVENTS
                 : processes_are_live(table)   ? 0
                                               : SYM_PROCESS_OFFLINE,
        .arch = tracking->arch,
        .root = tracking->root,
        .perf_map = tracking->perf_map,
    };
    sym_process *handle;
    int error = process_create(table->context, &options, relative, &handle);
    if (error && error != SYM_ENOMEM) {
        /* It has gone, or may not be read. Its samples still count, and have kernel frames. */
        options.flags = SYM_PROCESS_OFFLINE;
        sym_process_create(table->context, &options, &handle);
    }
    return handle;
}

static void read_name_if_unknown(const struct process_table *table, struct tracked_process *process)
{
    struct thread_stat stat;
    if (!process->name && processes_are_live(table) &&
        procfs_thread_stat(process->pid, process->pid, &stat))
        replace_name(&process->name, stat.name);
}

static struct tracked_process *start_main_thread(struct process_table *table,
                                                 struct tracked_process *process)
{
    if (!process || threads_start(&process->threads, process->pid, process->name))
        return process;
    forget(table, process);
    return NULL;
}

struct tracked_process *processes_start(struct process_table *table, int32_t pid, const char *name)
{
    struct tracked_process *process = install(table, pid, create_handle(table, pid, NULL), name);
    if (process)
        read_name_if_unknown(table, process);
    return start_main_thread(table, process);
}

struct tracked_process *processes_fork(struct process_table *table, struct tracked_process *parent,
                                       int32_t pid, const char *name)
{
    sym_process *handle;
    int error = sym_process_fork(parent->handle, pid, &handle);
    if (error && error != SYM_ENOMEM)
        return processes_read(table, pid, name);
    struct tracked_process *child = install(table, pid, handle, name ? name : parent->name);
    /* A brief child has gone before it can be asked. */
    if (child && processes_are_live(table)) {
        labels_update(&parent->labels, parent->pid, parent->pid, parent->name, sym_now_ns());
        labels_inherit_at_fork(&child->labels, &parent->labels);
    }
    return start_main_thread(table, child);
}

int processes_refresh(struct process_table *table, struct tracked_process *process)
{
    processes_note_change(table, process);
    int error = sym_process_refresh(process->handle);
    if (!error && processes_are_followed(table))
        process->read_ns = sym_now_ns();
    return error;
}

/* False when memory ran out. */
static bool start_running_threads(struct tracked_process *process)
{
    id_list tids = {0};
    bool done = procfs_threads(process->pid, &tids) != ENOMEM;
    for (size_t i = 0; done && i < tids.count; i++) {
        struct thread_stat stat;
        if (procfs_thread_stat(process->pid, tids.items[i], &stat) && stat.state != 'Z' &&
            stat.state != 'X')
            done = threads_start(&process->threads, tids.items[i], stat.name);
    }
    sym_vector_free(&tids);
    return done;
}

/* The parent, or else the process that was read last, which is often a sibling. Borrowing pays only
 * where there are many mappings. */
static const sym_process *find_relative(const struct process_table *table, int32_t pid)
{
    const int32_t pids[] = {(int32_t)procfs_status(pid, pid, "PPid"), table->last_read_pid};
    for (size_t i = 0; i < SYM_COUNT(pids); i++) {
        const struct tracked_process *process = processes_find(table, pids[i]);
        if (process && process->handle->space.mappings.count >= MANY_MAPPINGS)
            return process->handle;
    }
    return NULL;
}

struct tracked_process *processes_read(struct process_table *table, int32_t pid, const char *name)
{
    struct tracked_process *process =
        install(table, pid, create_handle(table, pid, find_relative(table, pid)), name);
    if (!process)
        return NULL;
    table->last_read_pid = pid;
    if (processes_are_followed(table) && processes_refresh(table, process) == SYM_ENOMEM) {
        forget(table, process);
        return NULL;
    }
    read_name_if_unknown(table, process);
    if (!start_running_threads(process)) {
        forget(table, process);
        return NULL;
    }
    labels_update(&process->labels, pid, pid, process->name, sym_now_ns());
    return process;
}

void processes_end(struct process_table *table, struct tracked_process *process)
{
    withdraw_plan(table, process);
    if (process->exited)
        return;
    int32_t *slot = &table->lingering[table->exits++ % LINGERING_PROCESSES];
    struct tracked_process *oldest = processes_find(table, *slot);
    if (oldest && oldest->exited)
        forget(table, oldest);
    *slot = process->pid;
    process->exited = process->recent = true;
}

/* The report of an exit can be lost, so a quiet process is checked. */
static bool has_gone(const struct process_table *table, const struct tracked_process *process)
{
    if (process->recent)
        return false;
    return process->exited || (processes_are_live(table) && process->pid > 0 &&
                               kill(process->pid, 0) && errno == ESRCH);
}

void processes_sweep(struct process_table *table)
{
    struct sym_map *processes = &table->by_pid;
    struct tracked_process *process;
    for (size_t i = 0; i < processes->capacity; i++)
        while ((process = sym_map_pointer_at(processes, i)) && has_gone(table, process))
            forget(table, process); /* which may move another into the slot */
    for (size_t i = 0; i < processes->capacity; i++) {
        process = sym_map_pointer_at(processes, i);
        if (!process)
            continue;
        process->recent = false;
        if (processes_are_live(table) || process->threads.threads.count > MOST_UNSWEPT_THREADS)
            threads_sweep(&process->threads);
    }
}

void processes_deinit(struct process_table *table)
{
    sym_map_free_with(&table->by_pid, destroy);
}
