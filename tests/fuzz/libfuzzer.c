/* The driver for libFuzzer, which ignores options that begin with two dashes. Its own limits are in
 * wall time, which says nothing on a busy machine, so these count CPU time: `--seconds=N` for the
 * run, and MOST_SECONDS for one input. */
#include "fuzz.h"

#include <signal.h>
#include <sys/time.h>
#include <time.h>

#define MOST_SECONDS 10

// NOLINTBEGIN(readability-identifier-naming)
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
// NOLINTEND(readability-identifier-naming)

static const struct fuzz_target *target;
static long budget_seconds;
static volatile sig_atomic_t seconds_used, input_began;

static void count_second(int signal_number)
{
    (void)signal_number;
    if (++seconds_used - input_began > MOST_SECONDS)
        abort(); /* libFuzzer saves the input, and prints where it was */
}

size_t fuzz_mutate(uint8_t *data, size_t size, size_t capacity)
{
    return LLVMFuzzerMutate(data, size, capacity);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    target = fuzz_start(*argc, *argv);
    const char *seconds = fuzz_option(*argc, *argv, "--seconds=");
    budget_seconds = seconds ? strtol(seconds, NULL, 10) : 0;
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = count_second, .sa_flags = SA_RESTART},
              NULL);
    return setitimer(ITIMER_PROF, &(struct itimerval){{1, 0}, {1, 0}}, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_began = seconds_used;
    target->run(data, size);
    /* The timer counts whole ticks, and so runs ahead of the clock. */
    if (budget_seconds && seconds_used >= budget_seconds &&
        clock() / CLOCKS_PER_SEC >= budget_seconds)
        raise(SIGUSR1); /* asks libFuzzer to print its figures and stop */
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return target->mutate ? target->mutate(data, size, capacity, seed)
                          : fuzz_mutate(data, size, capacity);
}
