/* Times, in nanoseconds. Strict ISO C has no clocks: define _POSIX_C_SOURCE. */
#ifndef LIBSYM_KIT_CLOCK_H
#define LIBSYM_KIT_CLOCK_H

#include <stdint.h>
#include <time.h>

#define SYM_MILLISECOND_NS UINT64_C(1000000)
#define SYM_SECOND_NS UINT64_C(1000000000)

#ifdef CLOCK_MONOTONIC
static inline uint64_t sym_nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SYM_SECOND_NS + (uint64_t)time.tv_nsec;
}

static inline struct timespec sym_timespec(uint64_t ns)
{
    struct timespec time = {(time_t)(ns / SYM_SECOND_NS), (long)(ns % SYM_SECOND_NS)};
    return time;
}

/* 0 if the clock can't be read. */
static inline uint64_t sym_clock_ns(clockid_t clock)
{
    struct timespec now = {0, 0};
    clock_gettime(clock, &now);
    return sym_nanoseconds(now);
}

/* On the clock of a live process's samples. */
static inline uint64_t sym_now_ns(void)
{
    return sym_clock_ns(CLOCK_MONOTONIC);
}

/* For a timeout: the time that is left until then, or none. */
static inline struct timespec sym_time_until(uint64_t time_ns)
{
    uint64_t now = sym_now_ns();
    return sym_timespec(time_ns > now ? time_ns - now : 0);
}
#endif

/* A signal's handler ends the sleep early. */
#if defined(TIMER_ABSTIME) && (!defined(__GLIBC__) || _POSIX_C_SOURCE + 0 >= 200112L)
static inline void sym_sleep_until(uint64_t time_ns)
{
    struct timespec until = sym_timespec(time_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}
#endif

#endif
