/* Spins in leaf(), under middle() and outer(), on the main thread and then on another. Built with
 * -O0 and -DBARE, middle() alone keeps no frame pointer. The argument is a depth of recursion. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#ifdef BARE
#define MIDDLE __attribute__((optimize("omit-frame-pointer")))
#else
#define MIDDLE
#endif

static void leaf(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
}

MIDDLE static void middle(void)
{
    leaf();
}

static void outer(long depth)
{
    if (depth)
        outer(depth - 1);
    else
        middle();
}

static void *worker(void *depth)
{
    outer((long)depth);
    return NULL;
}

int main(int count, char **arguments)
{
    long depth = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
    pthread_t thread;
    outer(depth);
    return pthread_create(&thread, NULL, worker, (void *)depth) || pthread_join(thread, NULL);
}
