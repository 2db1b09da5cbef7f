/* How each event changes the table of processes.
 *
 * Events are in order, but for those that came after their flush. Such an event is ignored if it is
 * older than the fork or exec that began the present address space, as it speaks of an earlier one.
 */
#include "tracker/tracker.h"

#include "host/context.h"
#include "process/procfs.h"

#include <libsym/kit/clock.h>

uint64_t tracker_time(sym_tracker *tracker, uint64_t time_ns)
{
    struct foreign_clock *clock = &tracker->clock;
    if (!time_ns)
        return processes_are_live(&tracker->processes) ? sym_now_ns() : 0;
    if (!clock->in_use)
        return time_ns;
    clock->latest_ns = SYM_MAX(clock->latest_ns, time_ns + (uint64_t)clock->offset_ns);
    return clock->latest_ns;
}

static int request_plan(sym_tracker *tracker, int32_t pid)
{
    return !tracker->options.on_plan || plan_requests_add(&tracker->plans, pid) ? 0 : SYM_ENOMEM;
}

/* For a process whose start was not seen. */
static struct tracked_process *adopt(sym_tracker *tracker, const struct sym_event *event)
{
    struct process_table *table = &tracker->processes;
    bool is_described = !event->time_ns && processes_are_followed(table) &&
                        (event->type == SYM_EVENT_MAP || event->type == SYM_EVENT_NAME);
    const char *name = event->tid == event->pid ? event->name : NULL;
    struct tracked_process *process = processes_are_live(table) && !is_described
                                          ? processes_read(table, event->pid, name)
                                          : processes_start(table, event->pid, name);
    return process && !request_plan(tracker, event->pid) ? process : NULL;
}

struct tracked_process *tracker_process_of(sym_tracker *tracker, const struct sym_event *event)
{
    struct tracked_process *process = processes_find(&tracker->processes, event->pid);
    if (!process)
        return adopt(tracker, event);
    process->recent = true;
    return process;
}

int tracker_attach(sym_tracker *tracker, int32_t pid)
{
    struct process_table *table = &tracker->processes;
    struct tracked_process *process = processes_find(table, pid);
    if (!procfs_live_thread(pid)) {
        if (process && process->stale)
            processes_end(table, process);
        return SYM_ESRCH;
    }
    /* A handle serves one address space, so a refresh fails if an exec went unreported. */
    bool is_current =
        process && !process->exited && !process->stale && !processes_refresh(table, process);
    return is_current || processes_read(table, pid, NULL) ? request_plan(tracker, pid) : SYM_ENOMEM;
}

int tracker_report_stale(sym_tracker *tracker, int32_t pid)
{
    if (!tracker->options.on_stale)
        return tracker_attach(tracker, pid) == SYM_ENOMEM ? SYM_ENOMEM : 0;
    tracker->options.on_stale(tracker->options.user, pid);
    return 0;
}

/* A recorded process can't be read again, so it stays stale until its next exec. */
static int make_stale(sym_tracker *tracker, struct tracked_process *process)
{
    process->stale = true;
    return processes_are_live(&tracker->processes) ? tracker_report_stale(tracker, process->pid)
                                                   : 0;
}

/* A recording can't say whether any but samples were dropped, and mostly none were. */
static int on_overflow(sym_tracker *tracker)
{
    const struct sym_map *processes = &tracker->processes.by_pid;
    if (!processes_are_live(&tracker->processes))
        return 0;
    for (size_t i = 0; i < processes->capacity; i++) {
        struct tracked_process *process = sym_map_pointer_at(processes, i);
        if (process && process->pid > 0 && !process->exited)
            process->stale = process->stale_unreported = true;
    }
    int error = 0;
    for (bool again = true; again;) { /* since a report may change the table */
        again = false;
        for (size_t i = 0; i < processes->capacity; i++) {
            struct tracked_process *process = sym_map_pointer_at(processes, i);
            if (!process || !process->stale_unreported)
                continue;
            process->stale_unreported = false;
            again = true;
            error = tracker_report_stale(tracker, process->pid) ?: error;
        }
    }
    return error;
}

static const char *name_at_birth(struct tracked_process *parent, const struct sym_event *event)
{
    if (event->name || !parent || !event->parent_tid || event->parent_tid == event->tid)
        return event->name;
    const struct thread *thread = threads_get(&parent->threads, event->parent_tid);
    return thread ? thread->kernel_name : NULL;
}

static int on_new_thread(sym_tracker *tracker, const struct sym_event *event)
{
    struct tracked_process *process = tracker_process_of(tracker, event);
    if (!process || !threads_start(&process->threads, event->tid, name_at_birth(process, event)))
        return SYM_ENOMEM;
    bool had_exited = process->exited;
    process->exited = false;
    return had_exited && process->stale ? make_stale(tracker, process) : 0;
}

static int on_fork(sym_tracker *tracker, const struct sym_event *event, uint64_t time_ns)
{
    struct process_table *table = &tracker->processes;
    struct tracked_process *parent = processes_find(table, event->parent_pid), *child;
    /* Mappings that are newer than the fork may be those of the parent's next program. */
    bool is_doubtful = parent && (parent->stale || time_ns < parent->read_ns ||
                                  (event->time_ns && event->time_ns < parent->born_ns));
    if (parent && !is_doubtful)
        child = processes_fork(table, parent, event->pid, name_at_birth(parent, event));
    else if (parent || !processes_are_live(table))
        child = processes_start(table, event->pid, event->name);
    else
        child = processes_read(table, event->pid, event->name);
    if (!child)
        return SYM_ENOMEM;
    child->born_ns = event->time_ns;
    if (is_doubtful && processes_are_live(table))
        return make_stale(tracker, child);
    return request_plan(tracker, event->pid);
}

static int on_exec(sym_tracker *tracker, const struct sym_event *event)
{
    struct process_table *table = &tracker->processes;
    const struct tracked_process *earlier = processes_find(table, event->pid);
    /* An exec that comes late has lost some of its mappings to the earlier program. */
    bool lacks_mappings = earlier && event->time_ns && earlier->mapped_ns > event->time_ns;
    struct tracked_process *process = processes_start(table, event->pid, event->name);
    if (!process)
        return SYM_ENOMEM;
    process->born_ns = event->time_ns;
    process->born_by_exec = true;
    if (processes_are_live(table))
        labels_read_cgroup(&process->labels, event->pid, event->pid, event->cgroups);
    if (lacks_mappings && processes_are_followed(table))
        return make_stale(tracker, process);
    return processes_are_followed(table) ? 0 : request_plan(tracker, event->pid);
}

static void on_thread_exit(sym_tracker *tracker, const struct sym_event *event)
{
    struct tracked_process *process = processes_find(&tracker->processes, event->pid);
    if (!process)
        return;
    threads_exit(&process->threads, event->tid);
    if (!process->threads.alive)
        processes_end(&tracker->processes, process);
}

static int on_name(sym_tracker *tracker, const struct sym_event *event, uint64_t time_ns)
{
    struct tracked_process *process = tracker_process_of(tracker, event);
    struct thread *thread = process ? threads_get(&process->threads, event->tid) : NULL;
    if (!thread)
        return SYM_ENOMEM;
    if (event->tid == event->pid)
        replace_name(&process->name, event->name);
    /* In a recording, its name is all that announces a thread that was there from the start. */
    if (!thread->alive && (!event->time_ns || !processes_are_live(&tracker->processes)))
        return threads_start(&process->threads, event->tid, event->name) ? 0 : SYM_ENOMEM;
    thread_rename(thread, event->name, time_ns);
    return 0;
}

static int on_mapping(sym_tracker *tracker, const struct sym_event *event)
{
    struct tracked_process *process = tracker_process_of(tracker, event);
    if (!process)
        return SYM_ENOMEM;
    process->handle->space.held_file = event->file;
    int error = sym_process_map(process->handle, event->mapping);
    process->handle->space.held_file = NULL;
    if (error == SYM_ENOMEM)
        return SYM_ENOMEM;
    processes_note_change(&tracker->processes, process);
    process->mapped_ns = SYM_MAX(process->mapped_ns, event->time_ns);
    const char *path = event->mapping->path;
    return path && *path == '/' ? request_plan(tracker, event->pid) : 0;
}

/* A fork or an exec at the very time of the last is a second copy of it. */
static bool is_outdated(const sym_tracker *tracker, const struct sym_event *event)
{
    const struct tracked_process *process = processes_find(&tracker->processes, event->pid);
    if (!process || !event->time_ns)
        return false;
    bool begins_space = event->type == SYM_EVENT_EXEC ||
                        (event->type == SYM_EVENT_FORK && event->pid != event->parent_pid);
    bool is_copy = begins_space && event->time_ns == process->born_ns &&
                   (event->type == SYM_EVENT_FORK || process->born_by_exec);
    return is_copy || event->time_ns < process->born_ns;
}

static int change_process(sym_tracker *tracker, const struct sym_event *event, uint64_t time_ns)
{
    switch (event->type) {
    case SYM_EVENT_FORK:
        return event->pid == event->parent_pid ? on_new_thread(tracker, event)
                                               : on_fork(tracker, event, time_ns);
    case SYM_EVENT_EXEC:
        return on_exec(tracker, event);
    case SYM_EVENT_EXIT:
        on_thread_exit(tracker, event);
        return 0;
    case SYM_EVENT_NAME:
        return on_name(tracker, event, time_ns);
    default:
        return on_mapping(tracker, event);
    }
}

static int dispatch(sym_tracker *tracker, const struct sym_event *event, uint64_t time_ns)
{
    switch (event->type) {
    case SYM_EVENT_NONE:
        return 0;
    case SYM_EVENT_SAMPLE:
        return tracker_handle_sample(tracker, event, time_ns);
    case SYM_EVENT_TASKS:
        return tracker_handle_tasks(tracker, event, time_ns);
    case SYM_EVENT_THROTTLED:
        tracker->stats.throttled += event->count;
        tracker->stats.lost += event->count;
        return 0;
    case SYM_EVENT_LOST:
        tracker->stats.lost += event->count ?: 1;
        return 0;
    case SYM_EVENT_OVERFLOW:
        tracker->stats.lost += event->count;
        return on_overflow(tracker);
    default:
        break;
    }
    int error = is_outdated(tracker, event) ? 0 : change_process(tracker, event, time_ns);
    struct tracked_process *process =
        error ? processes_find(&tracker->processes, event->pid) : NULL;
    if (process)
        make_stale(tracker, process);
    return error;
}

int tracker_handle(sym_tracker *tracker, const struct sym_event *event)
{
    uint64_t time_ns = tracker_time(tracker, event->time_ns);
    guard_hurry(tracker->guard);
    int error = dispatch(tracker, event, time_ns);
    tracker_pass_time(tracker, time_ns);
    return error;
}
