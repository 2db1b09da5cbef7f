/* The bpf sampler. Its program copies all that an unwinding needs at the interrupt, so samples can
 * wait, and are drained in batches. A mapping or an exec wakes us at once: the file must be opened
 * while it exists, and a new interpreter needs its capture plan. */
#include "sampler/bpf/causes.h"
#include "sampler/bpf/events.h"
#include "sampler/bpf/pacing.h"
#include "sampler/bpf/ring.h"
#include "sampler/bpf/thread_filter.h"
#include "sampler/bpf/wall.h"
#include "sampler/perf/follower.h"
#include "sampler/perf/hotplug.h"
#include "sampler/perf/throttle.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <libsym/plan.h>

struct bpf_sampler {
    struct sampler base;
    struct program program;
    struct sample_ring ring;
    uint64_t offered_to; /* the position in it up to which the tracker has seen the records */
    struct follower follower;
    struct hotplug hotplug;
    struct throttle throttle;
    struct thread_filter thread_filter;
    struct pacing pacing;
    struct wall wall;
    struct events events;
    uint64_t drained_to_ns, cgroup_at_ns;
    uint64_t tasks_at_ns;  /* the latest tick for them */
    uint64_t program_lost; /* as far as it has been counted */
    bool enabled, plans_overflowed;
};

static bool is_wall(const struct bpf_sampler *self)
{
    return sampler_has(&self->base, SYM_SAMPLER_WALL);
}

/* ---- Targets and their plans ----------------------------------------------------------------- */

static void add_target(const struct bpf_sampler *self, int32_t pid)
{
    const uint8_t present = 1;
    bpf_map_update_elem(self->program.targets, &pid, &present, BPF_NOEXIST);
}

static void on_attach(struct sampler *sampler, int32_t pid)
{
    struct bpf_sampler *self = (struct bpf_sampler *)sampler;
    pacing_note_change(&self->pacing, self->drained_to_ns);
    if (is_wall(self) && self->enabled)
        wall_expect_waiting_threads(&self->wall);
    add_target(self, pid);
    events_note_attach(&self->events, pid);
}

static void on_event(struct sampler *sampler, const struct sym_event *event)
{
    struct bpf_sampler *self = (struct bpf_sampler *)sampler;
    pacing_note_change(&self->pacing, self->drained_to_ns);
    if (is_wall(self) && self->enabled)
        wall_note_event(&self->wall, event);
    thread_filter_note_event(&self->thread_filter, event);
    if (event->type == SYM_EVENT_EXIT && !sampler_process_runs(sampler, event->pid))
        bpf_map_delete_elem(self->program.targets, &event->pid);
    else if (event->type == SYM_EVENT_EXEC ||
             (event->type == SYM_EVENT_FORK && event->pid != event->parent_pid)) {
        add_target(self, event->pid);
        pacing_note_spawn(&self->pacing, self->drained_to_ns);
    }
    events_note_event(&self->events, event);
}

static void on_plan(void *sampler, int32_t pid, const struct sym_plan *plan)
{
    struct bpf_sampler *self = sampler;
    if (!plan) {
        bpf_map_delete_elem(self->program.plans, &pid);
        return;
    }
    if (bpf_map_update_elem(self->program.plans, &pid, plan, BPF_ANY) == -E2BIG &&
        !self->plans_overflowed) {
        self->plans_overflowed = true;
        sampler_log(sampler, SYM_LOG_WARNING,
                    "too many interpreters are running to capture the frames of all; choose fewer "
                    "targets");
    }
    pacing_note_plan(&self->pacing, plan);
}

static void on_stale(void *sampler, int32_t pid)
{
    follower_note_stale(&((struct bpf_sampler *)sampler)->follower, pid);
}

static bool is_sampled(const struct bpf_sampler *self, int32_t pid, int32_t tid)
{
    const struct selection *selection = self->base.selection;
    return sym_map_get(&self->follower.processes, pid) &&
           !thread_filter_has_refused(&self->thread_filter, tid) &&
           !(selection && selection->main_only && tid != pid);
}

/* The timers write their throttling to the follower's rings, so that comes in turn with forks. */
static int on_perf(void *sampler, const struct sym_perf_record *record)
{
    struct bpf_sampler *self = sampler;
    const struct sym_event *event = record->event;
    if (event->type == SYM_EVENT_THROTTLED)
        throttle_take(&self->throttle, record->throttled_ns,
                      is_sampled(self, event->parent_pid, event->parent_tid) +
                          is_sampled(self, event->pid, event->tid));
    else
        follower_take_record(&self->follower, record);
    return 0;
}

/* ---- Samples --------------------------------------------------------------------------------- */

/* The cookie is the program's record. A runtime whose plan ran may rename its thread unseen. */
static int on_stack(void *sampler, const struct sym_stack_trace *unwound)
{
    struct bpf_sampler *self = sampler;
    const struct sym_record *record = unwound->cookie;
    bool wanted = selection_wants_thread(self->base.selection, unwound);
    if (!record) /* a task */
        return wanted ? sampler_emit(sampler, unwound) : 0;
    if (!wanted && !(record->flags & SYM_RECORD_PLAN_RAN))
        thread_filter_refuse(&self->thread_filter, unwound->tid);
    if (self->base.event) {
        if (wanted)
            events_take(&self->events, record, unwound);
        return 0;
    }
    if (wall_wait_of(record).began_ns) /* which a new name may yet make wanted */
        return wall_hold(&self->wall, record, unwound, wanted);
    struct sym_stack_trace trace = *unwound;
    trace.state = is_wall(self) ? STATE_RUNNING : NULL;
    trace.cookie = NULL;
    return wanted ? sampler_emit(sampler, &trace) : 0;
}

static void take_sample(struct bpf_sampler *self, const struct sym_record *record, size_t length)
{
    bool is_unmapped =
        follower_missed_entry(&self->follower, (int32_t)record->pid, record->time_ns);
    if (!is_unmapped && !follower_admit(&self->follower, (int32_t)record->pid, record->time_ns)) {
        pacing_note_spawn(&self->pacing, self->drained_to_ns); /* which went unseen */
        return;
    }
    pacing_note_record(&self->pacing, record);
    sampler_note(&self->base,
                 sym_tracker_bpf(self->base.tracker, record, length, self->base.period_ns,
                                 SYM_FEED_NOW | (is_unmapped ? SYM_FEED_UNMAPPED : 0),
                                 (void *)record));
}

/* Lets the tracker unwind this record and the next ones on several CPUs, if it has fallen behind.
 */
static void offer_records(struct bpf_sampler *self, struct ring_record next)
{
    do {
        const struct sym_record *record = next.bytes;
        if (record->format != PROGRAM_WAKE_FORMAT &&
            sym_tracker_bpf(self->base.tracker, record, next.length, 0, SYM_FEED_AHEAD, NULL))
            return;
        self->offered_to = next.next;
    } while (sample_ring_peek(&self->ring, &next));
}

/* Returns the record's time, or 0 if it has none. */
static uint64_t take_event_record(struct bpf_sampler *self, const void *bytes, size_t length)
{
    const struct sym_record *record = bytes;
    if (record->format == PROGRAM_WAKE_FORMAT) {
        events_note_free(&self->events, bytes);
        return 0;
    }
    follower_advance(&self->follower, record->time_ns);
    take_sample(self, record, length);
    return record->time_ns;
}

/* Likewise. */
static uint64_t take_record(struct bpf_sampler *self, const void *bytes, size_t length)
{
    if (self->base.event)
        return take_event_record(self, bytes, length);
    const struct sym_record *record = bytes;
    bool is_wake = record->format == PROGRAM_WAKE_FORMAT;
    struct program_wait wait =
        is_wake ? ((const struct program_wake *)bytes)->wait : wall_wait_of(record);
    uint64_t time_ns = is_wake ? wait.ended_ns : record->time_ns;
    follower_advance(&self->follower, time_ns);
    if (!is_wake)
        take_sample(self, record, length);
    if (wait.ended_ns)
        waits_end(&self->wall.waits, &wait);
    return time_ns;
}

/* A batch ends with the first record from after its start, even if the ring never runs empty. */
static void take_records(struct bpf_sampler *self)
{
    struct ring_record record;
    for (uint64_t time_ns = 0;
         time_ns <= self->drained_to_ns && sample_ring_first(&self->ring, &record);
         sample_ring_release(&self->ring, &record)) {
        if (record.next > self->offered_to)
            offer_records(self, record);
        time_ns = take_record(self, record.bytes, record.length);
    }
}

static int add_cpu(struct sampler *sampler, int cpu, uint64_t since_ns)
{
    struct bpf_sampler *self = (struct bpf_sampler *)sampler;
    int error = follower_add_cpu(&self->follower, cpu, since_ns);
    return error ? error : program_add_cpu(&self->program, cpu);
}

static void drain(void *sampler)
{
    struct bpf_sampler *self = sampler;
    hotplug_check(&self->hotplug, add_cpu, sampler);
    self->drained_to_ns = sym_now_ns();
    take_records(self);
    struct program_counts counts = program_count(&self->program);
    if (counts.lost > self->program_lost) {
        self->base.lost += counts.lost - self->program_lost;
        self->program_lost = counts.lost;
    }
    self->base.bpf_ns = counts.busy_ns;
    follower_advance(&self->follower, self->drained_to_ns);
    events_update(&self->events, &counts);
}

/* ---- Steps ----------------------------------------------------------------------------------- */

static void obey_pause(struct bpf_sampler *self)
{
    bool enabled = !self->base.paused;
    if (enabled == self->enabled)
        return;
    program_enable(&self->program, enabled);
    events_enable(&self->events, enabled);
    if (is_wall(self) && enabled)
        wall_start(&self->wall, self->follower.processes.count);
    else if (is_wall(self))
        wall_stop(&self->wall, drain, self);
    else if (!enabled)
        drain(self);
    if (!enabled)
        events_settle(&self->events);
    self->enabled = enabled;
    self->tasks_at_ns = sym_now_ns();
}

/* The pauses are uneven, so that the ticks keep in step with no timer of the target's. */
static uint64_t next_tick(uint64_t tick_ns, uint64_t period_ns)
{
    return tick_ns + period_ns / 2 + sym_plan_mix(0, tick_ns) % period_ns;
}

/* Returns the time of the next tick. */
static uint64_t sample_tasks(struct bpf_sampler *self)
{
    uint64_t period_ns = self->base.period_ns, now_ns = sym_now_ns();
    if (!sampler_has(&self->base, SYM_SAMPLER_TASKS) || !self->enabled)
        return UINT64_MAX;
    if (now_ns >= next_tick(self->tasks_at_ns, period_ns)) {
        const struct sym_map *processes = &self->follower.processes;
        for (size_t i = 0; i < processes->capacity; i++)
            if (processes->slots[i].value)
                sampler_push(&self->base,
                             (struct sym_event){.type = SYM_EVENT_TASKS,
                                                .pid = (int32_t)processes->slots[i].key,
                                                .time_ns = now_ns,
                                                .weight_ns = now_ns - self->tasks_at_ns});
        self->tasks_at_ns = now_ns;
    }
    return next_tick(self->tasks_at_ns, period_ns);
}

/* A service that restarts gets a new cgroup of the same name. */
static void renew_cgroup(struct bpf_sampler *self)
{
    const struct selection *selection = self->base.selection;
    if (!selection || !selection->cgroup.unified || self->drained_to_ns < self->cgroup_at_ns)
        return;
    program_set_cgroup(&self->program, selection->cgroup.folder);
    self->cgroup_at_ns = self->drained_to_ns + SYM_SECOND_NS;
}

/* The flush gives the processes that were just attached their plans. */
static void review_targets(struct bpf_sampler *self)
{
    renew_cgroup(self);
    follower_review(&self->follower);
    sampler_note(&self->base, sym_tracker_flush(self->base.tracker, 0));
}

/* A pause turns the timers off before the last drain, so that nothing is sampled meanwhile. */
static uint64_t step_bpf(struct sampler *sampler)
{
    struct bpf_sampler *self = (struct bpf_sampler *)sampler;
    uint64_t records = self->follower.records;
    follower_begin_step(&self->follower);
    if (sampler->paused && self->enabled)
        obey_pause(self);
    else
        drain(self);
    review_targets(self);
    obey_pause(self);
    if (is_wall(self) && self->enabled)
        wall_update(&self->wall, self->drained_to_ns);
    uint64_t tick_ns = sample_tasks(self);
    uint64_t due_ns = pacing_end_batch(&self->pacing, sampler, self->drained_to_ns,
                                       self->follower.records != records);
    return SYM_MIN(due_ns, tick_ns);
}

static bool start_bpf(struct sampler *sampler, struct sym_text *problem)
{
    struct bpf_sampler *self = (struct bpf_sampler *)sampler;
    self->pacing.hears_strangers = self->follower.is_machine_wide;
    self->follower.on_event = on_event;
    self->follower.on_attach = on_attach;
    self->thread_filter.skipped = self->program.skipped;
    self->wall = (struct wall){sampler, &self->program};
    throttle_init(&self->throttle, sampler, false);
    if (sampler->options.pid)
        add_target(self, sampler->options.pid);
    /* Under epoll, the ring is readable only after the program has woken its reader. */
    if (!sample_ring_open(&self->ring, self->program.samples, self->program.ring_size) ||
        !sampler_watch(sampler, self->program.samples) ||
        !sampler_watch(sampler, self->hotplug.uevents) || !wall_open(&self->wall))
        return sampler_describe_shortage(errno, problem);
    if (!events_start(&self->events, problem) || !follower_start(&self->follower, problem))
        return false;
    review_targets(self);
    obey_pause(self);
    return true;
}

static bool open_bpf(struct sampler *sampler, struct sym_text *problem)
{
    struct bpf_sampler *self = (struct bpf_sampler *)sampler;
    int error = hotplug_open(&self->hotplug); /* the loader explains a missing privilege better */
    self->follower.may_follow_machine = true;
    if ((sampler->event && !events_open(&self->events, sampler, &self->program, problem)) ||
        !program_load(&self->program, sampler, problem) ||
        !follower_open(&self->follower, sampler, problem))
        return false;
    sampler->buffer_bytes += self->program.ring_size;
    if (!error)
        error = cpu_events_set_output(&self->program.timers, &self->follower.rings);
    if (error)
        perf_describe_error(error, problem);
    return !error;
}

static void close_bpf(struct sampler *sampler)
{
    struct bpf_sampler *self = (struct bpf_sampler *)sampler;
    events_close(&self->events);
    sample_ring_close(&self->ring);
    wall_close(&self->wall);
    sym_map_free(&self->thread_filter.refusals);
    hotplug_close(&self->hotplug);
    follower_close(&self->follower);
    program_unload(&self->program);
}

const struct sampler_method bpf_method = {
    .number = SYM_SAMPLER_BPF,
    .size = sizeof(struct bpf_sampler),
    .open = open_bpf,
    .start = start_bpf,
    .step = step_bpf,
    .close = close_bpf,
    .on_stack = on_stack,
    .on_perf = on_perf,
    .on_stale = on_stale,
    .on_plan = on_plan,
};
