#include "profile/tracker.h"

#include "cli/clock.h"
#include "profile/budget.h"
#include "profile/profile.h"
#include "profile/threads.h"
#include "samplers/procfs.h"

#include <errno.h>
#include <libsym/kit/vector.h>
#include <signal.h>

#define SWEEP_INTERVAL_NS (2 * SECOND_NS)
#define DEFAULT_BUDGET (UINT64_C(256) << 20)
#define LINGERING 32

struct process {
    int32_t pid;
    sym_process *handle;
    char *name;
    struct thread_set threads;
    bool exited, explained;
    bool recent; /* had an event since the last sweep */
};

struct tracker {
    sym_context *context;
    struct profile *profile;
    struct tracker_options options;
    sym_stack *stack;
    struct sym_map processes; /* by PID */
    /* A process is still sampled after its exit is reported, so the last few stay a while. */
    int32_t lingering[LINGERING];
    size_t exits;
    uint64_t sweep_at_ns;
    struct budget budget;
};

static bool is_live(const struct tracker *tracker)
{
    return !(tracker->options.process_flags & SYM_PROCESS_OFFLINE);
}

static struct process *find(const struct tracker *tracker, int32_t pid)
{
    return sym_map_get_pointer(&tracker->processes, (uint32_t)pid);
}

static void destroy_process(void *pointer)
{
    struct process *process = pointer;
    sym_process_destroy(process->handle);
    threads_free(&process->threads);
    free(process->name);
    free(process);
}

static void forget(struct tracker *tracker, struct process *process)
{
    sym_map_remove(&tracker->processes, (uint32_t)process->pid);
    destroy_process(process);
}

/* Takes the handle over, in place of any earlier one of that PID. `name` may be the earlier one's.
 */
static struct process *install(struct tracker *tracker, int32_t pid, sym_process *handle,
                               const char *name)
{
    if (!handle)
        return NULL;
    struct process *earlier = find(tracker, pid), *process = calloc(1, sizeof *process);
    if (!process || !sym_map_put_pointer(&tracker->processes, (uint32_t)pid, process)) {
        sym_process_destroy(handle);
        free(process);
        return NULL;
    }
    *process = (struct process){.pid = pid, .handle = handle, .recent = true};
    replace_name(&process->name, name);
    if (earlier)
        destroy_process(earlier);
    return process;
}

static sym_process *create_handle(const struct tracker *tracker, int32_t pid)
{
    struct sym_process_options options = {
        .size = sizeof options,
        .pid = pid,
        .flags = tracker->options.process_flags,
        .arch = tracker->options.arch,
        .root = tracker->options.sysroot,
        .perf_map = tracker->options.perf_map,
    };
    sym_process *handle;
    if (!sym_process_create(tracker->context, &options, &handle))
        return handle;
    /* It has gone, or may not be read. Its samples still count, and have their kernel frames. */
    options.flags = SYM_PROCESS_OFFLINE;
    return sym_process_create(tracker->context, &options, &handle) ? NULL : handle;
}

static void read_process_name(struct process *process)
{
    struct thread_stat stat;
    if (procfs_thread_stat(process->pid, process->pid, &stat))
        replace_name(&process->name, stat.name);
}

static void start_running_threads(struct process *process)
{
    id_list tids = {0};
    procfs_threads(process->pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        struct thread_stat stat;
        if (procfs_thread_stat(process->pid, tids.items[i], &stat) && stat.state != 'Z' &&
            stat.state != 'X')
            threads_start(&process->threads, tids.items[i], stat.name);
    }
    sym_vector_free(&tids);
}

/* For a process whose start was not seen. */
static struct process *adopt(struct tracker *tracker, int32_t pid, const char *name)
{
    struct process *process = install(tracker, pid, create_handle(tracker, pid), name);
    if (!process)
        return NULL;
    if (!is_live(tracker))
        return threads_start(&process->threads, pid, name) ? process : NULL;
    if (tracker->options.process_flags & SYM_PROCESS_EVENTS)
        sym_process_refresh(process->handle);
    if (!name)
        read_process_name(process);
    start_running_threads(process);
    return process;
}

static struct process *find_or_adopt(struct tracker *tracker, int32_t pid)
{
    struct process *process = find(tracker, pid);
    if (process)
        process->recent = true;
    return process ? process : adopt(tracker, pid, NULL);
}

static bool start_main_thread(struct process *process)
{
    return process && threads_start(&process->threads, process->pid, process->name);
}

static bool on_process(struct tracker *tracker, const struct event *event)
{
    struct process *process = find(tracker, event->pid);
    if (!process || process->exited)
        return adopt(tracker, event->pid, event->name);
    replace_name(&process->name, event->name);
    if (is_live(tracker))
        sym_process_refresh(process->handle);
    return true;
}

static const char *name_at_birth(const struct tracker *tracker, const struct event *event)
{
    if (event->name || !event->parent_tid || event->parent_tid == event->tid)
        return event->name;
    struct process *parent = find(tracker, event->parent_pid);
    const struct thread *thread = parent ? threads_get(&parent->threads, event->parent_tid) : NULL;
    return thread ? thread->kernel_name : NULL;
}

static bool on_fork(struct tracker *tracker, const struct event *event)
{
    const char *name = name_at_birth(tracker, event);
    if (event->pid == event->parent_pid) {
        struct process *process = find_or_adopt(tracker, event->pid);
        if (process)
            process->exited = false;
        return process && threads_start(&process->threads, event->tid, name);
    }
    const struct process *parent = find(tracker, event->parent_pid);
    sym_process *handle;
    if (!parent || sym_process_fork(parent->handle, event->pid, &handle))
        return adopt(tracker, event->pid, name);
    return start_main_thread(install(tracker, event->pid, handle, name ? name : parent->name));
}

static bool on_exec(struct tracker *tracker, const struct event *event)
{
    struct process *process =
        install(tracker, event->pid, create_handle(tracker, event->pid), event->name);
    if (process && !process->name && is_live(tracker))
        read_process_name(process);
    return start_main_thread(process);
}

static void on_thread_exit(struct tracker *tracker, const struct event *event)
{
    struct process *process = find(tracker, event->pid);
    if (!process)
        return;
    threads_exit(&process->threads, event->tid ? event->tid : event->pid);
    if (process->threads.alive || process->exited)
        return;
    int32_t *slot = &tracker->lingering[tracker->exits++ % LINGERING];
    struct process *oldest = find(tracker, *slot);
    if (oldest && oldest->exited)
        forget(tracker, oldest);
    *slot = process->pid;
    process->exited = process->recent = true;
}

/* Finds the event's thread, and takes note of the name if the event has one. */
static struct thread *name_thread(struct process *process, int32_t tid, const char *name)
{
    struct thread *thread = process ? threads_get(&process->threads, tid) : NULL;
    if (thread && name) {
        replace_name(&thread->kernel_name, name);
        if (tid == process->pid)
            replace_name(&process->name, name);
    }
    return thread;
}

static bool on_name(struct tracker *tracker, const struct event *event, uint64_t now_ns)
{
    struct process *process = find_or_adopt(tracker, event->pid);
    struct thread *thread = name_thread(process, event->tid, event->name);
    if (thread)
        thread_rename(thread, event->name, now_ns);
    /* In a recording, its name is all that announces a thread that was there from the start. */
    if (thread && !thread->alive && !is_live(tracker))
        return threads_start(&process->threads, event->tid, event->name);
    return thread;
}

/* The handle to ask for the thread's names, or NULL. Reads the kernel's name if no event gave it.
 */
static sym_process *prepare_names(const struct tracker *tracker, const struct process *process,
                                  struct thread *thread, int32_t tid)
{
    struct thread_stat stat;
    if (!is_live(tracker) || process->exited)
        return NULL;
    if (!thread->kernel_name && procfs_thread_stat(process->pid, tid, &stat))
        replace_name(&thread->kernel_name, stat.name);
    return process->handle;
}

static void set_names(struct origin *origin, const struct process *process, const char *name)
{
    origin->labels[LABEL_THREAD] = name ? name : process->name;
    origin->labels[LABEL_PROCESS] = process->name;
}

static int note_remedy(void *profile, const struct sym_runtime *runtime)
{
    if (runtime->state == SYM_RUNTIME_UNSUPPORTED)
        profile_add_remedy(profile, runtime);
    return 0;
}

/* Only the process knows what keeps its runtime from being read, and it may be gone by the end. */
static void explain_gaps(const struct tracker *tracker, struct process *process,
                         const struct sym_location *locations, size_t count)
{
    for (size_t i = 0; i < count && !process->explained; i++) {
        process->explained = (locations[i].flags & SYM_LOCATION_GAP) &&
                             locations[i].value == SYM_REASON_UNSUPPORTED_RUNTIME;
        if (process->explained)
            sym_process_runtimes(process->handle, note_remedy, tracker->profile);
    }
}

static int on_sample(struct tracker *tracker, const struct event *event, uint64_t now_ns)
{
    int32_t tid = event->tid ? event->tid : event->sample->tid;
    struct process *process = find_or_adopt(tracker, event->pid);
    struct thread *thread = name_thread(process, tid, event->name);
    if (!thread || sym_unwind(process->handle, event->sample, tracker->stack)) {
        profile_add_lost(tracker->profile, event->count ? event->count : 1);
        return 0;
    }
    bool holds_lock = sym_stack_thread_flags(tracker->stack) & SYM_THREAD_HOLDS_LOCK;
    if (tracker->options.only_lock_holders && !holds_lock)
        return 0;
    struct sample sample = {
        .origin = {.pid = event->pid, .tid = tid, .flags = holds_lock ? ORIGIN_HOLDS_LOCK : 0},
        .time_ns = event->time_ns ? event->time_ns : event->sample->time_ns,
        .count = event->count,
        .weight_ns = event->weight_ns,
        .weight = event->weight,
    };
    sym_process *asked = prepare_names(tracker, process, thread, tid);
    set_names(&sample.origin, process,
              threads_name_sample(&process->threads, thread, asked, tracker->stack, now_ns));
    sample.origin.labels[LABEL_EVENT] = event->event_name;
    sample.origin.labels[LABEL_STATE] = event->state;
    sample.origin.labels[LABEL_UNIT] = event->unit;
    size_t count;
    const struct sym_location *locations = sym_stack_locations(tracker->stack, &count);
    explain_gaps(tracker, process, locations, count);
    if (tracker->options.add)
        return tracker->options.add(tracker->options.user, &sample, locations, count);
    return profile_add(tracker->profile, &sample, locations, count);
}

/* The report of an exit can be lost, so a quiet process is checked. */
static bool has_gone(const struct tracker *tracker, const struct process *process)
{
    if (process->recent)
        return false;
    return process->exited ||
           (is_live(tracker) && process->pid > 0 && kill(process->pid, 0) && errno == ESRCH);
}

static void sweep_processes(struct tracker *tracker)
{
    struct sym_map *processes = &tracker->processes;
    struct process *process;
    for (size_t i = 0; i < processes->capacity; i++)
        while ((process = sym_map_pointer_at(processes, i)) && has_gone(tracker, process))
            forget(tracker, process); /* which may move another into the slot */
    for (size_t i = 0; i < processes->capacity; i++) {
        process = sym_map_pointer_at(processes, i);
        if (process) {
            process->recent = false;
            if (is_live(tracker) || process->threads.threads.count > 4096)
                threads_sweep(&process->threads);
        }
    }
}

static void keep_to_budget(struct tracker *tracker, uint64_t now_ns)
{
    struct sym_stats stats = {.size = sizeof stats};
    if (sym_context_stats(tracker->context, &stats))
        return;
    enum budget_advice advice = budget_advise(&tracker->budget, &stats, now_ns);
    bool followed =
        advice == BUDGET_TRIM
            ? profile_trim(tracker->profile, tracker->budget.bytes / 4 * 3)
            : advice == BUDGET_TRIM_FUNCTIONS && profile_trim_functions(tracker->profile);
    if (followed && !sym_context_stats(tracker->context, &stats))
        budget_followed(&tracker->budget, advice, &stats, now_ns);
}

static int dispatch(struct tracker *tracker, const struct event *event, uint64_t now_ns)
{
    struct process *process;
    bool done = true;
    switch (event->type) {
    case EVENT_PROCESS:
        done = on_process(tracker, event);
        break;
    case EVENT_FORK:
        done = on_fork(tracker, event);
        break;
    case EVENT_EXEC:
        done = on_exec(tracker, event);
        break;
    case EVENT_EXIT:
        on_thread_exit(tracker, event);
        break;
    case EVENT_NAME:
        done = on_name(tracker, event, now_ns);
        break;
    case EVENT_MAP:
        process = find_or_adopt(tracker, event->pid);
        done = process && sym_process_map(process->handle, event->mapping) != SYM_ENOMEM;
        break;
    case EVENT_SAMPLE:
        return on_sample(tracker, event, now_ns);
    case EVENT_LOST:
        profile_add_lost(tracker->profile, event->count ? event->count : 1);
        break;
    case EVENT_THROTTLED:
        profile_add_losses(tracker->profile, (struct losses){event->count, event->count});
        break;
    }
    return done ? 0 : SYM_ENOMEM;
}

int tracker_push(struct tracker *tracker, const struct event *event)
{
    uint64_t now_ns = event->time_ns;
    if (!now_ns && is_live(tracker))
        now_ns = clock_ns(CLOCK_MONOTONIC);
    int error = dispatch(tracker, event, now_ns);
    if (now_ns >= tracker->sweep_at_ns) {
        tracker->sweep_at_ns = now_ns + SWEEP_INTERVAL_NS;
        sweep_processes(tracker);
        keep_to_budget(tracker, now_ns);
    }
    return error;
}

sym_process *tracker_process(struct tracker *tracker, int32_t pid)
{
    const struct process *process = find(tracker, pid);
    return process ? process->handle : NULL;
}

bool tracker_process_lives(struct tracker *tracker, int32_t pid)
{
    const struct process *process = find(tracker, pid);
    return process && !process->exited;
}

bool tracker_keeps_only_lock_holders(const struct tracker *tracker)
{
    return tracker->options.only_lock_holders;
}

bool tracker_name(struct tracker *tracker, struct origin *origin, uint64_t now_ns)
{
    struct process *process = find(tracker, origin->pid);
    struct thread *thread = name_thread(process, origin->tid, NULL);
    if (!thread)
        return false;
    sym_process *asked = prepare_names(tracker, process, thread, origin->tid);
    set_names(origin, process, threads_name_now(&process->threads, thread, asked, now_ns));
    return true;
}

const char *tracker_kernel_name(struct tracker *tracker, const struct origin *origin)
{
    const struct thread *thread = name_thread(find(tracker, origin->pid), origin->tid, NULL);
    return thread ? thread->kernel_name : NULL;
}

struct tracker *tracker_create(sym_context *context, struct profile *profile,
                               const struct tracker_options *options)
{
    struct tracker *tracker = calloc(1, sizeof *tracker);
    if (!tracker || sym_stack_create(&tracker->stack)) {
        free(tracker);
        return NULL;
    }
    tracker->context = context;
    tracker->profile = profile;
    tracker->options = *options;
    tracker->budget.bytes = options->memory_budget ? options->memory_budget : DEFAULT_BUDGET;
    tracker->budget.limits_functions = options->memory_budget != 0;
    return tracker;
}

void tracker_destroy(struct tracker *tracker)
{
    if (!tracker)
        return;
    sym_map_free_with(&tracker->processes, destroy_process);
    sym_stack_destroy(tracker->stack);
    free(tracker);
}
