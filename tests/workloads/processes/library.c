/* One library under several names: build with -DNAME=... All have the same layout, so that one can
 * take another's place at the same address. */
#include <time.h>

#ifndef NAME
#define NAME alpha
#endif

static volatile unsigned long sink;

__attribute__((noinline)) static void NAME(void)
{
    for (int i = 0; i < 200000; i++)
        sink++;
}

/* Uses this much of the thread's CPU time. A long run seldom reads the clock, since a busy machine
 * preempts a thread mostly in that call, and ptrace then finds it there. */
void work(long milliseconds);
void work(long milliseconds)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (long calls = 1 + milliseconds / 1000; calls; calls--)
            NAME();
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 <
             milliseconds);
}
