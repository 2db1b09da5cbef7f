/* Allocates, forks and loads libraries on three threads, each under a 10 kHz signal whose handler
 * captures. The main thread unwinds. Usage: self-soak SAMPLES
 *
 * It prints how many samples it saw, how many were whole, how many had a library under the right
 * caller and under the wrong one, and how many children succeeded. */
#include <dlfcn.h>
#include <libsym/self.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SLOTS 64
#define FRAME static __attribute__((noinline, used))

enum { FREE, FILLING, FULL };
static atomic_int states[SLOTS];
static uint64_t records[SLOTS][8192];
static size_t lengths[SLOTS];

static sym_context *context;
static sym_process *self;
static sym_stack *stack;
static pthread_mutex_t in_libsym = PTHREAD_MUTEX_INITIALIZER;
static atomic_long children;
static long samples, whole, right, wrong;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "self-soak: %s\n", what);
    _exit(1);
}

static void on_signal(int signal, siginfo_t *info, void *ucontext)
{
    (void)signal, (void)info;
    for (int i = 0, free = FREE; i < SLOTS; i++, free = FREE) {
        if (atomic_compare_exchange_strong(&states[i], &free, FILLING)) {
            if (sym_capture_signal(self, ucontext, records[i], sizeof records[i], &lengths[i]))
                abort();
            states[i] = FULL;
            return;
        }
    }
}

static bool holds(const char *function)
{
    for (size_t i = 0; i < sym_stack_frame_count(stack); i++) {
        const struct sym_frame *frame = sym_stack_frame(stack, i);
        if (frame->function && !strcmp(frame->function, function) &&
            !(frame->flags & SYM_FRAME_LATE))
            return true;
    }
    return false;
}

/* Returns whether it has no gap. */
static bool resolve(void)
{
    size_t count;
    const struct sym_location *locations = sym_stack_locations(stack, &count);
    require(!sym_resolve(context, locations, count, stack) && count, "no frames");
    return !(locations[count - 1].flags & SYM_LOCATION_GAP);
}

static void unwind_record(int slot)
{
    struct sym_sample sample = {.size = sizeof sample};
    require(!sym_capture_decode(self, records[slot], lengths[slot], &sample) &&
                !sym_unwind(self, &sample, stack),
            "a record can't be unwound");
}

static void unwind_records(void)
{
    for (int i = 0; i < SLOTS; i++) {
        if (states[i] != FULL)
            continue;
        pthread_mutex_lock(&in_libsym);
        unwind_record(i);
        samples++;
        whole += resolve();
        right += (holds("left") && holds("call_left")) || (holds("rite") && holds("call_rite"));
        wrong += (holds("left") && holds("call_rite")) || (holds("rite") && holds("call_left"));
        pthread_mutex_unlock(&in_libsym);
        states[i] = FREE;
    }
}

FRAME void allocate(unsigned round)
{
    static void *blocks[64];
    free(blocks[round % 64]);
    blocks[round % 64] = calloc(1, (size_t)1 << round % 19);
}

static unsigned spins;

FRAME int spin(void)
{
    for (volatile unsigned i = 0; i < spins; i++)
        continue;
    if (pthread_mutex_trylock(&in_libsym))
        return 0;
    require(!sym_unwind_here(self, stack) && resolve() && holds("left") == holds("call_left") &&
                holds("rite") == holds("call_rite"),
            "sym_unwind_here() is wrong");
    pthread_mutex_unlock(&in_libsym);
    return 0;
}

static inline __attribute__((always_inline)) void call(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_NOW);
    require(library, path);
    ((int (*)(int (*)(void)))dlsym(library, name))(spin);
    require(!dlclose(library), "dlclose() failed");
}

FRAME void call_left(void)
{
    call(TWIN_PREFIX "left.so", "left");
}

FRAME void call_rite(void)
{
    call(TWIN_PREFIX "rite.so", "rite");
}

/* Each library stays for some microseconds to some milliseconds. */
FRAME void load(unsigned round)
{
    spins = 1000U << round % 13;
    (round % 2 ? call_left : call_rite)();
}

/* The other threads may be anywhere at the fork: in the loader, in malloc() or in a capture. */
FRAME void make_child(unsigned round)
{
    (void)round;
    pthread_mutex_lock(&in_libsym);
    pid_t child = fork();
    if (!child) {
        require(!sym_capture_signal(self, NULL, records[0], sizeof records[0], &lengths[0]),
                "a child can't capture");
        unwind_record(0);
        require(resolve() && holds("make_child"), "a child's record is wrong");
        _exit(sym_unwind_here(self, stack) || !resolve() || !holds("make_child"));
    }
    pthread_mutex_unlock(&in_libsym);
    int status;
    require(waitpid(child, &status, 0) == child && !status, "a child failed");
    children++;
}

static void *repeat(void *work)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = gettid();
    timer_t timer;
    require(!timer_create(CLOCK_MONOTONIC, &event, &timer) &&
                !timer_settime(timer, 0, &(struct itimerspec){{0, 100000}, {0, 100000}}, NULL),
            "no timer");
    for (unsigned round = 0;; round++)
        ((void (*)(unsigned))work)(round);
    return NULL;
}

int main(int argc, char **argv)
{
    require(argc == 2, "usage: self-soak SAMPLES");
    struct sym_context_options options = {sizeof options, SYM_CONTEXT_NO_DEBUG_INFO};
    require(!sym_context_create(&options, &context) && !sym_process_self(context, &self) &&
                !sym_stack_create(&stack),
            "no handle");
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGPROF, &action, NULL);
    void (*const works[])(unsigned) = {allocate, load, make_child};
    pthread_t thread;
    for (size_t i = 0; i < sizeof works / sizeof *works; i++)
        require(!pthread_create(&thread, NULL, repeat, works[i]), "no thread");
    for (long wanted = strtol(argv[1], NULL, 10); samples < wanted || !right || !children;) {
        unwind_records();
        usleep(200);
    }
    printf("%ld %ld %ld %ld %ld\n", samples, whole, right, wrong, (long)children);
    _exit(fflush(stdout));
}
