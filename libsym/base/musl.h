/* What glibc has and musl lacks. On musl, the build includes this before every source file. */
#ifndef BASE_MUSL_H
#define BASE_MUSL_H

#include <elf.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef R_AARCH64_IRELATIVE
#define R_AARCH64_IRELATIVE 1032
#endif

#ifndef STATX_BASIC_STATS /* before musl 1.2.5 */
#include <linux/stat.h>

static inline int statx(int folder, const char *path, int flags, unsigned mask,
                        struct statx *status)
{
    return (int)syscall(SYS_statx, folder, path, flags, mask, status);
}
#endif

#ifndef __GLIBC__
/* musl turns a deadline into a length of time at once, so setting the clock later does no harm. */
static inline int musl_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock,
                                      clockid_t clock, const struct timespec *deadline)
{
    const long long second = 1000000000;
    struct timespec now, until;
    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &until);
    long long nanoseconds = second + until.tv_nsec + deadline->tv_nsec - now.tv_nsec;
    until.tv_sec += deadline->tv_sec - now.tv_sec + nanoseconds / second - 1;
    until.tv_nsec = nanoseconds % second;
    return pthread_cond_timedwait(condition, lock, &until);
}

#define pthread_cond_clockwait musl_cond_clockwait
#endif

#endif
