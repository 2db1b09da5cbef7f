/* Built twice, with and without -DLEFT, and run as `left RIGHT`: processes that fork, exec each
 * other's program and are killed, for ever. Where one program has the function that it runs, the
 * other has never_run(). */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHILDREN 3
#define WORKER(name)                                                                               \
    __attribute__((noipa, used)) static void name(void)                                            \
    {                                                                                              \
        for (volatile int left = rand() % 1000000; left; left--)                                   \
            continue;                                                                              \
    }

#ifdef LEFT
WORKER(left_work)
WORKER(never_run)
#define work left_work
#else
WORKER(never_run)
WORKER(right_work)
#define work right_work
#endif

static void *exec_other(void *programs)
{
    char **argv = programs;
    work();
    execl(argv[1], argv[1], argv[0], "child", NULL);
    _exit(1);
}

static void live_briefly(char **argv)
{
    pthread_t thread;
    srand((unsigned)getpid() ^ (unsigned)clock());
    work();
    if (rand() % 4 == 0 && fork() == 0) {
        work();
        _exit(0);
    }
    if (rand() % 4 == 0 && pthread_create(&thread, NULL, exec_other, argv) == 0)
        for (;;)
            work();
    exec_other(argv);
}

int main(int argc, char **argv)
{
    if (argc > 2)
        live_briefly(argv);
    puts("READY");
    fflush(stdout);
    for (pid_t children[CHILDREN] = {0};; usleep(5000)) {
        pid_t *child = &children[rand() % CHILDREN];
        if (*child > 0 && kill(*child, SIGKILL) == 0)
            waitpid(*child, NULL, 0);
        if ((*child = fork()) == 0)
            live_briefly(argv);
    }
}
