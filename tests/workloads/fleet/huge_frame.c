/* Spins below a frame that is larger than any copy of the stack, on two threads. `left` and `right`
 * take turns to call it, each with a leaf of its own, so a stale outer part would show. */
#include <pthread.h>
#include <stdio.h>

#define NOINLINE __attribute__((noipa))
#define SPIN                                                                                       \
    for (volatile int i = 0; i < 200000; i++)                                                      \
    continue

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
    leaf();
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

int main(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL))
        return 1;
    puts("READY");
    fflush(stdout);
    return work(NULL) != NULL;
}
