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

/* Uses this much of the thread's CPU time. */
void work(long milliseconds);
void work(long milliseconds)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        NAME();
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 <
             milliseconds);
}
