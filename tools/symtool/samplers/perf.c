/* The perf sampler. The kernel copies registers and a fixed span of stack at each sample. An
 * interpreter's frames lie outside that span. Where stops are allowed, they take the place of an
 * interpreter's samples. Otherwise its frames are read late, so every sample wakes us. */
#include "cli/messages.h"
#include "samplers/follower.h"
#include "samplers/interpreters.h"
#include "samplers/machine.h"
#include "samplers/throttle.h"
#include "samplers/tracer.h"

#include <errno.h>
#include <unistd.h>

#define STACK_COPY 65528U /* the most that a record can hold */
#define SMALLEST_RING (128U << 10)
#define LARGEST_RING (8U << 20)
#define ALL_RINGS_BUDGET (128U << 20)
#define SAMPLES_PER_RING 16
#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, from Linux 6.0 */

struct sample_record {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t time_ns;
    uint64_t chain_count;
    uint64_t
        words[]; /* the chain; the registers' ABI and values; the stack's size, bytes and use */
};

struct lost_record {
    struct perf_event_header header;
    uint64_t id, count;
};

struct perf_sampler {
    struct sampler base;
    struct follower follower;
    struct rings rings;
    struct interpreters *interpreters; /* or NULL, if nothing is to be stopped */
    struct throttle throttle;
    struct sym_map last_sampled; /* by thread, where events overlap */
    uint64_t taken, lost;
    uint64_t replaced;    /* of those taken, by stops */
    size_t first_watched; /* the place of the rings among the recording's descriptors */
    bool paused, running; /* what was asked for, and whether the events may be on */
};

static size_t largest_ring(void)
{
    size_t size = LARGEST_RING;
    while (size > SMALLEST_RING && size * (size_t)perf_cpu_count() > ALL_RINGS_BUDGET)
        size /= 2;
    return size;
}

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
    if (attributes->exclude_kernel)
        self->base.limitation = "time in the kernel isn't sampled; for that, run with sudo, or "
                                "run: sudo sysctl kernel.perf_event_paranoid=1";
}

static bool open_perf(struct sampler *sampler, struct sym_text *problem)
{
    struct perf_sampler *self = (struct perf_sampler *)sampler;
    if (!follower_open(&self->follower, &sampler->options, problem))
        return false;
    int error = rings_open(&self->rings, SMALLEST_RING, largest_ring());
    if (!error) {
        struct perf_event_attr attributes = {
            .type = PERF_TYPE_SOFTWARE,
            .config = PERF_COUNT_SW_CPU_CLOCK,
            .sample_period = sampler->period_ns,
            .sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
            .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | FORMAT_LOST,
            .exclude_callchain_user = 1,
            .sample_regs_user = REGISTER_MASK,
            .sample_stack_user = SYM_MIN(STACK_COPY, self->rings.ring_size / SAMPLES_PER_RING),
        };
        adapt_to_kernel(self, &attributes);
        error = rings_attach(&self->rings, attributes, sampler->options.pid,
                             sampler->options.before_exec);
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
    throttle_deinit(&self->throttle);
    rings_close(&self->rings);
    follower_close(&self->follower);
    sym_map_free(&self->last_sampled);
}

/* Each event fires once in a period of its thread's time on its CPU. A sample that comes sooner is
 * from a second event. */
static bool is_duplicate(struct perf_sampler *self, const struct sample_record *record)
{
    const size_t most_remembered = 65536;
    if (!self->rings.overlapping)
        return false;
    uint64_t key = (uint64_t)self->rings.current->cpu << 32 | (uint32_t)record->tid;
    if (record->time_ns - sym_map_get(&self->last_sampled, key) < self->base.period_ns / 8 * 7)
        return true;
    if (self->last_sampled.count >= most_remembered)
        sym_map_free(&self->last_sampled);
    sym_map_put(&self->last_sampled, key, record->time_ns);
    return false;
}

static void decode(const struct sample_record *record, struct sym_sample *sample,
                   struct sym_window *stack)
{
    const uint64_t *word = record->words, *chain_end = word + record->chain_count;
    while (word < chain_end && *word >= PERF_CONTEXT_MAX)
        word++;
    sample->kernel_chain = word;
    sample->kernel_count = (size_t)(chain_end - word);

    word = chain_end;
    if (*word++ != PERF_SAMPLE_REGS_ABI_64)
        return;
    for (int i = 0; i < __builtin_popcountll(REGISTER_MASK); i++) {
        sample->registers.value[REGISTER_SLOT(i)] = *word++;
        sample->registers.known |= 1ULL << REGISTER_SLOT(i);
    }
    uint64_t reserved = *word++;
    uint64_t copied = reserved ? word[reserved / sizeof *word] : 0;
    *stack = (struct sym_window){sample->registers.value[SP_SLOT], copied, word};
    sample->windows = stack;
    sample->window_count = copied > 0;
    /* Inside exec, the registers are still the previous program's, whose stack has gone. */
    if (!copied && sample->kernel_count && MAY_BE_IN_EXEC(sample->registers.value))
        sample->registers.known = 0;
}

static void handle_sample(struct perf_sampler *self, const struct sample_record *record)
{
    self->running = true; /* an exec turns the events on, even in a pause */
    if (self->paused || !follower_admit(&self->follower, record->pid, record->time_ns) ||
        is_duplicate(self, record))
        return;
    if (self->interpreters &&
        interpreters_replace(self->interpreters, record->pid, record->tid, record->time_ns)) {
        self->replaced++;
        return;
    }
    struct sym_window stack;
    struct sym_sample sample = {sizeof sample, .tid = record->tid, .time_ns = record->time_ns};
    decode(record, &sample, &stack);
    follower_push_sample(&self->follower, record->pid, &sample, self->base.period_ns);
}

/* Samples that stops would have replaced are no loss. */
static void push_lost(struct perf_sampler *self, uint64_t time_ns, uint64_t count)
{
    if (self->replaced)
        count -= count * self->replaced / self->taken;
    recording_push_lost(self->follower.recording, time_ns, count);
}

/* Returns the time up to which all has been pushed. */
static uint64_t drain(struct perf_sampler *self)
{
    uint64_t now = clock_now(), time_ns;
    for (const struct perf_event_header *record;
         (record = rings_next(&self->rings, now, &time_ns));) {
        if (record->type == PERF_RECORD_SAMPLE) {
            self->taken++;
            handle_sample(self, (const struct sample_record *)record);
        } else if (record->type == PERF_RECORD_LOST) {
            uint64_t count = ((const struct lost_record *)record)->count;
            self->lost += count;
            push_lost(self, time_ns, count);
        } else if (throttle_record_of(record)) {
            throttle_take(&self->throttle, self->follower.recording, throttle_record_of(record),
                          !self->paused);
        }
    }
    follower_advance(&self->follower, now);
    throttle_settle(&self->throttle, self->follower.recording, &self->rings,
                    self->taken + self->lost);
    return now;
}

/* A ring reports a loss only with the next record that fits, which may never come. */
static uint64_t unreported_losses(const struct perf_sampler *self)
{
    uint64_t total = 0;
    for (size_t i = 0; i < self->rings.events.count; i++) {
        struct {
            uint64_t value, running_ns, lost;
        } counts;
        if (read(self->rings.events.items[i], &counts, sizeof counts) == sizeof counts)
            total += counts.lost;
    }
    return total > self->lost ? total - self->lost : 0;
}

static void obey_pause(struct perf_sampler *self, bool paused)
{
    if (paused ? self->running || !self->paused : self->paused)
        rings_control(&self->rings, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE);
    self->paused = paused;
    self->running = !paused;
}

/* False if more may be waiting. A stopped thread's mappings must be known before its capture. */
static bool answer_stops(struct perf_sampler *self)
{
    struct stops *stops = &self->interpreters->stops;
    siginfo_t report;
    for (int i = 0; i < REPORTS_PER_ROUND; i++) {
        if (!tracer_peek(0, &report))
            return true;
        if (report.si_code != CLD_TRAPPED) {
            stops_reap(stops, report.si_pid);
            continue;
        }
        uint64_t now = drain(self);
        const struct stoppable *thread = stops_find(stops, report.si_pid);
        stops_answer(stops, &report,
                     thread ? follower_admit(&self->follower, thread->activity.pid, now) : NULL);
    }
    return false;
}

/* Ticks come often enough to drain the rings. If samples woke us too, we would be busy, and miss
 * ticks, at moments that depend on what the target does. */
static void wake_at_samples(struct perf_sampler *self, bool wanted)
{
    struct pollfd *watched = self->follower.recording->watched.items + self->first_watched;
    for (size_t i = 0; i < self->rings.cpus.count; i++)
        watched[i].fd = wanted ? self->rings.cpus.items[i].fd : -1;
}

static bool wait_for_samples(struct perf_sampler *self)
{
    uint64_t until_ns = clock_now() + SECOND_NS;
    if (!self->interpreters)
        return recording_wait(self->follower.recording, until_ns);
    interpreters_review(self->interpreters);
    bool idle = answer_stops(self);
    wake_at_samples(self, self->paused || !self->interpreters->stops.threads.count);
    return stops_wait(&self->interpreters->stops, idle ? until_ns : 0);
}

static int take_samples(struct perf_sampler *self, struct recording *recording)
{
    self->first_watched = recording->watched.count;
    if (rings_watch(&self->rings, recording) || !follower_start(&self->follower, recording))
        return message_out_of_memory();
    throttle_init(&self->throttle, self->base.period_ns, true);
    obey_pause(self, recording->paused);
    recording_begin(recording);
    while (wait_for_samples(self)) {
        drain(self);
        obey_pause(self, recording->paused);
    }
    rings_control(&self->rings, PERF_EVENT_IOC_DISABLE);
    drain(self);
    push_lost(self, clock_now(), unreported_losses(self));
    return STATUS_OK;
}

static int sample_with_stops(void *user)
{
    struct perf_sampler *self = user;
    struct interpreters interpreters;
    interpreters_init(&interpreters, self->follower.recording, self->base.period_ns);
    self->follower.observe = interpreters_observe;
    self->follower.user = self->interpreters = &interpreters;
    int status = take_samples(self, self->follower.recording);
    self->follower.observe = NULL;
    self->follower.user = self->interpreters = NULL;
    interpreters_finish(&interpreters);
    return status;
}

static int run_perf(struct sampler *sampler, struct recording *recording)
{
    struct perf_sampler *self = (struct perf_sampler *)sampler;
    self->follower.recording = recording;
    return sampler->stops_interpreters ? tracer_run(sample_with_stops, self)
                                       : take_samples(self, recording);
}

const struct sampler_type perf_sampler = {
    .name = "perf",
    .size = sizeof(struct perf_sampler),
    .process_flags = SYM_PROCESS_EVENTS,
    .open = open_perf,
    .run = run_perf,
    .close = close_perf,
};
