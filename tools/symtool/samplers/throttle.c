#include "samplers/throttle.h"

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

/* Only the two ends of a stop show what ran, so each stands for half of it. A stop that outlasts a
 * tick was spent asleep, since a tick would have ended it: an idle CPU has no ticks, and a thread's
 * timer restarts when the thread next runs. */
static uint64_t target_time(const struct throttle *throttle, uint64_t length_ns, bool at_start,
                            bool at_end)
{
    if (length_ns > throttle->tick_ns + throttle->tick_ns / 4) {
        length_ns = throttle->tick_ns;
        at_end &= !throttle->follows_threads;
    }
    return length_ns * (at_start + at_end) / 2;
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
    throttle->missed_ns += target_time(throttle, record->time_ns - since_ns, stop & 1, is_target);
    uint64_t count = throttle->missed_ns / throttle->period_ns;
    throttle->missed_ns %= throttle->period_ns;
    if (count)
        recording_push(
            recording,
            &(struct event){.type = EVENT_THROTTLED, .time_ns = record->time_ns, .count = count});
}
