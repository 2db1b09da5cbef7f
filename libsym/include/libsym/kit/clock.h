/* The clock of a live process's samples. Strict ISO C has none: define _POSIX_C_SOURCE. */
#ifndef LIBSYM_KIT_CLOCK_H
#define LIBSYM_KIT_CLOCK_H

#include <stdint.h>
#include <time.h>

#ifdef CLOCK_MONOTONIC
static inline uint64_t sym_now_ns(void)
{
    struct timespec now = {0, 0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}
#endif

#endif
