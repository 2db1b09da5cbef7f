/* Two static functions take turns. */
#include <stdio.h>

static volatile unsigned sink;

static __attribute__((noinline)) void scramble(void)
{
    for (unsigned i = 0; i < 300000; i++)
        sink = sink * 31 + i;
}

static __attribute__((noinline)) void greet(void)
{
    puts("READY");
    fflush(stdout);
}

static __attribute__((noinline)) void count(void)
{
    for (unsigned i = 0; i < 300000; i++)
        sink += i;
}

int main(void)
{
    greet();
    for (;;) {
        scramble();
        count();
    }
}
