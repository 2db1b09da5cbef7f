/* Long waits in threads that also wait often. The first argument names the scene. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline)) static
#define NO_TAIL_CALL __asm__ volatile("")
#define MILLISECOND 1000000
#define MAX_THREADS 4096

static long rounds;
static atomic_bool done;
static atomic_long sleeps;

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

static void await_line(void)
{
    char line[16];
    if (!fgets(line, sizeof line, stdin))
        exit(0);
}

static pthread_t start(void *(*body)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    if (pthread_create(&thread, &attributes, body, NULL))
        exit(1);
    return thread;
}

FRAME void long_sleep(long milliseconds)
{
    usleep((useconds_t)(milliseconds * 1000));
    NO_TAIL_CALL;
}

FRAME void burst(int count)
{
    while (count--)
        usleep(50);
    NO_TAIL_CALL;
}

/* ---- Many threads that each sleep some times, with 16 KB of stack in use ---- */

static long times_blocked(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void *sleep_in_rounds(void *unused)
{
    volatile char ballast[16 << 10];
    for (size_t i = 0; i < sizeof ballast; i += 1024)
        ballast[i] = 1;
    for (long round = 0; round < rounds; round++) {
        /* A thread that is preempted just after setting its timer may never block. */
        long before = times_blocked();
        long_sleep(20);
        sleeps += times_blocked() > before;
    }
    return ballast[0] ? unused : NULL;
}

static void crowd(long count)
{
    static pthread_t threads[MAX_THREADS];
    count = count < MAX_THREADS ? count : MAX_THREADS;
    for (long i = 0; i < count; i++)
        threads[i] = start(sleep_in_rounds);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("SLEPT %ld\n", (long)sleeps);
}

/* ---- A thread that yields its CPU often, to a rival that now and then keeps it ---- */

static void *rival(void *unused)
{
    for (long round = 0; round < rounds; round++) {
        for (int i = 0; i < 300; i++)
            sched_yield();
        for (int64_t end = now() + 30 * MILLISECOND; now() < end;)
            continue;
    }
    done = 1;
    return unused;
}

FRAME void give_way(void)
{
    while (!done)
        sched_yield();
    NO_TAIL_CALL;
}

static void preempted(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) ||
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1})) {
        say("REFUSED");
        exit(0);
    }
    start(rival);
    give_way();
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    rounds = strtol(argv[2], NULL, 10);
    say("READY");
    await_line();
    if (!strcmp(argv[1], "crowd") && argc > 3) {
        crowd(strtol(argv[3], NULL, 10));
    } else if (!strcmp(argv[1], "preempted")) {
        preempted();
    } else {
        burst(300);
        say("BLOCKING");
        long_sleep(3600 * 1000L);
    }
    say("DONE");
    await_line();
    return 0;
}
