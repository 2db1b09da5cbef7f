/* The main thread takes each task's name: taskA() runs only under "task-A", and taskB() under
 * "task-B". Output: "READY". */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void work(void)
{
    for (double end = now() + 0.038; now() < end;)
        continue;
    usleep(12000);
}

static void taskA(void)
{
    work();
}

static void taskB(void)
{
    work();
}

int main(void)
{
    puts("READY");
    fflush(stdout);
    for (;;) {
        pthread_setname_np(pthread_self(), "task-A");
        taskA();
        pthread_setname_np(pthread_self(), "task-B");
        taskB();
    }
}
