/* Works for a number of milliseconds of CPU time in each of three places: the main thread, a thread
 * called "deep worker" and a forked child. Stacks vary in depth, and pass through libc, the vDSO
 * and the kernel. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef SEED
#define SEED 1
#endif
#define KEPT __attribute__((noinline))

static long milliseconds;
static volatile unsigned sink;

static KEPT void multiply(void)
{
    for (unsigned i = 0; i < 20000; i++)
        sink = sink * 31 + SEED;
}

static KEPT int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static KEPT void sort(void)
{
    int numbers[200];
    for (int i = 0; i < 200; i++)
        numbers[i] = i * 7919 % 211;
    qsort(numbers, 200, sizeof *numbers, compare);
    sink += (unsigned)numbers[0];
}

static KEPT void tell_time(void)
{
    struct timespec now;
    for (int i = 0; i < 200; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static KEPT void read_zeros(int fd)
{
    static char buffer[1 << 18];
    sink += (unsigned)read(fd, buffer, sizeof buffer);
}

static KEPT void descend(int depth, int fd)
{
    if (depth) {
        descend(depth - 1, fd);
    } else {
        multiply();
        sort();
        tell_time();
        read_zeros(fd);
    }
    sink++;
}

static KEPT void work(void)
{
    int fd = open("/dev/zero", O_RDONLY);
    struct timespec used = {0};
    for (int round = 0; used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds; round++) {
        descend(round % 30, fd);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    close(fd);
}

static KEPT void *run_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "deep worker");
    work();
    return unused;
}

int main(int argc, char **argv)
{
    milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    pid_t child = fork();
    pthread_t thread;
    if (child && pthread_create(&thread, NULL, run_thread, NULL))
        return 1;
    work();
    if (child) {
        pthread_join(thread, NULL);
        waitpid(child, NULL, 0);
    }
    return 0;
}
