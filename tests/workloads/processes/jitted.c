/* Is run by LLVM's JIT. The sort calls back into generated code. */
#include <stdio.h>
#include <stdlib.h>

volatile long sink;

static inline __attribute__((always_inline)) void inlined_loop(void)
{
    while (sink >= 0)
        sink++;
}

static __attribute__((noinline)) int compare(const void *left, const void *right)
{
    puts("READY");
    fflush(stdout);
    inlined_loop();
    return left != right;
}

__attribute__((noinline)) void sorts(int count)
{
    volatile long room[count + 10];
    room[0] = 0;
    qsort((int[]){2, 1}, 2, sizeof(int), compare);
    sink = room[0];
}

int main(int argc, char **argv)
{
    sorts(argc);
    return !argv;
}
