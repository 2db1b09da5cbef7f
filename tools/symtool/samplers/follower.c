#include "samplers/follower.h"

#include "cli/messages.h"
#include "samplers/procfs.h"
#include "samplers/tracer.h"

#include <limits.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define SMALLEST_RING (64U << 10)
#define LARGEST_RING (512U << 10)
#define LARGEST_USER_RING (128U << 10) /* leaves most of a user's locked memory for samples */
#define LARGEST_RECORD (PATH_MAX + 256)
#define MAX_ADOPTIONS 256 /* each holds descriptors until the end */

/* The values of `processes`. One that has gone stays for a review more, as its last samples and the
 * record of its exit may still be on their way. */
enum { FOLLOWED = 1, MISSED_ONCE };

struct map_record {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t start, length, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct name_record {
    struct perf_event_header header;
    int32_t pid, tid;
    char name[];
};

struct task_record {
    struct perf_event_header header;
    int32_t pid, parent_pid, tid, parent_tid;
};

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

static int attach(struct follower *follower, const struct sampler_options *options)
{
    if (options->selection) {
        int error = cpu_events_open(&follower->machine, attributes, -1);
        return error ? error : cpu_events_set_output(&follower->machine, &follower->rings);
    }
    /* Listed first, since a child that is forked after the attachment inherits it. */
    procfs_descendants(options->pid, &follower->descendants);
    int error = rings_attach(&follower->rings, attributes, options->pid, options->before_exec);
    return error ? error : rings_attach_each(&follower->rings, attributes, &follower->descendants);
}

bool follower_open(struct follower *follower, const struct sampler_options *options,
                   struct sym_text *problem)
{
    if (!options->selection && !tracer_may_read(options->pid, problem))
        return false;
    follower->before_exec = options->before_exec;
    follower->selection = follower->scout.selection = options->selection;
    bool scarce = geteuid() && !options->selection;
    int error =
        rings_open(&follower->rings, SMALLEST_RING, scarce ? LARGEST_USER_RING : LARGEST_RING);
    if (!error)
        error = attach(follower, options);
    if (error)
        perf_describe_error(error, problem);
    return !error;
}

void follower_close(struct follower *follower)
{
    cpu_events_close(&follower->machine);
    rings_close(&follower->rings);
    scout_free(&follower->scout);
    sym_vector_free(&follower->descendants);
    sym_map_free(&follower->processes);
    sym_map_free(&follower->execs[0]);
    sym_map_free(&follower->execs[1]);
    sym_map_free(&follower->void_until);
}

static void push(struct follower *follower, const struct event *event)
{
    recording_push(follower->recording, event);
    if (tracker_process_lives(follower->recording->tracker, event->pid))
        sym_map_put(&follower->processes, event->pid, FOLLOWED);
    else
        sym_map_remove(&follower->processes, event->pid);
    if (follower->observe)
        follower->observe(follower->user, event);
}

/* /proc shows the process as it is now, and it may have exec'd since an earlier sample. */
static void read_anew(struct follower *follower, int32_t pid, uint64_t time_ns)
{
    push(follower, &(struct event){.type = EVENT_PROCESS, .pid = pid, .time_ns = time_ns});
    sym_map_put(&follower->execs[0], pid, clock_now());
}

/* The exec leaves the tracker just one thread to see exit. */
static void drop(struct follower *follower, int32_t pid, uint64_t time_ns)
{
    struct event event = {.type = EVENT_EXEC, .pid = pid, .tid = pid, .time_ns = time_ns};
    recording_push(follower->recording, &event);
    event.type = EVENT_EXIT;
    push(follower, &event);
}

static void start_anew(struct follower *follower, int32_t pid, uint64_t time_ns)
{
    drop(follower, pid, time_ns);
    if (procfs_live_thread(pid))
        read_anew(follower, pid, time_ns);
}

static bool may_adopt(const struct follower *follower)
{
    return !follower->selection && follower->adoptions < MAX_ADOPTIONS;
}

static bool attach_late(struct follower *follower, int32_t pid)
{
    bool attached = !rings_attach(&follower->rings, attributes, pid, false);
    follower->adoptions += attached;
    return attached;
}

/* Events are attached one CPU at a time, and a child that is forked meanwhile inherits only some.
 * It gets its own, and its records so far are void, since an exec may be missing from them. */
static void hear_in_full(struct follower *follower, int32_t pid, uint64_t time_ns)
{
    drop(follower, pid, time_ns);
    bool attached = attach_late(follower, pid);
    follower->last_void_ns = clock_now();
    sym_map_put(&follower->void_until, pid, follower->last_void_ns);
    sym_map_put(&follower->execs[0], pid, follower->last_void_ns);
    if (attached)
        read_anew(follower, pid, time_ns);
}

/* A record of an unknown process shows that its fork went unheard. So does a record of a process
 * that has exited, whose PID is in use again. Only samples still come after an exit. */
static bool is_void(struct follower *follower, int32_t pid, uint64_t time_ns, bool is_sample)
{
    struct tracker *tracker = follower->recording->tracker;
    if (follower->before_exec || pid <= 0)
        return false;
    if (may_adopt(follower) && time_ns >= sym_map_get(&follower->void_until, pid) &&
        !(is_sample ? tracker_process(tracker, pid) != NULL : tracker_process_lives(tracker, pid)))
        hear_in_full(follower, pid, time_ns);
    return time_ns < sym_map_get(&follower->void_until, pid);
}

static bool follows(const struct follower *follower, int32_t pid)
{
    return !follower->selection || sym_map_get(&follower->processes, pid);
}

void follower_review(struct follower *follower)
{
    struct scout_findings found = {0};
    if (follower->selection)
        scout_look(&follower->scout, &follower->processes, &found);
    for (size_t i = 0; i < found.entered.count; i++)
        if (!follows(follower, found.entered.items[i]))
            read_anew(follower, found.entered.items[i], clock_now());
    for (size_t i = 0; i < found.left.count; i++) {
        int32_t pid = found.left.items[i];
        if (sym_map_get(&follower->processes, pid) == MISSED_ONCE || procfs_live_thread(pid))
            drop(follower, pid, clock_now());
        else
            sym_map_put(&follower->processes, pid, MISSED_ONCE);
    }
    sym_vector_free(&found.entered);
    sym_vector_free(&found.left);
}

bool follower_start(struct follower *follower, struct recording *recording)
{
    follower->recording = recording;
    if (!follower->before_exec && !follower->selection)
        read_anew(follower, recording->pid, 0);
    for (size_t i = 0; i < follower->descendants.count; i++)
        read_anew(follower, follower->descendants.items[i], 0);
    follower_review(follower);
    return rings_watch(&follower->rings, recording) == 0;
}

/* 0 unless it was in the last second or two. */
static uint64_t exec_time(const struct follower *follower, int32_t pid)
{
    uint64_t time_ns = sym_map_get(&follower->execs[0], pid);
    return time_ns ? time_ns : sym_map_get(&follower->execs[1], pid);
}

static void handle_map(struct follower *follower, const struct map_record *record, uint64_t time_ns)
{
    if (!follows(follower, record->pid) || is_void(follower, record->pid, time_ns, false))
        return;
    struct sym_mapping mapping = {
        .size = sizeof mapping,
        .start = record->start,
        .end = record->start + record->length,
        .time_ns = time_ns,
        .flags = (record->protection & PROT_EXEC ? SYM_MAPPING_EXECUTABLE : 0) |
                 (record->protection & PROT_WRITE ? SYM_MAPPING_WRITABLE : 0),
    };
    if (!sym_starts_with(record->path, "//")) { /* as in "//anon" */
        mapping.path = record->path;
        mapping.offset = record->inode ? record->offset : 0;
        mapping.device = makedev(record->major, record->minor);
        mapping.inode = record->inode;
    }
    push(follower, &(struct event){.type = EVENT_MAP,
                                   .pid = record->pid,
                                   .tid = record->tid,
                                   .time_ns = time_ns,
                                   .mapping = &mapping});
}

static void watch_command_line(struct follower *follower, int32_t pid, uint64_t time_ns)
{
    if (pid > 0 && follower->selection && follower->selection->kind == SELECT_PATTERN)
        scout_watch(&follower->scout, pid, time_ns);
}

/* A process that has gone already can't show its cgroup, so it is in the one that it was in. */
static bool is_wanted_after_exec(const struct follower *follower, const struct name_record *record)
{
    const struct selection *selection = follower->selection;
    return !selection || selection_wants(selection, record->pid, record->name) ||
           (selection->kind == SELECT_CGROUP && follows(follower, record->pid) &&
            !procfs_live_thread(record->pid));
}

static void handle_name(struct follower *follower, const struct name_record *record,
                        uint64_t time_ns)
{
    bool exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
    if (is_void(follower, record->pid, time_ns, false))
        return;
    if (record->pid == record->tid)
        watch_command_line(follower, record->pid, time_ns);
    if (exec ? !is_wanted_after_exec(follower, record) : !follows(follower, record->pid)) {
        if (follows(follower, record->pid))
            drop(follower, record->pid, time_ns);
        return;
    }
    if (exec) {
        follower->before_exec = false;
        sym_map_put(&follower->execs[0], record->pid, time_ns);
    }
    push(follower, &(struct event){.type = exec ? EVENT_EXEC : EVENT_NAME,
                                   .pid = record->pid,
                                   .tid = record->tid,
                                   .time_ns = time_ns,
                                   .name = record->name});
}

static void handle_task(struct follower *follower, const struct task_record *record,
                        uint64_t time_ns)
{
    bool exit = record->header.type == PERF_RECORD_EXIT;
    bool new_process = !exit && record->pid != record->parent_pid;
    if (new_process)
        watch_command_line(follower, record->pid, time_ns);
    if (record->pid <= 0 || !follows(follower, exit ? record->pid : record->parent_pid))
        return;
    if (exit ? time_ns < sym_map_get(&follower->void_until, record->pid)
             : is_void(follower, record->parent_pid, time_ns, false) && !new_process)
        return;
    push(follower, &(struct event){.type = exit ? EVENT_EXIT : EVENT_FORK,
                                   .pid = record->pid,
                                   .tid = record->tid,
                                   .parent_pid = record->parent_pid,
                                   .time_ns = time_ns});
    /* The parent's mappings were read after this fork, and may be those of its next program. Or the
     * child's records will be taken for those of an earlier process with its PID, and ignored. */
    if (new_process && (time_ns < exec_time(follower, record->parent_pid) ||
                        time_ns < sym_map_get(&follower->void_until, record->pid)))
        (may_adopt(follower) ? hear_in_full : start_anew)(follower, record->pid, time_ns);
}

static void warn_of_overflow(struct follower *follower)
{
    if (!follower->warned)
        message_warning("the kernel dropped records of mappings and processes, as symtool fell "
                        "behind; that time's samples are lost");
    follower->warned = true;
}

/* Any process may have mapped, exec'd or exited unseen, so each starts anew from /proc. */
static void handle_loss(struct follower *follower, uint64_t time_ns)
{
    id_list pids = {0};
    for (size_t i = 0; i < follower->processes.capacity; i++)
        if (follower->processes.slots[i].value &&
            !sym_vector_push(&pids, (int32_t)follower->processes.slots[i].key))
            break;
    for (size_t i = 0; i < pids.count; i++)
        start_anew(follower, pids.items[i], time_ns);
    sym_vector_free(&pids);
}

static bool push_records(struct follower *follower, uint64_t until_ns)
{
    bool any = false;
    uint64_t time_ns;
    for (const struct perf_event_header *record;
         (record = rings_next(&follower->rings, until_ns, &time_ns)); any = true) {
        if (record->type == PERF_RECORD_LOST)
            warn_of_overflow(follower);
        if (record->type == PERF_RECORD_MMAP2)
            handle_map(follower, (const struct map_record *)record, time_ns);
        else if (record->type == PERF_RECORD_COMM)
            handle_name(follower, (const struct name_record *)record, time_ns);
        else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
            handle_task(follower, (const struct task_record *)record, time_ns);
        else if (record->type == PERF_RECORD_LOST)
            handle_loss(follower, time_ns);
        else if (follower->take_other)
            follower->take_other(follower->user, record);
    }
    return any;
}

static void note_missing_records(struct follower *follower, uint64_t since_ns)
{
    if (!follower->missing_since_ns || since_ns < follower->missing_since_ns)
        follower->missing_since_ns = since_ns;
}

/* A thread's own events need nothing: they work on any CPU that is online. */
int follower_add_cpu(struct follower *follower, int cpu, uint64_t since_ns)
{
    if (follower->selection)
        note_missing_records(follower, since_ns);
    return cpu_events_renew(&follower->machine, cpu);
}

bool follower_advance(struct follower *follower, uint64_t until_ns)
{
    if (until_ns > follower->rotated_ns + SECOND_NS) {
        sym_map_free(&follower->execs[1]);
        follower->execs[1] = follower->execs[0];
        follower->execs[0] = (struct sym_map){0};
        if (follower->rotated_ns > follower->last_void_ns)
            sym_map_free(&follower->void_until);
        follower->rotated_ns = until_ns;
    }
    uint64_t full_ns =
        follower->missing_since_ns ? 0 : rings_full_since(&follower->rings, LARGEST_RECORD);
    if (full_ns) {
        warn_of_overflow(follower);
        note_missing_records(follower, full_ns);
    }
    if (!follower->missing_since_ns || until_ns <= follower->missing_since_ns)
        return push_records(follower, until_ns);

    /* No sample from then until now can be trusted to meet its own mappings. */
    uint64_t now = clock_now();
    push_records(follower, now);
    handle_loss(follower, now);
    follower->missing_since_ns = 0;
    follower->blind_until_ns = now;
    return true;
}

/* Says whether the sample of a process that isn't followed is a target's. If the kernel itself can
 * tell the targets, it is one that has just entered, or that is on its way out. */
static bool admit_stranger(struct follower *follower, int32_t pid, uint64_t time_ns)
{
    if (!selection_is_known_to_kernel(follower->selection))
        return false;
    if (!tracker_process(follower->recording->tracker, pid) && procfs_live_thread(pid))
        read_anew(follower, pid, time_ns);
    return true;
}

sym_process *follower_admit(struct follower *follower, int32_t pid, uint64_t time_ns)
{
    follower_advance(follower, time_ns);
    if (follower->before_exec ||
        (!follows(follower, pid) && !admit_stranger(follower, pid, time_ns)))
        return NULL;
    struct tracker *tracker = follower->recording->tracker;
    /* At the exec of a set-user-ID program, the kernel reports an exit and takes our events. */
    if (may_adopt(follower) && !is_void(follower, pid, time_ns, true) &&
        !tracker_process_lives(tracker, pid) && attach_late(follower, pid))
        read_anew(follower, pid, time_ns);
    sym_process *process = tracker_process(tracker, pid);
    if (process && time_ns >= exec_time(follower, pid) && time_ns >= follower->blind_until_ns)
        return process;
    recording_push_lost(follower->recording, time_ns, 1);
    return NULL;
}

void follower_push_sample(struct follower *follower, int32_t pid, struct sym_sample *sample,
                          uint64_t weight_ns)
{
    /* After the report of an exit, the mappings that we know may not be the process's. */
    if (!tracker_process_lives(follower->recording->tracker, pid))
        sample->registers.known = sample->window_count = 0;
    if (!sample->registers.known && !sample->kernel_count) {
        recording_push_lost(follower->recording, sample->time_ns, 1);
        return;
    }
    recording_push(follower->recording, &(struct event){.type = EVENT_SAMPLE,
                                                        .pid = pid,
                                                        .tid = sample->tid,
                                                        .time_ns = sample->time_ns,
                                                        .sample = sample,
                                                        .weight_ns = weight_ns});
}
