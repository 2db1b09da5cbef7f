#include <pthread.h>

void calledBack(int depth);
void enter_c(int depth);
void start_c_thread(void);

static volatile long sink;

__attribute__((noinline)) static void work_in_c(void)
{
    for (long i = 0; i < 2000000; i++)
        sink += i;
}

void enter_c(int depth)
{
    if (depth)
        calledBack(depth);
    else
        work_in_c();
    sink++;
}

static void *c_thread(void *unused)
{
    enter_c(3);
    return unused;
}

void start_c_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, c_thread, NULL);
}
