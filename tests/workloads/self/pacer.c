/* Preloaded before self_profiler.so, this signals the main thread far more often than a CPU timer
 * can. PACE is "HZ SAMPLES": it begins at SIGUSR1, and ends the process after so many captures,
 * whose mean CPU time in nanoseconds it prints. Any other capture fails. */
#include <dlfcn.h>
#include <libsym/self.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static __typeof__(sym_capture_signal) *capture;
static atomic_long wanted, taken, spent_ns;
static sem_t enough;

static long cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int sym_capture_signal(sym_process *self, const void *ucontext, void *record, size_t capacity,
                       size_t *length)
{
    if (taken >= wanted)
        return *length = 0, SYM_EAGAIN;
    /* The first interval is the cost of reading the clock. */
    long first = cpu_ns(), second = cpu_ns();
    int error = capture(self, ucontext, record, capacity, length);
    long own_ns = cpu_ns() - second - (second - first);
    spent_ns += own_ns;
    if (++taken == wanted)
        sem_post(&enough);
    return error;
}

static void *pace(void *start)
{
    char *rest;
    int signal;
    long period_us = 1000000 / strtol(getenv("PACE") ?: "1", &rest, 10);
    sigwait(start, &signal);
    wanted = strtol(rest, NULL, 10);
    struct sigaction profiler;
    sigaction(SIGPROF, NULL, &profiler);
    sigaddset(&profiler.sa_mask, SIGPROF);
    sigaddset(&profiler.sa_mask, SIGALRM);
    sigaction(SIGPROF, &profiler, NULL);
    sigaction(SIGALRM, &profiler, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, period_us}, {0, period_us}}, NULL);
    sem_wait(&enough);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    printf("CAPTURE %ld\n", spent_ns / taken);
    exit(0);
}

__attribute__((constructor)) static void begin(void)
{
    static sigset_t start;
    sigset_t all, before;
    pthread_t thread;
    capture = dlsym(RTLD_NEXT, "sym_capture_signal");
    sem_init(&enough, 0, 0);
    sigaddset(&start, SIGUSR1);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_create(&thread, NULL, pace, &start);
    sigaddset(&before, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
