/* Threads that work and wait in turn. Usage: workers THREADS ROUNDS MICROSECONDS.
 *
 * One thread works at a time. Each does MICROSECONDS of work in pooled(), and then the main thread
 * does as much in steady() and waits a moment in epoll_wait(). At the end it prints to standard
 * error how often that call failed, and how often the main thread was switched out as it worked. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <time.h>

#define KEEP __attribute__((noipa))
#define MAX_THREADS 1000

static volatile uint64_t sink;
static long microseconds;
static sem_t turns[MAX_THREADS], done;

static int64_t cpu_microseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void work(void)
{
    for (int64_t start = cpu_microseconds(); cpu_microseconds() - start < microseconds;)
        for (int i = 0; i < 10000; i++)
            sink++;
}

KEEP static void pooled(void)
{
    work();
    sink++;
}

static long count_sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* Returns how often it was stopped, since it never blocks by itself. */
KEEP static long steady(void)
{
    long before = count_sleeps();
    work();
    return count_sleeps() - before;
}

static void *worker(void *turn)
{
    while (!sem_wait(turn)) {
        pooled();
        sem_post(&done);
    }
    abort();
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    long threads = strtol(argv[1], NULL, 10), rounds = strtol(argv[2], NULL, 10);
    microseconds = strtol(argv[3], NULL, 10);
    sem_init(&done, 0, 0);
    for (long i = 0; i < threads; i++) {
        pthread_t thread;
        if (i == MAX_THREADS || sem_init(&turns[i], 0, 0) ||
            pthread_create(&thread, NULL, worker, &turns[i]))
            return 1;
    }
    long failures = 0, stops = 0;
    int poller = epoll_create1(0);
    for (long i = 0; i < rounds; i++) {
        if (threads && (sem_post(&turns[i % threads]) || sem_wait(&done)))
            return 1;
        stops += steady();
        struct epoll_event event;
        failures += epoll_wait(poller, &event, 1, 1) < 0 && errno == EINTR;
    }
    fprintf(stderr, "FAILURES %ld STOPS %ld\n", failures, stops);
    return 0;
}
