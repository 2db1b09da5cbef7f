/* lookup MODE BINARY DEBUG_DIR DEBUG_FILE < ADDRESSES
 *
 *   print    one line for each frame
 *   cold     every address once
 *   warm     nanoseconds of CPU for an address that was seen before
 *   threads  nanoseconds of wall time for such an address, with one thread, two, and two processes
 */
#include "lookup.h"

#include <inttypes.h>
#include <libsym/kit/vector.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TRIALS 7
#define THREAD_PASSES 30

struct job {
    struct symbolizer *symbolizer;
    SYM_VECTOR(uint64_t) addresses;
    int passes;
    _Atomic uint64_t sum; /* of one pass's answers, which all others must repeat */
};

static void print_frame(void *user, uint64_t address, const char *function, const char *file,
                        unsigned line)
{
    fprintf(user, "%" PRIx64 "\t%s\t%s\t%u\n", address, function ? function : "", file ? file : "",
            line);
}

static void sum_frame(void *user, uint64_t address, const char *function, const char *file,
                      unsigned line)
{
    *(uint64_t *)user += address + (uintptr_t)function + (uintptr_t)file + line;
}

static void *look_up_all(void *argument)
{
    struct job *job = argument;
    for (int pass = 0; pass < job->passes; pass++) {
        uint64_t sum = 0;
        if (!symbolizer_look_up(job->symbolizer, job->addresses.items, job->addresses.count,
                                sum_frame, &sum))
            exit(1);
        if (!job->sum)
            job->sum = sum;
        if (sum != job->sum) {
            fputs("lookup: a pass gave other answers than the first\n", stderr);
            exit(1);
        }
    }
    return NULL;
}

static double nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

enum company { ALONE, THREAD, PROCESS };

/* A second process shares nothing that is written, so it shows what the machine allows. */
static void run_in(struct job *job, enum company company)
{
    pthread_t second;
    pid_t child = company == PROCESS ? fork() : 1;
    if (child < 0 || (company == THREAD && pthread_create(&second, NULL, look_up_all, job)))
        exit(1);
    look_up_all(job);
    if (!child)
        _exit(0);
    int status = 0;
    if (company == THREAD)
        pthread_join(second, NULL);
    else if (company == PROCESS && (waitpid(child, &status, 0) < 0 || status))
        exit(1);
}

static double best_time(struct job *job, clockid_t clock, enum company company)
{
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = nanoseconds(clock);
        run_in(job, company);
        double time = nanoseconds(clock) - start;
        best = trial && best < time ? best : time;
    }
    return best / (double)job->addresses.count / job->passes / (company == ALONE ? 1 : 2);
}

static bool run(struct job *job, const char *mode)
{
    if (!strcmp(mode, "print"))
        return symbolizer_look_up(job->symbolizer, job->addresses.items, job->addresses.count,
                                  print_frame, stdout);
    look_up_all(job);
    if (!strcmp(mode, "warm")) {
        printf("%f\n", best_time(job, CLOCK_PROCESS_CPUTIME_ID, ALONE));
    } else if (!strcmp(mode, "threads")) {
        job->passes = THREAD_PASSES;
        for (enum company company = ALONE; company <= PROCESS; company++)
            printf("%f\n", best_time(job, CLOCK_MONOTONIC, company));
    }
    return true;
}

int main(int count, char **arguments)
{
    if (count != 5)
        return 2;
    struct job job = {symbolizer_open(arguments[2], arguments[3], arguments[4]), .passes = 1};
    bool fine = job.symbolizer;
    for (char line[64]; fine && fgets(line, sizeof line, stdin);)
        fine = sym_vector_push(&job.addresses, strtoull(line, NULL, 16));
    fine = fine && run(&job, arguments[1]);
    sym_vector_free(&job.addresses);
    return fine ? 0 : 1;
}
