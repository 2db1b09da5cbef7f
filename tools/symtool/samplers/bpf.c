/* The bpf sampler. Its program copies all that an unwinding needs at the interrupt, so samples can
 * wait, and are drained in batches. A mapping or an exec wakes us at once: the file must be opened
 * while it exists, and a new interpreter needs its capture plan. */
#include "cli/messages.h"
#include "samplers/follower.h"
#include "samplers/loader.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <libsym/plan.h>
#include <libsym/record.h>

#define BATCH_NS (100 * MILLISECOND_NS)
#define EVENT_BATCH_NS MILLISECOND_NS /* keeps a storm of events from waking us for each */

struct plan_request {
    int32_t pid;
    uint64_t since_ns;
};

struct bpf_sampler {
    struct sampler base;
    struct program program;
    struct follower follower;
    struct recording *recording;
    struct ring_buffer *ring;
    SYM_VECTOR(struct plan_request) requests;
    uint64_t drained_to_ns, lost;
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

/* False if the process's runtime is still starting. */
static bool install_plan(struct bpf_sampler *self, int32_t pid)
{
    sym_process *process = tracker_process(self->recording->tracker, pid);
    struct sym_plan plan;
    int error = process ? sym_process_capture_plan(process, &plan, sizeof plan) : SYM_ESRCH;
    if (!error)
        bpf_map_update_elem(self->program.plans, &pid, &plan, BPF_ANY);
    return error != SYM_EAGAIN;
}

/* Returns how soon to try again: the longer a runtime has been starting, the later. */
static uint64_t install_plans(struct bpf_sampler *self)
{
    uint64_t delay = BATCH_NS;
    size_t kept = 0;
    for (size_t i = 0; i < self->requests.count; i++) {
        struct plan_request request = self->requests.items[i];
        if (install_plan(self, request.pid))
            continue;
        self->requests.items[kept++] = request;
        uint64_t backoff = EVENT_BATCH_NS + (clock_now() - request.since_ns) / 8;
        delay = SYM_MIN(delay, backoff);
    }
    self->requests.count = kept;
    return delay;
}

/* ---- Samples --------------------------------------------------------------------------------- */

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
    follower_push_sample(&self->follower, pid, &sample, self->base.period_ns);
}

/* A batch ends with the first sample from after its start, even if the ring never runs empty. */
static int on_record(void *user, void *bytes, size_t length)
{
    struct bpf_sampler *self = user;
    const struct sym_record *record = bytes;
    push_sample(self, record, length);
    return record->time_ns > self->drained_to_ns ? -ECANCELED : 0;
}

/* Says whether there were events besides samples. */
static bool drain(struct bpf_sampler *self)
{
    self->drained_to_ns = clock_now();
    ring_buffer__consume(self->ring);
    uint64_t lost = program_count(&self->program).lost;
    if (lost > self->lost) {
        recording_push_lost(self->recording, self->drained_to_ns, lost - self->lost);
        self->lost = lost;
    }
    return follower_advance(&self->follower, self->drained_to_ns);
}

static int run_bpf(struct sampler *sampler, struct recording *recording)
{
    struct bpf_sampler *self = (struct bpf_sampler *)sampler;
    self->recording = recording;
    self->follower.observe = observe;
    self->follower.user = self;
    self->ring = ring_buffer__new(self->program.samples, on_record, self, NULL);
    /* The ring itself is readable whenever it holds anything; this is so only after a wake-up. */
    if (!self->ring || !recording_watch(recording, ring_buffer__epoll_fd(self->ring)) ||
        !follower_start(&self->follower, recording))
        return message_out_of_memory();
    add_target(self, sampler->options.pid);
    uint64_t delay = install_plans(self);
    program_enable(&self->program, true);
    recording_begin(recording);

    while (recording_wait(recording, clock_now() + delay)) {
        bool eventful = drain(self);
        delay = install_plans(self);
        if (eventful)
            clock_sleep_until(self->drained_to_ns + EVENT_BATCH_NS);
    }
    program_enable(&self->program, false);
    drain(self);
    if (sampler->options.verbose)
        message_info("the eBPF program ran for %.3f ms",
                     (double)program_count(&self->program).busy_ns / MILLISECOND_NS);
    return STATUS_OK;
}

static bool open_bpf(struct sampler *sampler, struct sym_text *problem)
{
    struct bpf_sampler *self = (struct bpf_sampler *)sampler;
    return program_load(&self->program, sampler, problem) &&
           follower_open(&self->follower, &sampler->options, problem);
}

static void close_bpf(struct sampler *sampler)
{
    struct bpf_sampler *self = (struct bpf_sampler *)sampler;
    ring_buffer__free(self->ring);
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
