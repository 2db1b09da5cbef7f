#include "sampler/perf/throttle.h"

#include <unistd.h>

#define SETTLE_INTERVAL_NS (250 * SYM_MILLISECOND_NS)

void throttle_init(struct throttle *throttle, struct sampler *sampler, bool follows_threads)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    *throttle = (struct throttle){sampler, sym_nanoseconds(tick), follows_threads};
}

static void count_up_to(struct sampler *sampler, uint64_t total)
{
    if (total <= sampler->throttled)
        return;
    sampler->lost += total - sampler->throttled;
    sampler->throttled = total;
}

/* Only the two ends of a stop show what ran, so each stands for half of it. Time beyond one tick
 * was spent idle, since a tick would have ended the stop. */
void throttle_take(struct throttle *throttle, uint64_t length_ns, unsigned target_ends)
{
    throttle->missed_ns += SYM_MIN(length_ns, throttle->tick_ns) * target_ends / 2;
    if (!throttle->follows_threads)
        count_up_to(throttle->sampler, throttle->missed_ns / throttle->sampler->period_ns);
}

static uint64_t running_time(const struct rings *rings)
{
    uint64_t total_ns = 0;
    for (size_t i = 0; i < rings->events.count; i++) {
        struct {
            uint64_t value, running_ns, lost;
        } counts = {0};
        if (read(rings->events.items[i], &counts, sizeof counts) > 0)
            total_ns += counts.running_ns;
    }
    return total_ns;
}

/* A thread that leaves its CPU stays throttled until it is back, so the records give only an upper
 * bound. The CPU time for which no sample came is another. */
void throttle_settle(struct throttle *throttle, const struct rings *rings, uint64_t fired)
{
    struct sampler *sampler = throttle->sampler;
    uint64_t missed = throttle->missed_ns / sampler->period_ns;
    if (missed <= sampler->throttled ||
        (!sampler->paused && sym_now_ns() < throttle->measured_ns + SETTLE_INTERVAL_NS))
        return;
    /* While the timers run, `fired` covers all the time of the last reading, but not of this one.
     */
    uint64_t earlier_ns = throttle->running_ns;
    throttle->running_ns = running_time(rings);
    throttle->measured_ns = sym_now_ns();
    uint64_t due = (sampler->paused ? throttle->running_ns : earlier_ns) / sampler->period_ns;
    if (due > fired)
        count_up_to(sampler, SYM_MIN(missed, due - fired));
}
