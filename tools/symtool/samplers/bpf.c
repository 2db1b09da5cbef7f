/* The bpf sampler. Its program copies all that an unwinding needs at the interrupt, so samples can
 * wait, and are drained in batches. A mapping or an exec wakes us at once: the file must be opened
 * while it exists, and a new interpreter needs its capture plan. */
#include "cli/messages.h"
#include "samplers/causes.h"
#include "samplers/follower.h"
#include "samplers/hotplug.h"
#include "samplers/loader.h"
#include "samplers/throttle.h"
#include "samplers/wall.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <libsym/plan.h>
#include <libsym/record.h>

#define BATCH_NS (100 * MILLISECOND_NS)
#define CALM_BATCH_NS (400 * MILLISECOND_NS)
#define CALM_AFTER_NS SECOND_NS
#define EVENT_BATCH_NS MILLISECOND_NS /* keeps a storm of events from waking us for each */
#define SELECTION_EVENT_BATCH_NS (10 * MILLISECOND_NS)
#define STRANGER_EVENT_BATCH_NS (50 * MILLISECOND_NS)
#define MAX_SKIP_NS SECOND_NS
#define MAX_REFUSALS 4096
#define NEVER_SKIPPED UINT64_MAX /* in `refusals`, for a thread that has been renamed */

struct plan_request {
    int32_t pid;
    uint64_t since_ns;
};

struct bpf_sampler {
    struct sampler base;
    struct program program;
    struct follower follower;
    struct hotplug hotplug;
    struct throttle throttle;
    struct recording *recording;
    struct ring_buffer *ring;
    SYM_VECTOR(struct plan_request) requests;
    struct wall wall;
    const struct sym_record *waiting; /* the record that is being unwound, if it is a wait's */
    struct sym_map refusals;          /* when each thread's name was first found not to match */
    uint64_t drained_to_ns, sampled_ns, lost, cgroup_at_ns;
    uint64_t calm_since_ns; /* no event, and no sample without a plan's windows */
    bool enabled;
    bool plan_ran;        /* for the sample that is being unwound */
    bool has_plain_plan;  /* a plan that sends no names of functions was installed */
    bool targets_changed; /* in this batch */
};

/* ---- Targets and their plans ----------------------------------------------------------------- */

static void add_target(const struct bpf_sampler *self, int32_t pid)
{
    const uint8_t present = 1;
    bpf_map_update_elem(self->program.targets, &pid, &present, BPF_NOEXIST);
}

static void request_plan(struct bpf_sampler *self, int32_t pid)
{
    struct plan_request request = {pid, clock_now()};
    for (size_t i = 0; i < self->requests.count; i++) {
        if (self->requests.items[i].pid == pid) {
            self->requests.items[i] = request;
            return;
        }
    }
    (void)sym_vector_push(&self->requests, request);
}

static void observe(void *user, const struct event *event)
{
    struct bpf_sampler *self = user;
    self->targets_changed = true;
    self->calm_since_ns = self->drained_to_ns;
    if (self->base.options.wall && self->enabled)
        wall_observe(&self->wall, event);
    if ((event->type == EVENT_NAME || event->type == EVENT_EXIT) &&
        sym_map_get(&self->refusals, event->tid)) {
        if (event->type == EVENT_NAME)
            sym_map_put(&self->refusals, event->tid, NEVER_SKIPPED);
        else
            sym_map_remove(&self->refusals, event->tid);
        bpf_map_delete_elem(self->program.skipped, &event->tid);
    }
    if (event->type == EVENT_EXIT && !tracker_process_lives(self->recording->tracker, event->pid)) {
        bpf_map_delete_elem(self->program.targets, &event->pid);
        bpf_map_delete_elem(self->program.plans, &event->pid);
    } else if (event->type == EVENT_EXEC) {
        add_target(self, event->pid);
        bpf_map_delete_elem(self->program.plans, &event->pid);
    } else if (event->type == EVENT_PROCESS ||
               (event->type == EVENT_FORK && event->pid != event->parent_pid)) {
        add_target(self, event->pid);
        request_plan(self, event->pid);
    } else if (event->type == EVENT_MAP && event->mapping->inode) {
        request_plan(self, event->pid);
    }
}

/* A plan sends the names of functions by their digests. */
static bool sends_names(const struct sym_plan *plan)
{
    for (size_t i = 0; i < plan->op_count; i++)
        if (plan->ops[i].code == SYM_PLAN_DIGEST)
            return true;
    return false;
}

/* False if the process's runtime is still starting. */
static bool install_plan(struct bpf_sampler *self, int32_t pid)
{
    sym_process *process = tracker_process(self->recording->tracker, pid);
    struct sym_plan plan;
    int error = process ? sym_process_capture_plan(process, SYM_PLAN_FORMAT, &plan) : SYM_ESRCH;
    if (!error || (error == SYM_EAGAIN && plan.op_count)) {
        bpf_map_update_elem(self->program.plans, &pid, &plan, BPF_ANY);
        self->has_plain_plan |= !sends_names(&plan);
    }
    return error != SYM_EAGAIN;
}

/* Most of a small batch's cost is cold caches. A sample for which a plan ran holds its own names,
 * so it can wait longer, unless a view or a hook wants it. */
static uint64_t batch_time(const struct bpf_sampler *self)
{
    bool calm = self->sampled_ns > self->calm_since_ns + CALM_AFTER_NS &&
                !self->base.options.selection && !self->base.options.wall &&
                !self->recording->is_shown && !self->has_plain_plan;
    for (size_t i = 0; i < HOOK_COUNT; i++)
        calm &= !self->recording->hooks[i].call;
    return calm ? CALM_BATCH_NS : BATCH_NS;
}

/* Returns how soon to try again: the longer a runtime has been starting, the later. */
static uint64_t install_plans(struct bpf_sampler *self)
{
    uint64_t delay = batch_time(self);
    size_t kept = 0;
    for (size_t i = 0; i < self->requests.count; i++) {
        struct plan_request request = self->requests.items[i];
        if (install_plan(self, request.pid))
            continue;
        self->calm_since_ns = self->drained_to_ns;
        self->requests.items[kept++] = request;
        uint64_t backoff = EVENT_BATCH_NS + (clock_now() - request.since_ns) / 8;
        delay = SYM_MIN(delay, backoff);
    }
    self->requests.count = kept;
    return delay;
}

/* ---- Samples --------------------------------------------------------------------------------- */

/* The program skips a thread for as long again as its name has been wrong, and then lets a sample
 * through. A skip would lose the start of the thread's next task, so it is not for a thread that
 * has been renamed, nor for one whose runtime may rename it unseen. */
static void skip_thread(struct bpf_sampler *self, int32_t tid)
{
    uint64_t now = clock_now(), since_ns = sym_map_get(&self->refusals, tid);
    if (self->plan_ran || since_ns == NEVER_SKIPPED)
        return;
    if (!since_ns) {
        if (self->refusals.count >= MAX_REFUSALS)
            sym_map_free(&self->refusals);
        sym_map_put(&self->refusals, tid, since_ns = now);
    }
    uint64_t until_ns = now + SYM_MIN(now - since_ns, MAX_SKIP_NS);
    bpf_map_update_elem(self->program.skipped, &tid, &until_ns, BPF_ANY);
}

static int take_unwound(void *user, const struct sample *sample,
                        const struct sym_location *locations, size_t count)
{
    struct bpf_sampler *self = user;
    const struct selection *selection = self->base.options.selection;
    const struct origin *origin = &sample->origin;
    const char *kernel_name =
        selection ? tracker_kernel_name(self->recording->tracker, origin) : NULL;
    bool wanted = !selection || selection_wants_thread(selection, origin->pid, origin->tid,
                                                       origin->labels[LABEL_THREAD], kernel_name);
    if (!wanted)
        skip_thread(self, origin->tid);
    if (self->waiting) /* which a new name may yet make wanted */
        return wall_hold(&self->wall, self->waiting, sample, locations, count, wanted);
    if (!wanted)
        return 0;
    struct sample running = *sample;
    running.origin.labels[LABEL_STATE] = self->base.options.wall ? STATE_RUNNING : NULL;
    const struct sample_taker *taker = &self->recording->destination;
    return taker->add(taker->user, &running, locations, count);
}

static void push_sample(struct bpf_sampler *self, const struct sym_record *record, size_t length)
{
    int32_t pid = (int32_t)record->pid;
    sym_process *process = follower_admit(&self->follower, pid, record->time_ns);
    struct sym_sample sample = {.size = sizeof sample};
    if (!process)
        return;
    if (sym_capture_decode(process, record, length, &sample)) {
        recording_push_lost(self->recording, record->time_ns, 1);
        return;
    }
    sample.flags |= SYM_SAMPLE_NO_LATE_READS;
    self->plan_ran = sample.flags & SYM_SAMPLE_PLAN_RAN;
    if (!self->plan_ran)
        self->calm_since_ns = record->time_ns;
    self->sampled_ns = record->time_ns;
    follower_push_sample(&self->follower, pid, &sample, self->base.period_ns);
}

/* A batch ends with the first sample from after its start, even if the ring never runs empty. */
static int on_record(void *user, void *bytes, size_t length)
{
    struct bpf_sampler *self = user;
    const struct sym_record *record = bytes;
    if (record->format == PROGRAM_WAKE_FORMAT) {
        const struct program_wait *wait = &((const struct program_wake *)bytes)->wait;
        follower_advance(&self->follower, wait->ended_ns);
        waits_end(&self->wall.waits, wait);
        return wait->ended_ns > self->drained_to_ns ? -ECANCELED : 0;
    }
    struct program_wait wait = wall_wait_of(record);
    self->waiting = wait.began_ns ? record : NULL;
    push_sample(self, record, length);
    if (wait.ended_ns)
        waits_end(&self->wall.waits, &wait);
    return record->time_ns > self->drained_to_ns ? -ECANCELED : 0;
}

/* The timers write these to the follower's rings, so they come in turn with forks and exits. */
static void take_throttle(void *user, const struct perf_event_header *header)
{
    struct bpf_sampler *self = user;
    const struct selection *selection = self->base.options.selection;
    const struct throttle_record *record = throttle_record_of(header);
    if (!record)
        return;
    bool is_target = sym_map_get(&self->follower.processes, record->pid) &&
                     !sym_map_get(&self->refusals, record->tid) &&
                     !(selection && selection->main_only && record->tid != record->pid);
    throttle_take(&self->throttle, self->recording, record, is_target);
}

static int add_cpu(void *user, int cpu, uint64_t since_ns)
{
    struct bpf_sampler *self = user;
    int error = follower_add_cpu(&self->follower, cpu, since_ns);
    return error ? error : program_add_cpu(&self->program, cpu);
}

/* Says whether there were events besides samples. */
static bool drain(struct bpf_sampler *self)
{
    hotplug_check(&self->hotplug, add_cpu, self);
    self->drained_to_ns = clock_now();
    ring_buffer__consume(self->ring);
    uint64_t lost = program_count(&self->program).lost;
    if (lost > self->lost) {
        recording_push_lost(self->recording, self->drained_to_ns, lost - self->lost);
        self->lost = lost;
    }
    return follower_advance(&self->follower, self->drained_to_ns);
}

/* ---- The run --------------------------------------------------------------------------------- */

static void drain_for_wall(void *self)
{
    drain(self);
}

static void enable(struct bpf_sampler *self, bool enabled)
{
    if (enabled == self->enabled)
        return;
    program_enable(&self->program, enabled);
    if (self->base.options.wall && enabled)
        wall_start(&self->wall, self->follower.processes.count);
    else if (self->base.options.wall)
        wall_stop(&self->wall, drain_for_wall, self);
    else if (!enabled)
        drain(self);
    self->enabled = enabled;
}

/* A service that restarts gets a new cgroup of the same name. */
static void renew_cgroup(struct bpf_sampler *self)
{
    const struct selection *selection = self->base.options.selection;
    if (!selection || !selection->cgroup.unified || self->drained_to_ns < self->cgroup_at_ns)
        return;
    program_set_cgroup(&self->program, selection->cgroup.folder);
    self->cgroup_at_ns = self->drained_to_ns + SECOND_NS;
}

/* Returns how soon it is due again. */
static uint64_t finish_batch(struct bpf_sampler *self)
{
    renew_cgroup(self);
    follower_review(&self->follower);
    uint64_t delay = install_plans(self);
    enable(self, !self->recording->paused);
    if (self->base.options.wall && self->enabled)
        wall_update(&self->wall, self->drained_to_ns);
    return delay;
}

/* After a batch that held events. With a selection, every process of the machine makes them. */
static uint64_t rest_time(const struct bpf_sampler *self)
{
    if (!self->base.options.selection)
        return EVENT_BATCH_NS;
    return self->targets_changed ? SELECTION_EVENT_BATCH_NS : STRANGER_EVENT_BATCH_NS;
}

static bool start(struct bpf_sampler *self, struct recording *recording)
{
    self->recording = recording;
    self->follower.observe = observe;
    self->follower.take_other = take_throttle;
    self->follower.user = self;
    throttle_init(&self->throttle, self->base.period_ns, false);
    self->wall = (struct wall){self->base.options.selection, &self->program, recording};
    recording->interceptor = (struct sample_taker){take_unwound, self};
    self->ring = ring_buffer__new(self->program.samples, on_record, self, NULL);
    if (self->base.options.pid)
        add_target(self, self->base.options.pid);
    /* The ring itself is readable whenever it holds anything; this is so only after a wake-up. */
    return self->ring && recording_watch(recording, ring_buffer__epoll_fd(self->ring)) &&
           recording_watch(recording, self->hotplug.uevents) && wall_open(&self->wall) &&
           follower_start(&self->follower, recording);
}

static int run_bpf(struct sampler *sampler, struct recording *recording)
{
    struct bpf_sampler *self = (struct bpf_sampler *)sampler;
    if (!start(self, recording))
        return errno == EMFILE || errno == ENFILE
                   ? message_error(
                         "can't use the bpf sampler: too many open files; raise `ulimit -Hn`")
                   : message_out_of_memory();
    renew_cgroup(self);
    install_plans(self);
    enable(self, !recording->paused);
    recording_begin(recording);

    for (uint64_t delay = 0; recording_wait(recording, clock_now() + delay);) {
        self->targets_changed = false;
        bool eventful = drain(self);
        delay = finish_batch(self);
        if (eventful)
            recording_rest(recording, self->drained_to_ns + SYM_MIN(rest_time(self), delay));
    }
    enable(self, false);
    recording->interceptor = (struct sample_taker){0};
    if (sampler->options.verbose)
        message_info("the eBPF program ran for %.3f ms",
                     (double)program_count(&self->program).busy_ns / MILLISECOND_NS);
    return STATUS_OK;
}

static bool open_bpf(struct sampler *sampler, struct sym_text *problem)
{
    struct bpf_sampler *self = (struct bpf_sampler *)sampler;
    int error = hotplug_open(&self->hotplug); /* the loader explains a missing privilege better */
    if (!program_load(&self->program, sampler, problem) ||
        !follower_open(&self->follower, &sampler->options, problem))
        return false;
    if (!error)
        error = cpu_events_set_output(&self->program.timers, &self->follower.rings);
    if (error)
        perf_describe_error(error, problem);
    return !error;
}

static void close_bpf(struct sampler *sampler)
{
    struct bpf_sampler *self = (struct bpf_sampler *)sampler;
    ring_buffer__free(self->ring);
    wall_close(&self->wall);
    sym_map_free(&self->refusals);
    throttle_deinit(&self->throttle);
    hotplug_close(&self->hotplug);
    follower_close(&self->follower);
    program_unload(&self->program);
    sym_vector_free(&self->requests);
}

const struct sampler_type bpf_sampler = {
    .name = "bpf",
    .size = sizeof(struct bpf_sampler),
    .process_flags = SYM_PROCESS_EVENTS,
    .open = open_bpf,
    .run = run_bpf,
    .close = close_bpf,
};
