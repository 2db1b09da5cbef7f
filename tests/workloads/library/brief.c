/* Runs for 20 ms of CPU time. */
#include <time.h>

static volatile unsigned sink;

__attribute__((noinline)) static void brief_work(void)
{
    for (unsigned i = 0; i < 100000; i++)
        sink += i;
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 50)
        brief_work();
    return 0;
}
