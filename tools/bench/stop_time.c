/* Prints the median CPU microseconds of sym_capture() on a running interpreter: first when it runs
 * the capture plan, and then when it walks. Usage: stop-time PID */
#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>
#include <libsym/sym.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define HANDLES 6
#define CAPTURES 100 /* on each handle, which walks at first */
#define WARM_FROM 4

int main(int argc, char **argv)
{
    struct sym_process_options options = {sizeof options,
                                          argc == 2 ? (int32_t)strtol(argv[1], NULL, 10) : 0};
    static uint64_t times[2][HANDLES * CAPTURES];
    size_t counts[2] = {0};
    sym_context *context;
    sym_stack *stack;
    int error =
        ptrace(PTRACE_SEIZE, options.pid, 0, 0) ? SYM_ESRCH : sym_context_create(NULL, &context);
    error = error ?: sym_stack_create(&stack);
    for (int handle = 0; !error && handle < HANDLES; handle++) {
        sym_process *process;
        error = sym_process_create(context, &options, &process);
        for (int i = 0; !error && i < CAPTURES; i++) {
            struct sym_sample sample = {.size = sizeof sample};
            usleep(1000);
            ptrace(PTRACE_INTERRUPT, options.pid, 0, 0);
            waitpid(options.pid, NULL, __WALL);
            uint64_t began_ns = sym_clock_ns(CLOCK_THREAD_CPUTIME_ID);
            error = sym_capture(process, options.pid, &sample);
            uint64_t spent_ns = sym_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
            ptrace(PTRACE_CONT, options.pid, 0, 0);
            error = error ?: sym_unwind(process, &sample, stack);
            bool walked = !(sample.flags & SYM_SAMPLE_PLAN_RAN);
            if (i >= WARM_FROM)
                times[walked][counts[walked]++] = spent_ns;
        }
        sym_process_destroy(process);
    }
    if (error || !counts[0] || !counts[1]) {
        fprintf(stderr, "stop-time: %s\n", error ? sym_strerror(error) : "one way was never taken");
        return 1;
    }
    for (int walked = 0; walked < 2; walked++) {
        qsort(times[walked], counts[walked], sizeof(uint64_t), sym_compare_keys);
        uint64_t median_ns = times[walked][counts[walked] / 2];
        printf("%f\n", (double)median_ns / 1e3);
    }
    return 0;
}
