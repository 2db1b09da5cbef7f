/* Threads that wait in known ways. The first argument names the scene. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline)) static
#define NO_TAIL_CALL __asm__ volatile("")

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static int there[2], back[2];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void check(long result)
{
    if (result < 0) {
        perror("waits");
        exit(1);
    }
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

static pthread_t start(void *(*body)(void *), const char *name)
{
    pthread_t thread;
    check(-pthread_create(&thread, NULL, body, NULL));
    pthread_setname_np(thread, name);
    return thread;
}

FRAME void compute(double seconds)
{
    for (double end = now() + seconds; now() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

FRAME void nap(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
    NO_TAIL_CALL;
}

FRAME void contend(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    NO_TAIL_CALL;
}

/* ---- Computing, sleeping and a lock, in turn ---- */

static void *hold(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        pthread_barrier_wait(&barrier);
        nap(0.6);
        pthread_mutex_unlock(&lock);
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

static void phases(int rounds)
{
    double spent[3] = {0};
    pthread_barrier_init(&barrier, NULL, 2);
    start(hold, "holder");
    for (int round = 0; round < rounds; round++) {
        pthread_barrier_wait(&barrier);
        double began = now();
        compute(0.1);
        double computed = now();
        nap(0.2);
        double slept = now();
        contend();
        spent[2] += now() - slept;
        spent[1] += slept - computed;
        spent[0] += computed - began;
        pthread_barrier_wait(&barrier);
    }
    printf("SPENT %f %f %f\n", spent[0], spent[1], spent[2]);
}

/* ---- One thread for each cause, blocked for good. An interruption ends the process. ---- */

static void *on_lock(void *unused)
{
    contend();
    return unused;
}

static void *on_sleep(void *unused)
{
    check(nanosleep(&(struct timespec){3600}, NULL));
    return unused;
}

static void *on_poll(void *unused)
{
    check(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1));
    return unused;
}

static void *on_file(void *unused)
{
    int ends[2];
    check(pipe(ends));
    check(read(ends[0], &(char){0}, 1));
    return unused;
}

static void *on_network(void *unused)
{
    int ends[2];
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    check(read(ends[0], &(char){0}, 1));
    return unused;
}

static void *on_other(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    check(sigwaitinfo(&none, NULL));
    return unused;
}

static void causes(void)
{
    pthread_mutex_lock(&lock);
    start(on_lock, "lock");
    start(on_sleep, "sleep");
    start(on_poll, "poll");
    start(on_file, "file");
    start(on_network, "network");
    start(on_other, "other");
    say("BLOCKED");
    await_line();
}

/* ---- A thread that is renamed while it is blocked ---- */

static void *work_and_block(void *unused)
{
    compute(0.2);
    return on_sleep(unused);
}

static void renamed(void)
{
    pthread_t thread = start(work_and_block, "old");
    say("BLOCKED");
    await_line();
    check(-pthread_setname_np(thread, "new"));
    say("RENAMED");
    await_line();
}

/* ---- A storm of switches on one CPU, and then one long sleep ---- */

static void *echo(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1;)
        check(write(back[1], &byte, 1));
    return unused;
}

FRAME void exchange(void)
{
    char byte = 0;
    check(write(there[1], &byte, 1));
    check(read(back[0], &byte, 1));
    NO_TAIL_CALL;
}

static void storm(double seconds)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    check(sched_setaffinity(0, sizeof one, &one));
    check(pipe(there));
    check(pipe(back));
    start(echo, "echo");
    long exchanges = 0;
    double began = now();
    for (; now() < began + seconds; exchanges++)
        exchange();
    double stormed = now(), cpu = (double)clock() / CLOCKS_PER_SEC;
    nap(1);
    printf("SPENT %f %f %ld %f\n", stormed - began, now() - stormed, exchanges, cpu);
}

/* ---- Busy threads, and a zygote whose child rewrites its command line ---- */

static void *spin(void *unused)
{
    for (;;)
        compute(1);
    return unused;
}

static void zygote(char *title)
{
    for (const char *const *role = (const char *const[]){"role=worker", "role=helper", NULL}; *role;
         role++) {
        pid_t child = fork();
        if (!child) {
            nap(0.05);
            strncpy(title, *role, strlen(title));
            start(spin, "pool-1");
            start(spin, "janitor");
            spin(NULL);
        }
        printf("CHILD %d\n", child);
        fflush(stdout);
    }
    spin(NULL);
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    double number = argc > 2 ? strtod(argv[2], NULL) : 0;
    say("READY");
    if (!strcmp(scene, "spin"))
        spin(NULL);
    await_line();
    if (!strcmp(scene, "phases"))
        phases((int)number);
    else if (!strcmp(scene, "causes"))
        causes();
    else if (!strcmp(scene, "renamed"))
        renamed();
    else if (!strcmp(scene, "storm"))
        storm(number);
    else if (!strcmp(scene, "zygote") && argc > 2)
        zygote(argv[2]);
    return 0;
}
