/* The samples' clock. */
#ifndef SYMTOOL_SAMPLERS_CLOCK_H
#define SYMTOOL_SAMPLERS_CLOCK_H

#include "cli/clock.h"

static inline uint64_t clock_now(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline void clock_sleep_until(uint64_t time_ns)
{
    struct timespec until = timespec_of(time_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

#endif
