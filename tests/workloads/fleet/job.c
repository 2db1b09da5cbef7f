/* Runs for 3 ms of CPU time, its start included. Each copy of the program is given its own number,
 * in place of the zeros in the name of its function. */
#include <time.h>

__attribute__((noinline)) void job_00000000(void);

void job_00000000(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 400; clock() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

int main(void)
{
    job_00000000();
    return 0;
}
