/* Spins below a frame that is larger than any copy of the stack, on two threads. `left` and `right`
 * take turns to call it, each with a leaf of its own, so a stale outer part would show.
 * With an argument, each call lasts for a tenth of a second of CPU time. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#define NOINLINE __attribute__((noipa))
#define SPIN                                                                                       \
    for (volatile int i = 0; i < 200000; i++)                                                      \
    continue

static clock_t call_time;

static NOINLINE void left_leaf(void)
{
    SPIN;
}

static NOINLINE void right_leaf(void)
{
    SPIN;
}

static NOINLINE int huge(void (*leaf)(void))
{
    volatile char room[1 << 20];
    room[0] = 1;
    clock_t end = clock() + call_time;
    do
        leaf();
    while (clock() < end);
    return room[0];
}

static NOINLINE int left(void)
{
    return huge(left_leaf) + 1;
}

static NOINLINE int right(void)
{
    return huge(right_leaf) + 2;
}

static NOINLINE void *work(void *unused)
{
    while (left() + right())
        continue;
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    call_time = argc > 1 ? CLOCKS_PER_SEC / 10 : 0;
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL))
        return 1;
    puts("READY");
    fflush(stdout);
    return work(NULL) != NULL;
}
