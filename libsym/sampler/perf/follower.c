#include "sampler/perf/follower.h"

#include "sampler/priority.h"
#include "sampler/targets/access.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#define SMALLEST_RING (64U << 10)
#define LARGEST_RING (512U << 10)
#define LARGEST_USER_RING (128U << 10) /* leaves most of a user's locked memory for samples */
#define LARGEST_RECORD (PATH_MAX + 256)
#define MAX_LATE_ATTACHMENTS 256 /* each holds descriptors until the end */
#define MOST_THREAD_EVENTS 256
#define STALE_MEMORY_NS (2 * SYM_SECOND_NS)

/* The values of `processes`. One that has gone stays for a review more, as its last samples and the
 * record of its exit may still be on their way. */
enum { FOLLOWED = 1, MISSED_ONCE };

static const struct perf_event_attr attributes = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_DUMMY,
    .exclude_kernel = 1,
    .mmap = 1,
    .mmap2 = 1,
    .comm = 1,
    .comm_exec = 1,
    .task = 1,
};

static size_t count_threads(int32_t pid, const id_list *descendants)
{
    id_list tids = {0};
    procfs_threads(pid, &tids);
    for (size_t i = 0; i < descendants->count; i++)
        procfs_threads(descendants->items[i], &tids);
    size_t count = tids.count;
    sym_vector_free(&tids);
    return count;
}

static int open_machine_events(struct follower *follower)
{
    int error = cpu_events_open(&follower->machine, attributes, -1);
    error = error ?: cpu_events_set_output(&follower->machine, &follower->rings);
    follower->is_machine_wide = !error;
    return error;
}

/* A tree needs an event for each of its threads on each CPU. Where those would be many, the eBPF
 * method hears of every process instead, which it has the privilege for, and picks out its own. */
static int open_events(struct follower *follower)
{
    int32_t pid = follower->sampler->options.pid;
    if (follower->sampler->selection)
        return open_machine_events(follower);
    /* Listed first, since a child that is forked after the attachment inherits it. */
    procfs_descendants(pid, &follower->descendants);
    if (follower->may_follow_machine && !follower->before_exec &&
        count_threads(pid, &follower->descendants) * follower->rings.cpus.count >
            MOST_THREAD_EVENTS) {
        follower->may_lack_forks = true;
        return open_machine_events(follower);
    }
    int error = rings_attach(&follower->rings, attributes, pid, follower->before_exec);
    return error ? error : rings_attach_each(&follower->rings, attributes, &follower->descendants);
}

bool follower_open(struct follower *follower, struct sampler *sampler, struct sym_text *problem)
{
    if (!sampler->selection && !access_may_read(sampler->options.pid, problem))
        return false;
    follower->sampler = sampler;
    follower->attributes = perf_complete(attributes);
    follower->before_exec = sampler_has(sampler, SYM_SAMPLER_FROM_EXEC) && !sampler->selection;
    follower->scan.selection = sampler->selection;
    bool scarce = geteuid() && !sampler->selection;
    int error = rings_open(&follower->rings, SMALLEST_RING,
                           perf_ring_size(SMALLEST_RING, scarce ? LARGEST_USER_RING : LARGEST_RING,
                                          sampler_budget(sampler) / 4));
    sampler->buffer_bytes += follower->rings.cpus.count * follower->rings.ring_size;
    if (!error)
        error = open_events(follower);
    if (error)
        perf_describe_error(error, problem);
    return !error;
}

void follower_close(struct follower *follower)
{
    exec_watch_stop(follower->watch);
    cpu_events_close(&follower->machine);
    rings_close(&follower->rings);
    process_scan_free(&follower->scan);
    sym_vector_free(&follower->descendants);
    sym_vector_free(&follower->stale);
    sym_map_free(&follower->processes);
    sym_map_free(&follower->stale_until);
    sym_map_free(&follower->entered_at);
}

/* ---- The rings ------------------------------------------------------------------------------- */

static void note_missing_records(struct follower *follower, uint64_t since_ns)
{
    if (!follower->missing_since_ns || since_ns < follower->missing_since_ns)
        follower->missing_since_ns = since_ns;
}

static void note_overflow(struct follower *follower, uint64_t since_ns)
{
    note_missing_records(follower, since_ns);
    if (follower->warned)
        return;
    follower->warned = true;
    sampler_log(follower->sampler, SYM_LOG_WARNING,
                "the kernel dropped records of mappings and processes, as the profiler fell "
                "behind; that time's samples are lost");
    if (sampler_has(follower->sampler, SYM_SAMPLER_MAY_HURRY))
        priority_take_more_time();
}

/* Copies the records into the tracker's queue, which can't be done during a flush. This sees every
 * overflow, so the kernel's own report of it, which comes later, is no news. */
static void empty_rings(struct follower *follower)
{
    struct sampler *sampler = follower->sampler;
    uint64_t full_ns = rings_full_since(&follower->rings, LARGEST_RECORD);
    sampler_note(sampler, rings_feed(&follower->rings, &follower->attributes, sampler->tracker, 0));
    if (rings_release_and_check(&follower->rings, LARGEST_RECORD))
        note_overflow(follower, full_ns ?: SYM_MAX(follower->advanced_ns, 1));
}

/* ---- Attaching and dropping ------------------------------------------------------------------ */

static uint32_t state_of(const struct follower *follower, int32_t pid)
{
    return sym_tracker_find(follower->sampler->tracker, pid, NULL);
}

static bool follows(const struct follower *follower, int32_t pid)
{
    return !follower->is_machine_wide || sym_map_get(&follower->processes, pid);
}

static bool note_state(struct follower *follower, int32_t pid)
{
    bool runs = sampler_process_runs(follower->sampler, pid);
    if (runs)
        sym_map_put(&follower->processes, pid, FOLLOWED);
    else
        sym_map_remove(&follower->processes, pid);
    return runs;
}

static void observe(struct follower *follower, const struct sym_event *event)
{
    note_state(follower, event->pid);
    if (follower->on_event)
        follower->on_event(follower->sampler, event);
}

static void read_from_proc(struct follower *follower, int32_t pid)
{
    sampler_attach(follower->sampler, pid);
    if (note_state(follower, pid) && follower->on_attach)
        follower->on_attach(follower->sampler, pid);
}

/* Reading hundreds takes long enough for the rings to overflow, and then all must be read again. */
static void read_one_of_many(struct follower *follower, int32_t pid)
{
    read_from_proc(follower, pid);
    empty_rings(follower);
}

static bool is_in_known_cgroup(const struct follower *follower)
{
    const struct selection *selection = follower->sampler->selection;
    return selection && selection->kind == SELECT_CGROUP && selection_is_known_to_kernel(selection);
}

static void note_entry(struct follower *follower, int32_t pid)
{
    uint64_t now = sym_now_ns();
    if (is_in_known_cgroup(follower) && sym_map_put(&follower->entered_at, pid, now))
        follower->expiry_ns = now + STALE_MEMORY_NS;
}

static void drop(struct follower *follower, int32_t pid, uint64_t time_ns)
{
    sym_tracker_detach(follower->sampler->tracker, pid);
    observe(follower, &(struct sym_event){.type = SYM_EVENT_EXIT, pid, pid, .time_ns = time_ns});
}

static bool may_attach_late(const struct follower *follower)
{
    return !follower->is_machine_wide && follower->late_attachments < MAX_LATE_ATTACHMENTS;
}

static bool attach_late(struct follower *follower, int32_t pid)
{
    bool attached = !rings_attach(&follower->rings, attributes, pid, false);
    follower->late_attachments += attached;
    return attached;
}

static void read_again(struct follower *follower, int32_t pid, uint64_t time_ns)
{
    drop(follower, pid, time_ns);
    read_from_proc(follower, pid);
}

/* Events are attached one CPU at a time, and a child that is forked meanwhile inherits only some.
 * The child gets its own events. Its records so far are stale, since they may lack an exec. */
static void reattach_process(struct follower *follower, int32_t pid, uint64_t time_ns)
{
    drop(follower, pid, time_ns);
    bool attached = attach_late(follower, pid);
    uint64_t now = sym_now_ns();
    sym_map_put(&follower->stale_until, pid, now);
    follower->expiry_ns = now + STALE_MEMORY_NS;
    if (attached)
        read_from_proc(follower, pid);
}

static bool is_before_reattachment(const struct follower *follower, int32_t pid, uint64_t time_ns)
{
    return time_ns < sym_map_get(&follower->stale_until, pid);
}

/* A record of an unknown process shows that its fork went unreported. So does a record of a process
 * that has exited, whose PID is in use again. Only samples still come after an exit. */
static bool record_is_stale(struct follower *follower, int32_t pid, uint64_t time_ns,
                            bool is_sample)
{
    if (follower->before_exec || pid <= 0)
        return false;
    uint32_t state = state_of(follower, pid);
    if (may_attach_late(follower) && !is_before_reattachment(follower, pid, time_ns) &&
        (state == SYM_TRACKED_UNKNOWN || (state == SYM_TRACKED_EXITED && !is_sample)))
        reattach_process(follower, pid, time_ns);
    return is_before_reattachment(follower, pid, time_ns);
}

void follower_note_stale(struct follower *follower, int32_t pid)
{
    if (state_of(follower, pid) == SYM_TRACKED_STALE && !sym_vector_push(&follower->stale, pid))
        sampler_note(follower->sampler, SYM_ENOMEM);
}

static void recover_stale(struct follower *follower, uint64_t time_ns, bool is_between_flushes)
{
    for (size_t i = 0; i < follower->stale.count; i++) {
        if (state_of(follower, follower->stale.items[i]) == SYM_TRACKED_STALE)
            read_again(follower, follower->stale.items[i], time_ns);
        if (is_between_flushes)
            empty_rings(follower);
    }
    follower->stale.count = 0;
}

/* Finds the children whose forks went unheard: those of each process that is followed. */
static void adopt_descendants(struct follower *follower)
{
    id_list pids = {0};
    follower->may_lack_forks = false;
    for (size_t i = 0; i < follower->processes.capacity; i++)
        if (follower->processes.slots[i].value)
            procfs_children((int32_t)follower->processes.slots[i].key, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        int32_t pid = pids.items[i];
        if (follows(follower, pid) || pid == getpid())
            continue;
        read_one_of_many(follower, pid);
        if (follows(follower, pid))
            procfs_children(pid, &pids);
    }
    sym_vector_free(&pids);
}

void follower_review(struct follower *follower)
{
    if (follower->may_lack_forks)
        adopt_descendants(follower);
    struct scan_findings found = {0};
    if (follower->sampler->selection)
        process_scan_run(&follower->scan, &follower->processes, &found);
    for (size_t i = 0; i < found.entered.count; i++) {
        if (follows(follower, found.entered.items[i]))
            continue;
        read_one_of_many(follower, found.entered.items[i]);
        note_entry(follower, found.entered.items[i]);
    }
    for (size_t i = 0; i < found.left.count; i++) {
        int32_t pid = found.left.items[i];
        if (sym_map_get(&follower->processes, pid) == MISSED_ONCE || procfs_live_thread(pid))
            drop(follower, pid, sym_now_ns());
        else
            sym_map_put(&follower->processes, pid, MISSED_ONCE);
    }
    sym_vector_free(&found.entered);
    sym_vector_free(&found.left);
}

bool follower_start(struct follower *follower, struct sym_text *problem)
{
    const struct sampler *sampler = follower->sampler;
    if (!follower->before_exec && !sampler->selection)
        read_from_proc(follower, sampler->options.pid);
    for (size_t i = 0; i < follower->descendants.count; i++)
        read_one_of_many(follower, follower->descendants.items[i]);
    follower_review(follower);
    follower->wants_watch = sampler->selection;
    return rings_watch(&follower->rings, sampler, true) ||
           sampler_describe_shortage(errno, problem);
}

/* ---- Records --------------------------------------------------------------------------------- */

static void pass_on(struct follower *follower, const struct sym_event *event)
{
    /* The watch couldn't tell a tree's processes from the rest of the machine's. */
    bool is_birth = event->type == SYM_EVENT_FORK && event->pid != event->parent_pid;
    follower->wants_watch |= is_birth && !follower->is_machine_wide;
    if (is_birth || event->type == SYM_EVENT_EXEC)
        sym_map_remove(&follower->entered_at, event->pid);
    sampler_push(follower->sampler, *event);
    observe(follower, event);
}

static void watch_command_line(struct follower *follower, const struct sym_event *event)
{
    const struct selection *selection = follower->sampler->selection;
    if (event->pid > 0 && selection && selection->kind == SELECT_PATTERN)
        process_scan_watch(&follower->scan, event->pid, event->time_ns);
}

/* A process that has gone already can't show its cgroup, so it is in the one that it was in. */
static bool is_wanted_after_exec(const struct follower *follower, const struct sym_event *exec)
{
    const struct selection *selection = follower->sampler->selection;
    if (!selection)
        return follows(follower, exec->pid);
    return exec->cgroups || selection_wants(selection, exec->pid, exec->name) ||
           (selection->kind == SELECT_CGROUP && follows(follower, exec->pid) &&
            !procfs_live_thread(exec->pid));
}

static void take_name(struct follower *follower, const struct sym_event *event)
{
    bool is_exec = event->type == SYM_EVENT_EXEC;
    if (record_is_stale(follower, event->pid, event->time_ns, false))
        return;
    if (event->pid == event->tid)
        watch_command_line(follower, event);
    if (is_exec ? is_wanted_after_exec(follower, event) : follows(follower, event->pid)) {
        follower->before_exec &= !is_exec;
        pass_on(follower, event);
    } else if (follows(follower, event->pid)) {
        drop(follower, event->pid, event->time_ns);
    }
}

static void take_fork(struct follower *follower, const struct sym_event *event)
{
    bool is_process = event->pid != event->parent_pid;
    if (is_process)
        watch_command_line(follower, event);
    if (event->pid <= 0 || !follows(follower, event->parent_pid))
        return;
    bool parent_is_stale = record_is_stale(follower, event->parent_pid, event->time_ns, false);
    if (parent_is_stale && !is_process)
        return;
    pass_on(follower, event);
    /* A child that is older than the attachment of its parent may have only some events. Or its
     * records will be taken for those of an earlier process with its PID, and ignored. */
    if (is_process && (parent_is_stale || state_of(follower, event->pid) == SYM_TRACKED_STALE ||
                       is_before_reattachment(follower, event->pid, event->time_ns)))
        (may_attach_late(follower) ? reattach_process : read_again)(follower, event->pid,
                                                                    event->time_ns);
}

void follower_take_record(struct follower *follower, const struct sym_perf_record *record)
{
    struct sym_event completed = *record->event;
    const struct sym_event *event = &completed;
    struct held held;
    char link[48];
    if (exec_watch_take(follower->watch, event, &held)) {
        snprintf(link, sizeof link, "/proc/thread-self/fd/%d", held.file);
        completed.file = held.file >= 0 ? link : NULL;
        completed.cgroups = held.cgroups;
    }
    follower->records++;
    if (event->type == SYM_EVENT_EXEC || event->type == SYM_EVENT_NAME) {
        take_name(follower, event);
    } else if (event->type == SYM_EVENT_FORK) {
        take_fork(follower, event);
    } else if (event->type == SYM_EVENT_EXIT) {
        if (event->pid > 0 && follows(follower, event->pid) &&
            !is_before_reattachment(follower, event->pid, event->time_ns))
            pass_on(follower, event);
    } else if (event->type == SYM_EVENT_MAP) {
        if (follows(follower, event->pid) &&
            !record_is_stale(follower, event->pid, event->time_ns, false))
            pass_on(follower, event);
    }
    held_release(&held);
    recover_stale(follower, event->time_ns, false);
}

/* A thread's own events need nothing: they work on any CPU that is online. */
int follower_add_cpu(struct follower *follower, int cpu, uint64_t since_ns)
{
    if (follower->is_machine_wide)
        note_missing_records(follower, since_ns);
    return cpu_events_renew(&follower->machine, cpu);
}

static void flush(struct follower *follower, uint64_t until_ns)
{
    sampler_note(follower->sampler, sym_tracker_flush(follower->sampler->tracker, until_ns));
}

/* None of the records that were dropped is a sample, so none counts as a lost one. */
static void read_all_again(struct follower *follower, uint64_t time_ns)
{
    follower->may_lack_forks = follower->is_machine_wide && !follower->sampler->selection;
    sampler_push(follower->sampler, (struct sym_event){.type = SYM_EVENT_OVERFLOW});
    recover_stale(follower, time_ns, true);
}

void follower_begin_step(struct follower *follower)
{
    struct held none;
    if (follower->wants_watch && !follower->watch)
        follower->watch = exec_watch_start(&follower->rings, follower->sampler);
    exec_watch_acknowledge(follower->watch);
    exec_watch_take(follower->watch, &(struct sym_event){.time_ns = follower->advanced_ns}, &none);
}

void follower_advance(struct follower *follower, uint64_t until_ns)
{
    empty_rings(follower);
    uint64_t since_ns = follower->missing_since_ns;
    flush(follower, since_ns ? SYM_MIN(since_ns, until_ns) : until_ns);
    if (since_ns && until_ns > since_ns) {
        /* No sample from then until now can be trusted to meet its own mappings. */
        follower->missing_until_ns = sym_now_ns();
        empty_rings(follower);
        follower->missing_since_ns = 0;
        flush(follower, follower->missing_until_ns);
        read_all_again(follower, follower->missing_until_ns);
    }
    follower->advanced_ns = until_ns;
    if (until_ns > follower->expiry_ns) {
        sym_map_free(&follower->stale_until);
        sym_map_free(&follower->entered_at);
    }
}

/* ---- Samples --------------------------------------------------------------------------------- */

/* Says whether the sample of a process that isn't followed is a target's. If the kernel itself can
 * tell the targets, the process has just entered, or is on its way out. */
static bool adopt_unknown_process(struct follower *follower, int32_t pid)
{
    const struct selection *selection = follower->sampler->selection;
    if (selection && !selection_is_known_to_kernel(selection))
        return false;
    if (state_of(follower, pid) == SYM_TRACKED_UNKNOWN)
        read_from_proc(follower, pid);
    return true;
}

bool follower_missed_entry(struct follower *follower, int32_t pid, uint64_t time_ns)
{
    if (!is_in_known_cgroup(follower))
        return false;
    if (!follows(follower, pid) && state_of(follower, pid) == SYM_TRACKED_UNKNOWN) {
        read_from_proc(follower, pid);
        note_entry(follower, pid);
    }
    return time_ns < sym_map_get(&follower->entered_at, pid);
}

bool follower_admit(struct follower *follower, int32_t pid, uint64_t time_ns)
{
    if (follower->before_exec || (!follows(follower, pid) && !adopt_unknown_process(follower, pid)))
        return false;
    bool is_stale = record_is_stale(follower, pid, time_ns, true);
    /* At the exec of a set-user-ID program, the kernel reports an exit and takes our events. */
    if (!is_stale && may_attach_late(follower) && state_of(follower, pid) == SYM_TRACKED_EXITED &&
        attach_late(follower, pid))
        read_from_proc(follower, pid);
    bool is_admitted = !is_stale && time_ns >= follower->missing_until_ns &&
                       state_of(follower, pid) != SYM_TRACKED_UNKNOWN;
    follower->sampler->lost += !is_admitted;
    return is_admitted;
}
