/* Processes that a host may hold. Each prints READY, and runs until its input ends.
 *
 *   spin [DEPTH]          works a tenth of the time; or all of it, under that many calls
 *   prefork MAPS WORKERS  idle workers that share many mappings, and again as many after a line
 *   stuck THREADS         threads that wait uninterruptibly */
#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile unsigned long sink;

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

__attribute__((noinline)) static void compute(void)
{
    for (int i = 0; i < 1000000; i++)
        sink += (unsigned long)i;
}

__attribute__((noinline)) static void descend(int depth, int rest_ms)
{
    if (depth)
        descend(depth - 1, rest_ms);
    else
        while (!poll(&(struct pollfd){0, POLLIN, 0}, 1, rest_ms))
            compute();
    sink++;
}

static void fork_workers(int count)
{
    while (count--) {
        if (!fork()) {
            pause();
            _exit(0);
        }
    }
}

/* The child has a copy of the memory, and its parent waits as for vfork(). */
static void *wait_for_child(void *unused)
{
    if (!syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0)) {
        pause();
        _exit(0);
    }
    return unused;
}

int main(int argc, char **argv)
{
    int count = argc > 2 ? atoi(argv[2]) : 0;
    if (!strcmp(argv[1], "prefork")) {
        for (int fd = open(argv[0], O_RDONLY); count--;)
            if (mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0) == MAP_FAILED)
                return 1;
        fork_workers(atoi(argv[3]));
        say("READY");
        getchar();
        fork_workers(atoi(argv[3]));
        descend(0, 10);
        return 0;
    }
    for (pthread_t thread; !strcmp(argv[1], "stuck") && count; count--)
        pthread_create(&thread, NULL, wait_for_child, NULL);
    say("READY");
    descend(count, count ? 0 : 10);
    return 0;
}
