/* The perf sampler. The kernel copies registers and a fixed span of stack at each sample. An
 * interpreter's frames lie outside that span. Where stops are allowed, they take the place of an
 * interpreter's samples. Otherwise its frames are read late, so every sample wakes us. */
#include "sampler/perf/follower.h"
#include "sampler/perf/huge_frames.h"
#include "sampler/perf/interpreters.h"
#include "sampler/perf/throttle.h"
#include "sampler/ptrace/tracer.h"

#include <errno.h>
#include <libsym/kit/perf.h>
#include <unistd.h>

#define STACK_COPY 65528U /* the most that a record can hold */
#define SMALLEST_RING (128U << 10)
#define LARGEST_RING (8U << 20)
#define SAMPLES_PER_RING 16
/* Of an event that is counted singly. A prime keeps in step with few loops. */
#define EVENT_PERIOD 101
#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, from Linux 6.0 */

struct perf_sampler {
    struct sampler base;
    struct follower follower;
    struct perf_event_attr attributes;
    struct rings rings;
    struct interpreters interpreters; /* if it stops threads */
    struct throttle throttle;
    struct huge_frames huge_frames;
    const struct sym_sample *sample; /* that the tracker is unwinding, or NULL */
    sym_process *process;            /* of that sample */
    struct sym_map last_sampled;     /* by thread, where events overlap */
    uint64_t taken, lost, reported_lost;
    uint64_t replaced;    /* of those taken, by stops */
    bool paused, running; /* what was asked for, and whether the events may be on */
    bool wakes_at_samples;
};

/* Leaves out what this kernel lacks, or refuses this user. */
static void adapt_to_kernel(struct perf_sampler *self, struct perf_event_attr *attributes)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        struct perf_event_attr trial = *attributes;
        trial.disabled = 1;
        int fd = perf_open(trial, 0, -1);
        if (fd >= 0) {
            close(fd);
            break;
        }
        if (errno == EINVAL)
            attributes->read_format &= ~FORMAT_LOST;
        else
            attributes->exclude_kernel = attributes->exclude_callchain_kernel = 1;
    }
    const struct event *event = self->base.event;
    if (event && attributes->exclude_kernel && !event->counter.exclude_kernel)
        self->base.limitation = "events in the kernel aren't sampled; for those, run with sudo, or "
                                "run: sudo sysctl kernel.perf_event_paranoid=1";
    else if (!event && attributes->exclude_kernel)
        self->base.limitation = "time in the kernel isn't sampled; for that, run with sudo, or "
                                "run: sudo sysctl kernel.perf_event_paranoid=1";
}

static bool open_perf(struct sampler *sampler, struct sym_text *problem)
{
    struct perf_sampler *self = (struct perf_sampler *)sampler;
    if (!follower_open(&self->follower, sampler, problem))
        return false;
    int error = rings_open(&self->rings, SMALLEST_RING,
                           perf_ring_size(SMALLEST_RING, LARGEST_RING, sampler_budget(sampler)));
    sampler->buffer_bytes += self->rings.cpus.count * self->rings.ring_size;
    if (!error) {
        const struct event *event = sampler->event;
        struct perf_event_attr attributes =
            event ? event_attributes(event, event->every, EVENT_PERIOD, sampler->options.frequency)
                  : (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                             .config = PERF_COUNT_SW_CPU_CLOCK,
                                             .sample_period = sampler->period_ns};
        attributes.sample_type |=
            PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | FORMAT_LOST;
        attributes.exclude_callchain_user = 1;
        attributes.sample_regs_user = sym_perf_register_mask(SYM_ARCH_NATIVE);
        attributes.sample_stack_user =
            SYM_MIN(STACK_COPY, self->rings.ring_size / SAMPLES_PER_RING);
        adapt_to_kernel(self, &attributes);
        self->attributes = perf_complete(attributes);
        error = rings_attach(&self->rings, attributes, sampler->options.pid,
                             self->follower.before_exec);
        if (!error)
            error = rings_attach_each(&self->rings, attributes, &self->follower.descendants);
    }
    if (error)
        perf_describe_error(error, problem);
    return !error;
}

static void close_perf(struct sampler *sampler)
{
    struct perf_sampler *self = (struct perf_sampler *)sampler;
    rings_close(&self->rings);
    follower_close(&self->follower);
    huge_frames_free(&self->huge_frames);
    sym_map_free(&self->last_sampled);
}

/* ---- Records --------------------------------------------------------------------------------- */

/* Each event fires once in a period of its thread's time on its CPU. A sample that comes sooner is
 * from a second event. */
static bool is_duplicate(struct perf_sampler *self, const struct sym_event *event)
{
    const size_t most_remembered = 65536;
    const struct ring *ring = event->cookie;
    if (!self->rings.overlapping || self->base.event)
        return false;
    uint64_t key = (uint64_t)ring->cpu << 32 | (uint32_t)event->tid;
    if (event->time_ns - sym_map_get(&self->last_sampled, key) < self->base.period_ns / 8 * 7)
        return true;
    if (self->last_sampled.count >= most_remembered)
        sym_map_free(&self->last_sampled);
    sym_map_put(&self->last_sampled, key, event->time_ns);
    return false;
}

static void take_sample(struct perf_sampler *self, struct sym_event event)
{
    self->taken++;
    self->running = true; /* an exec turns the events on, even in a pause */
    if (self->paused || !follower_admit(&self->follower, event.pid, event.time_ns) ||
        is_duplicate(self, &event))
        return;
    if (self->base.stops_threads &&
        interpreters_replace(&self->interpreters, event.pid, event.tid, event.time_ns)) {
        self->replaced++;
        return;
    }
    event.event_name = self->base.event ? self->base.event->name : NULL;
    event.unit = self->base.event ? self->base.event->unit : NULL;
    event.cookie = NULL;
    self->sample = event.sample;
    self->process = sampler_process(&self->base, event.pid);
    sampler_push(&self->base, event);
    self->sample = NULL;
}

static int on_stack(void *sampler, const struct sym_stack_trace *unwound)
{
    struct perf_sampler *self = sampler;
    if (!unwound->return_slot || !self->sample)
        return sampler_emit(sampler, unwound);
    struct sym_stack_trace trace = *unwound;
    huge_frames_complete(&self->huge_frames, self->process, self->sample, &trace);
    return sampler_emit(sampler, &trace);
}

/* Samples that stops would have replaced are no loss. */
static void count_lost(struct perf_sampler *self, uint64_t count)
{
    self->lost += count;
    self->base.lost += count - (self->replaced ? count * self->replaced / self->taken : 0);
}

/* A ring reports a loss only with the next record that fits, which may never come. So the events
 * are asked as they are turned off, and a later report may be of what is counted already. */
static void count_unreported_losses(struct perf_sampler *self)
{
    uint64_t total = 0;
    for (size_t i = 0; i < self->rings.events.count; i++) {
        struct {
            uint64_t value, running_ns, lost;
        } counts;
        if (read(self->rings.events.items[i], &counts, sizeof counts) == sizeof counts)
            total += counts.lost;
    }
    count_lost(self, total - SYM_MIN(total, self->lost));
}

static int on_perf(void *sampler, const struct sym_perf_record *record)
{
    struct perf_sampler *self = sampler;
    if (record->event->type == SYM_EVENT_SAMPLE) {
        take_sample(self, *record->event);
    } else if (record->event->type == SYM_EVENT_LOST) {
        self->reported_lost += record->event->count;
        count_lost(self, self->reported_lost - SYM_MIN(self->reported_lost, self->lost));
    } else if (record->event->type == SYM_EVENT_THROTTLED) {
        throttle_take(&self->throttle, record->throttled_ns, self->paused ? 0 : 2);
    } else {
        follower_take_record(&self->follower, record);
    }
    return 0;
}

static void on_stale(void *sampler, int32_t pid)
{
    follower_note_stale(&((struct perf_sampler *)sampler)->follower, pid);
}

static void on_event(struct sampler *sampler, const struct sym_event *event)
{
    interpreters_note_event(&((struct perf_sampler *)sampler)->interpreters, event);
}

static void on_attach(struct sampler *sampler, int32_t pid)
{
    interpreters_note_attach(&((struct perf_sampler *)sampler)->interpreters, pid);
}

/* Most of a sample is room that its stack didn't fill, so it is not copied. Returns the time up to
 * which all has been taken. */
static uint64_t drain(struct perf_sampler *self)
{
    struct sampler *sampler = &self->base;
    sampler_note(sampler,
                 rings_feed(&self->rings, &self->attributes, sampler->tracker, SYM_FEED_BORROWED));
    uint64_t now = sym_now_ns();
    follower_advance(&self->follower, now);
    rings_release(&self->rings);
    huge_frames_expire(&self->huge_frames, now);
    throttle_settle(&self->throttle, &self->rings, self->taken + self->lost);
    return now;
}

/* ---- Steps ----------------------------------------------------------------------------------- */

/* False if more may be waiting. A stopped thread's mappings must be known before its capture. */
static bool answer_stops(struct perf_sampler *self)
{
    struct stops *stops = &self->interpreters.stops;
    siginfo_t report;
    for (int i = 0; i < REPORTS_PER_ROUND; i++) {
        if (!tracer_peek(0, &report))
            return true;
        if (report.si_code != CLD_TRAPPED) {
            if (!stops_reap(stops, report.si_pid))
                return true;
            continue;
        }
        uint64_t now = drain(self);
        const struct stoppable *thread = stops_find(stops, report.si_pid);
        int32_t pid = thread ? thread->activity.pid : 0;
        bool is_admitted = pid && follower_admit(&self->follower, pid, now);
        stops_answer(stops, &report, is_admitted ? sampler_process(&self->base, pid) : NULL);
    }
    return false;
}

static bool wake_at_samples(struct perf_sampler *self, bool wanted)
{
    bool done = wanted == self->wakes_at_samples || rings_watch(&self->rings, &self->base, wanted);
    self->wakes_at_samples = wanted;
    return done;
}

static void drain_and_obey(struct perf_sampler *self)
{
    bool paused = self->base.paused;
    if (paused != self->paused || (paused && self->running))
        rings_control(&self->rings, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE);
    bool has_just_paused = paused && !self->paused;
    self->paused &= paused;
    self->running = !paused;
    drain(self);
    self->paused = paused;
    if (has_just_paused) {
        self->running = false;
        count_unreported_losses(self);
    }
}

static uint64_t step_perf(struct sampler *sampler)
{
    struct perf_sampler *self = (struct perf_sampler *)sampler;
    struct stops *stops = &self->interpreters.stops;
    follower_begin_step(&self->follower);
    if (sampler->stops_threads)
        stops_begin_step(stops);
    drain_and_obey(self);
    uint64_t due_ns = sym_now_ns() + SYM_SECOND_NS;
    if (!sampler->stops_threads)
        return due_ns;
    interpreters_review(&self->interpreters);
    bool idle = answer_stops(self);
    /* Ticks come often enough to drain the rings. If samples woke us too, we would be busy, and
     * miss ticks, at moments that depend on what the target does. */
    wake_at_samples(self, self->paused || !stops->threads.count);
    uint64_t tick_ns = stops_end_step(stops);
    return idle ? SYM_MIN(due_ns, tick_ns) : 0;
}

static bool start_perf(struct sampler *sampler, struct sym_text *problem)
{
    struct perf_sampler *self = (struct perf_sampler *)sampler;
    throttle_init(&self->throttle, sampler, true);
    if (sampler->stops_threads) {
        interpreters_init(&self->interpreters, sampler);
        self->follower.on_event = on_event;
        self->follower.on_attach = on_attach;
    }
    if ((self->paused = sampler->paused))
        rings_control(&self->rings, PERF_EVENT_IOC_DISABLE);
    return (wake_at_samples(self, true) || sampler_describe_shortage(errno, problem)) &&
           follower_start(&self->follower, problem);
}

static void finish_perf(struct sampler *sampler)
{
    if (sampler->stops_threads)
        interpreters_finish(&((struct perf_sampler *)sampler)->interpreters);
}

const struct sampler_method perf_method = {
    .number = SYM_SAMPLER_PERF,
    .size = sizeof(struct perf_sampler),
    .tracker_flags = SYM_TRACKER_LATE_READS,
    .open = open_perf,
    .start = start_perf,
    .step = step_perf,
    .finish = finish_perf,
    .close = close_perf,
    .on_stack = on_stack,
    .on_perf = on_perf,
    .on_stale = on_stale,
};
