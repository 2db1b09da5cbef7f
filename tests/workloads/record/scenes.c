/* Targets for the tests of record and dump. Usage: scenes NAME [NUMBER]. Each prints READY, and
 * those that change wait for a line of input first. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))
#define MS 1000000
#define FOREVER INT64_MAX

static volatile uint64_t sink;
static volatile sig_atomic_t signals_taken;
static long number;

static void say(const char *word, long value)
{
    printf("%s %ld\n", word, value);
    fflush(stdout);
}

static void await_line(void)
{
    for (char c = 0; c != '\n';)
        if (read(STDIN_FILENO, &c, 1) != 1)
            exit(0);
}

static int64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

KEEP static void burn(int64_t cpu_ns)
{
    for (int64_t start = now(CLOCK_THREAD_CPUTIME_ID);
         now(CLOCK_THREAD_CPUTIME_ID) - start < cpu_ns;)
        for (int i = 0; i < 100000; i++)
            sink++;
}

static pthread_t start(void *(*body)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, NULL))
        abort();
    return thread;
}

KEEP static void *spinner(void *unused)
{
    pthread_setname_np(pthread_self(), "spinner");
    burn(FOREVER);
    return unused;
}

/* A ptrace stop makes this call fail. */
KEEP static void *waiter(void *unused)
{
    static int poller;
    if (!poller)
        poller = epoll_create1(0);
    pthread_setname_np(pthread_self(), "waiter");
    for (struct epoll_event event; epoll_wait(poller, &event, 1, -1) < 0 && errno == EINTR;)
        say("INTERRUPTED", 0);
    return unused;
}

KEEP static void *worker(void *unused)
{
    burn(number * MS);
    return unused;
}

static void crowd(void)
{
    for (long i = 0; i < number; i++)
        start(waiter);
    start(spinner);
    say("READY", 0);
    await_line();
    say("DONE", 0);
}

static void spin(void)
{
    say("READY", 0);
    burn(number ? number * MS : FOREVER);
    sink++;
}

KEEP static void forked_child(void)
{
    burn(number * MS);
    _exit(0);
}

/* Spins until a line comes; then a thread, a child and a program each work for a while. */
static void family(void)
{
    pthread_t first = start(spinner);
    say("READY", 0);
    await_line();
    pthread_detach(first);
    pthread_join(start(worker), NULL);
    if (fork() == 0)
        forked_child();
    wait(NULL);
    if (fork() == 0) {
        char milliseconds[24];
        snprintf(milliseconds, sizeof milliseconds, "%ld", number);
        execl("/proc/self/exe", "scenes", "spin", milliseconds, NULL);
    }
    wait(NULL);
}

KEEP static void *execer(void *unused)
{
    burn(100 * MS);
    execl("/proc/self/exe", "scenes", "spin", "200", NULL);
    return unused;
}

static void thread_execs(void)
{
    pthread_join(start(execer), NULL);
}

static void headless(void)
{
    start(spinner);
    say("READY", 0);
    pthread_exit(NULL);
}

/* Each child ends before it has used one period of CPU time. */
static void brief(void)
{
    long children = number;
    number = 2;
    for (long i = 0; i < children; i++) {
        if (fork() == 0)
            forked_child();
        wait(NULL);
    }
}

/* Each level has 1 KB of stack, and the innermost leaves pages untouched. */
KEEP static void hollow(void)
{
    volatile char pages[32768];
    pages[0] = 0;
    spin();
    sink += pages[0];
}

KEEP static void descend(long levels)
{
    volatile char frame[1000];
    frame[0] = 1;
    if (levels > 1)
        descend(levels - 1);
    else
        hollow();
    sink += frame[0];
}

KEEP static void *deep_thread(void *unused)
{
    long levels = number;
    number = 0;
    descend(levels);
    return unused;
}

static void deep(void)
{
    pthread_join(start(deep_thread), NULL);
}

KEEP static void handler(int signal)
{
    spin();
    sink += signal;
}

KEEP static void signal_stack(void)
{
    static char memory[65536];
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    sink++;
}

static void count_signal(int signal)
{
    signals_taken += signal == SIGRTMIN;
}

/* Counts queued signals, which are never merged. */
static void signals(void)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = count_signal}, NULL);
    say("READY", 0);
    while (signals_taken < number)
        sink++;
    say("TAKEN", signals_taken);
    burn(FOREVER);
}

KEEP static void await_half(int64_t half)
{
    while (now(CLOCK_MONOTONIC) / (MS / 2) % 2 == half)
        sink++;
}

KEEP static void even_half(void)
{
    await_half(0);
    sink++;
}

KEEP static void odd_half(void)
{
    await_half(1);
    sink++;
}

/* Repeats exactly 1,000 times a second. */
static void periodic(void)
{
    say("READY", 0);
    for (;;) {
        even_half();
        odd_half();
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"crowd", crowd},       {"spin", spin},
        {"family", family},     {"thread-execs", thread_execs},
        {"headless", headless}, {"brief", brief},
        {"deep", deep},         {"signal-stack", signal_stack},
        {"signals", signals},   {"periodic", periodic},
    };
    number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}
