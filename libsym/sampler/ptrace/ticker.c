#include "sampler/ptrace/ticker.h"

#include <libsym/kit/clock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PUNCTUAL_NS 50000
#define SHORTEST_SLICE_NS 100000
#define LEAST_USEFUL_SHARE 0.125
#define MOVE_DELAY_NS 20e6
#define RESET_ON_FORK 1 /* SCHED_FLAG_RESET_ON_FORK */
#define SHORTEST_HURRIED_NS 500000.0
#define BLIND_SPELLS_PER_TICK 10
#define LONGEST_SPACED_NS 8e6
#define LONGEST_BLIND_NS 4e6
#define TICKS_AVERAGED 32

/* The kernel's struct sched_attr, which only recent C libraries declare. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

/* From Linux 6.12, a thread that asks for a short slice preempts others as it wakes. Without timer
 * slack, its timer doesn't fire together with one that wakes a target. */
void ticker_ask_for_prompt_wakeups(void)
{
    prctl(PR_SET_TIMERSLACK, 1L, 0L, 0L, 0L);
    struct scheduling scheduling = {0};
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) ||
        scheduling.policy != SCHED_OTHER)
        return;
    scheduling.flags = RESET_ON_FORK;
    scheduling.runtime = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

/* Ticks come more often as fewer are of use. But the sampler is blind for a while after each stop.
 * If ticks fell into those spells, a thread that works in bursts would be seen mostly early in a
 * burst, before its first stop. */
static double mean_interval(const struct ticker *ticker)
{
    double period = (double)ticker->period_ns;
    double useful = SYM_MAX(ticker->punctual_share * ticker->seen_share, LEAST_USEFUL_SHARE);
    double shortest = SYM_MIN(period, SHORTEST_HURRIED_NS);
    double hurried = SYM_MAX(period * useful, shortest);
    double spaced = SYM_MIN(BLIND_SPELLS_PER_TICK * ticker->blind_ns, LONGEST_SPACED_NS);
    return SYM_MAX(hurried, spaced * ticker->bursty_share);
}

static void add_to_average(double *average, double value)
{
    *average += (value - *average) / TICKS_AVERAGED;
}

/* By half the mean each way, so that no periodic work can stay in step. */
static uint64_t vary(struct ticker *ticker, double mean_ns)
{
    return (uint64_t)((0.5 + erand48(ticker->random)) * mean_ns);
}

static void schedule_next(struct ticker *ticker, uint64_t now)
{
    double mean = mean_interval(ticker);
    ticker->next_ns = SYM_MAX(ticker->next_ns, now - (uint64_t)(mean / 4)) + vary(ticker, mean);
}

void ticker_init(struct ticker *ticker, uint64_t period_ns)
{
    uint64_t now = sym_now_ns();
    *ticker = (struct ticker){.period_ns = period_ns, .punctual_share = 1, .seen_share = 1};
    sched_getaffinity(0, sizeof ticker->cpus, &ticker->cpus);
    memcpy(ticker->random, &now, sizeof ticker->random);
    activity_init(&ticker->own, getpid(), gettid());
    ticker_ask_for_prompt_wakeups();
    schedule_next(ticker, now);
}

void ticker_deinit(struct ticker *ticker)
{
    activity_deinit(&ticker->own);
}

uint64_t ticker_prepare(struct ticker *ticker)
{
    activity_read_times(&ticker->own);
    return ticker->next_ns;
}

bool ticker_take(struct ticker *ticker, struct tick *tick)
{
    uint64_t now = sym_now_ns();
    if (now < ticker->next_ns)
        return false;
    struct schedstat before = ticker->own.times;
    tick->arrived_ns = activity_arrival(&ticker->own);
    activity_read_times(&ticker->own);
    const struct schedstat *after = &ticker->own.times;
    tick->one_cpu = CPU_COUNT(&ticker->cpus) == 1;
    tick->precise = activity_is_precise(&ticker->own);
    /* A tick that fell due while the sampler worked would never see a thread on that CPU. */
    bool waited = after->arrivals != before.arrivals;
    tick->punctual =
        !tick->precise || (waited && after->queued_ns - before.queued_ns < PUNCTUAL_NS);
    add_to_average(&ticker->punctual_share, tick->punctual);
    uint64_t busy_ns = after->cpu_ns + after->queued_ns;
    if (ticker->stopped_any)
        add_to_average(&ticker->blind_ns,
                       SYM_MIN((double)(busy_ns - ticker->busy_ns), LONGEST_BLIND_NS));
    ticker->busy_ns = busy_ns;
    ticker->stopped_any = false;
    schedule_next(ticker, now);
    return true;
}

void ticker_note(struct ticker *ticker, unsigned running, unsigned displaced)
{
    if (CPU_COUNT(&ticker->cpus) == 1 || !(running + displaced))
        return;
    add_to_average(&ticker->seen_share, (double)running / (running + displaced));
    /* A prompt move would hide the start of a burst of work, and show the rest. */
    if (displaced && !ticker->move_at_ns)
        ticker->move_at_ns = sym_now_ns() + vary(ticker, MOVE_DELAY_NS);
}

void ticker_note_stop(struct ticker *ticker, bool had_slept)
{
    add_to_average(&ticker->bursty_share, had_slept);
    ticker->stopped_any = true;
}

void ticker_move(struct ticker *ticker)
{
    if (!ticker->move_at_ns || sym_now_ns() < ticker->move_at_ns)
        return;
    ticker->move_at_ns = 0;
    cpu_set_t others = ticker->cpus;
    CPU_CLR(sched_getcpu(), &others);
    sched_setaffinity(0, sizeof others, &others);
}
