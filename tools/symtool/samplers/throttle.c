#include "samplers/throttle.h"

#include <unistd.h>

#define SETTLE_INTERVAL_NS (250 * MILLISECOND_NS)
#define MOST_STOPPED 65536 /* a thread that exits while throttled leaves its entry behind */

void throttle_init(struct throttle *throttle, uint64_t period_ns, bool follows_threads)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    *throttle = (struct throttle){period_ns, (uint64_t)tick.tv_nsec, follows_threads};
}

void throttle_deinit(struct throttle *throttle)
{
    sym_map_free(&throttle->stopped);
}

static void count_up_to(struct throttle *throttle, struct recording *recording, uint64_t total,
                        uint64_t time_ns)
{
    if (total <= throttle->counted)
        return;
    recording_push(recording, &(struct event){.type = EVENT_THROTTLED,
                                              .time_ns = time_ns,
                                              .count = total - throttle->counted});
    throttle->counted = total;
}

void throttle_take(struct throttle *throttle, struct recording *recording,
                   const struct throttle_record *record, bool is_target)
{
    if (record->header.type == PERF_RECORD_THROTTLE) {
        if (throttle->stopped.count >= MOST_STOPPED)
            sym_map_free(&throttle->stopped);
        sym_map_put(&throttle->stopped, record->stream_id, record->time_ns << 1 | is_target);
        return;
    }
    uint64_t stop = sym_map_get(&throttle->stopped, record->stream_id), since_ns = stop >> 1;
    sym_map_remove(&throttle->stopped, record->stream_id);
    if (!stop || record->time_ns < since_ns)
        return;
    /* Only the two ends of a stop show what ran, so each stands for half of it. Time beyond one
     * tick was spent idle, since a tick would have ended the stop. */
    uint64_t length_ns = SYM_MIN(record->time_ns - since_ns, throttle->tick_ns);
    throttle->missed_ns += length_ns * ((stop & 1) + is_target) / 2;
    if (!throttle->follows_threads)
        count_up_to(throttle, recording, throttle->missed_ns / throttle->period_ns,
                    record->time_ns);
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
void throttle_settle(struct throttle *throttle, struct recording *recording,
                     const struct rings *rings, uint64_t fired)
{
    uint64_t missed = throttle->missed_ns / throttle->period_ns;
    if (missed <= throttle->counted ||
        (!recording->ending && clock_now() < throttle->measured_ns + SETTLE_INTERVAL_NS))
        return;
    /* While the timers run, `fired` covers all the time of the last reading, but not of this one.
     */
    uint64_t earlier_ns = throttle->running_ns;
    throttle->running_ns = running_time(rings);
    throttle->measured_ns = clock_now();
    uint64_t due = (recording->ending ? throttle->running_ns : earlier_ns) / throttle->period_ns;
    if (due > fired)
        count_up_to(throttle, recording, SYM_MIN(missed, due - fired), throttle->measured_ns);
}
