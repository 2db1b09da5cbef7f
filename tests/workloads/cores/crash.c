/* Parks a thread in waiter > wait_for_ever. Then the main thread, in outer > inner > compare under
 * qsort, prints READY and waits too or, given an argument, aborts. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static sem_t started;
static volatile int sink, aborts;

KEPT static void wait_for_ever(void)
{
    sem_post(&started);
    while (sink >= 0)
        pause();
}

KEPT static void *waiter(void *argument)
{
    wait_for_ever();
    sink++;
    return argument;
}

KEPT static int compare(const void *left, const void *right)
{
    puts("READY");
    fflush(stdout);
    if (aborts)
        abort();
    wait_for_ever();
    return *(const int *)left - *(const int *)right;
}

static inline __attribute__((always_inline)) void inner(void)
{
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof *numbers, compare);
    sink = numbers[0];
}

KEPT static void outer(void)
{
    inner();
}

int main(int argc, char **argv __attribute__((unused)))
{
    pthread_t thread;
    aborts = argc > 1;
    sem_init(&started, 0, 0);
    pthread_create(&thread, NULL, waiter, NULL);
    sem_wait(&started);
    outer();
    return sink;
}
