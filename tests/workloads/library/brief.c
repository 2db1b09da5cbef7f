/* Runs for 25 ms of CPU time. */
#include <time.h>

static volatile unsigned sink;

__attribute__((noinline)) static void brief_work(void)
{
    for (unsigned i = 0; i < 100000; i++)
        sink += i;
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 40) /* two whole periods at 99 Hz */
        brief_work();
    return 0;
}
