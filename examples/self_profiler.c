/* Profiles the program that it is loaded into, on SIGPROF, and writes folded stacks at its exit.
 *     cc -shared -fPIC self_profiler.c $(pkg-config --cflags --libs libsym) -o self_profiler.so
 *     SELF_PROFILE=stacks.folded LD_PRELOAD=./self_profiler.so COMMAND...
 * Each process of a tree adds its own stacks to the file. SELF_PROFILE_HZ sets the rate. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libsym/self.h>
#include <pthread.h>
#include <search.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SLOTS 256
#define UNSHARE_DESCRIPTORS 2 /* CLOSE_RANGE_UNSHARE */
#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

/* A handler fills a free slot, and the unwinding thread empties it. Untouched pages cost nothing.
 */
enum { FREE, FILLING, FULL };
static atomic_int states[SLOTS];
static uint64_t records[SLOTS][SYM_CAPTURE_CAPACITY / 8];
static size_t lengths[SLOTS], periods[SLOTS];
static atomic_size_t lost;

static struct counted {
    struct counted *next;
    size_t samples, depth;
    struct sym_location locations[];
} * counted;
static void *index_of_counted;

static sym_context *context;
static sym_process *self;
static sym_stack *stack;
static char *path;
static long period_ns;
static pthread_key_t timers;
static int setup_error;
static pid_t sampled_pid;
static pthread_t unwinder;
static pthread_mutex_t in_libsym = PTHREAD_MUTEX_INITIALIZER;
static sem_t work, ready;
static atomic_bool ending;

static void on_signal(int signal, siginfo_t *info, void *ucontext)
{
    (void)signal;
    int saved_errno = errno;
    /* The kernel looks at CPU timers only at its ticks, so one signal may stand for several. */
    size_t due = 1 + (info->si_code == SI_TIMER ? (size_t)info->si_overrun : 0), i = 0;
    for (int free = FREE; i < SLOTS && !atomic_compare_exchange_strong(&states[i], &free, FILLING);
         free = FREE)
        i++;
    if (i < SLOTS) {
        periods[i] = due;
        sym_capture_signal(self, ucontext, records[i], sizeof records[i], &lengths[i]);
        states[i] = FULL;
        sem_post(&work);
    } else {
        lost += due;
    }
    errno = saved_errno;
}

static int compare(const void *left, const void *right)
{
    const struct counted *a = left, *b = right;
    return a->depth != b->depth
               ? (a->depth < b->depth ? -1 : 1)
               : memcmp(a->locations, b->locations, a->depth * sizeof *a->locations);
}

static bool count_stack(size_t samples)
{
    size_t depth;
    const struct sym_location *locations = sym_stack_locations(stack, &depth);
    struct counted *made = malloc(sizeof *made + depth * sizeof *locations);
    if (!made)
        return false;
    *made = (struct counted){counted, 0, depth};
    memcpy(made->locations, locations, depth * sizeof *locations);
    struct counted **found = tsearch(made, &index_of_counted, compare);
    if (found && *found == made)
        counted = made;
    else
        free(made);
    return found && ((*found)->samples += samples);
}

static void unwind_records(void)
{
    for (size_t i = 0; i < SLOTS; i++) {
        if (states[i] != FULL)
            continue;
        struct sym_sample sample = {.size = sizeof sample};
        int error = sym_capture_decode(self, records[i], lengths[i], &sample);
        if (!error)
            error = sym_unwind(self, &sample, stack);
        if (error || !count_stack(periods[i]))
            lost += periods[i];
        states[i] = FREE;
    }
}

static void print(FILE *file, const struct counted *one)
{
    if (!one->depth || sym_resolve(context, one->locations, one->depth, stack)) {
        lost += one->samples;
        return;
    }
    for (size_t i = sym_stack_frame_count(stack); i--;) {
        const struct sym_frame *frame = sym_stack_frame(stack, i);
        if (!frame->function)
            fprintf(file, "[%s%s]", frame->language ? "" : "gap: ", sym_reason_name(frame->reason));
        for (const char *at = frame->function; at && *at; at++)
            putc((unsigned char)*at < ' ' || *at == ';' ? '?' : *at, file);
        if (frame->flags & (SYM_FRAME_LATE | SYM_FRAME_GUESSED))
            fputs(frame->flags & SYM_FRAME_LATE ? " [late]" : " [guessed]", file);
        fprintf(file, i ? ";" : " %zu\n", one->samples);
    }
}

/* Returns an errno. */
static int write_stacks(void)
{
    FILE *file = fopen(path, "ae");
    if (!file)
        return errno;
    flock(fileno(file), LOCK_EX);
    for (const struct counted *one = counted; one; one = one->next)
        print(file, one);
    if (lost)
        fprintf(file, "[lost] %zu\n", (size_t)lost);
    return fclose(file) ? errno : 0;
}

static void *run_unwinder(void *unused)
{
    (void)unused;
    /* With descriptors of its own, this thread is safe from a program that closes all of its. */
    syscall(SYS_close_range, 0, ~0U, UNSHARE_DESCRIPTORS);
    if (!self && !(setup_error = sym_context_create(NULL, &context)))
        setup_error = sym_stack_create(&stack) ?: sym_process_self(context, &self);
    sem_post(&ready);
    int error = 0;
    for (bool last = setup_error; !last;) {
        sem_wait(&work);
        last = ending;
        pthread_mutex_lock(&in_libsym);
        unwind_records();
        error = last ? write_stacks() : 0;
        pthread_mutex_unlock(&in_libsym);
    }
    return (void *)(intptr_t)error;
}

/* Each thread has a timer of its own, since before Linux 6.4 a process's would signal the main
 * thread. Unlike setitimer()'s it ends at an exec, where its signal would kill the new program. */
static void start_timer(void)
{
    static _Thread_local timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long first_ns = 1 + now.tv_nsec % period_ns; /* so that a brief thread has its chance */
    struct itimerspec times = {{0, period_ns}, {0, first_ns}};
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))
        return;
    pthread_setspecific(timers, &timer);
    timer_settime(timer, 0, &times, NULL);
}

static void delete_timer(void *timer)
{
    timer_delete(*(timer_t *)timer);
}

struct start {
    void *(*function)(void *);
    void *argument;
};

static void *run_thread(void *allocated)
{
    struct start start = *(struct start *)allocated;
    free(allocated);
    start_timer();
    return start.function(start.argument);
}

static int create_unsampled(pthread_t *thread, const pthread_attr_t *attributes, struct start start)
{
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    return create(thread, attributes, start.function, start.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                   void *argument)
{
    struct start *start = sampled_pid ? malloc(sizeof *start) : NULL;
    if (!start)
        return create_unsampled(thread, attributes, (struct start){function, argument});
    *start = (struct start){function, argument};
    int error = create_unsampled(thread, attributes, (struct start){run_thread, start});
    if (error)
        free(start);
    return error;
}

static void start_sampling(void)
{
    sigset_t all, before;
    sigfillset(&all);
    sem_init(&work, 0, 0);
    sem_init(&ready, 0, 0);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = create_unsampled(&unwinder, NULL, (struct start){run_unwinder, NULL});
    while (!failure && sem_wait(&ready))
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure || setup_error) {
        fprintf(stderr, "self_profiler: %s\n",
                failure ? strerror(failure) : sym_strerror(setup_error));
        return;
    }
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGPROF, &action, NULL);
    sampled_pid = getpid();
    start_timer();
}

static void before_fork(void)
{
    pthread_mutex_lock(&in_libsym);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&in_libsym);
}

/* The handle becomes the child's by itself. The stacks so far are the parent's to write. */
static void in_child(void)
{
    after_fork();
    counted = index_of_counted = NULL;
    lost = 0;
    for (size_t i = 0; i < SLOTS; i++)
        states[i] = FREE;
    if (self && !ending)
        start_sampling();
}

/* The first process empties the file, and gives the others a path that holds after a chdir(). */
__attribute__((constructor)) static void begin(void)
{
    const char *name = getenv("SELF_PROFILE"), *hz = getenv("SELF_PROFILE_HZ");
    const char *begun = getenv("SELF_PROFILE_BEGUN");
    long rate = hz ? strtol(hz, NULL, 10) : 99;
    if (!name || rate < 2 || rate > 100000) {
        fputs("self_profiler: set SELF_PROFILE to a file, and any SELF_PROFILE_HZ to a rate\n",
              stderr);
        return;
    }
    int fd = open(name, O_WRONLY | O_CREAT | (begun && !strcmp(begun, name) ? 0 : O_TRUNC), 0666);
    if (fd < 0 || close(fd) || !(path = realpath(name, NULL))) {
        fprintf(stderr, "self_profiler: %s: %s\n", name, strerror(errno));
        return;
    }
    setenv("SELF_PROFILE", path, 1);
    setenv("SELF_PROFILE_BEGUN", path, 1);
    period_ns = 1000000000 / rate;
    pthread_key_create(&timers, delete_timer);
    pthread_atfork(before_fork, after_fork, in_child);
    start_sampling();
}

/* Other threads may still be in the handler, so nothing is destroyed. */
__attribute__((destructor)) static void finish(void)
{
    void *error;
    if (sampled_pid != getpid())
        return;
    ending = true;
    sem_post(&work);
    if (!pthread_join(unwinder, &error) && error)
        fprintf(stderr, "self_profiler: %s: %s\n", path, strerror((int)(intptr_t)error));
}
