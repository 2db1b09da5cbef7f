/* A small profiler: it stops a process's main thread 100 times a second, and prints its exact mixed
 * stacks.
 *
 *     cc profiler.c $(pkg-config --cflags --libs libsym) -o profiler
 *     ./profiler PID SAMPLES [PLUGIN...]
 */
#include "print_stack.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define INTERVAL_US 10000

/* The thread is stopped only while it is captured. Unlike PTRACE_ATTACH, PTRACE_SEIZE sends no
 * SIGSTOP, so the thread runs on if the profiler dies. */
static int capture(sym_process *process, pid_t tid, struct sym_sample *sample)
{
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) || ptrace(PTRACE_INTERRUPT, tid, NULL, NULL))
        return errno == ESRCH ? SYM_ESRCH : SYM_EPERM;
    int status;
    if (waitpid(tid, &status, __WALL) != tid || !WIFSTOPPED(status))
        return SYM_ESRCH;

    int error = sym_capture(process, tid, sample);

    /* If a signal stopped the thread before our interrupt did, the thread must still get it. */
    intptr_t signal = status >> 16 == PTRACE_EVENT_STOP ? 0 : WSTOPSIG(status);
    ptrace(PTRACE_DETACH, tid, NULL, (void *)signal);
    return error;
}

static int profile(sym_context *context, pid_t pid, long samples)
{
    struct sym_process_options options = {.size = sizeof options, .pid = pid};
    sym_process *process = NULL;
    sym_stack *stack = NULL;
    int error = sym_process_create(context, &options, &process);
    if (!error)
        error = sym_stack_create(&stack);

    for (long taken = 0; taken < samples && !error; taken++) {
        struct sym_sample sample = {.size = sizeof sample};
        error = capture(process, pid, &sample);
        if (!error)
            error = sym_unwind(process, &sample, stack);
        if (!error)
            error = print_stack(context, stack);
        usleep(INTERVAL_US);
    }
    sym_stack_destroy(stack);
    sym_process_destroy(process);
    return error;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: %s PID SAMPLES [PLUGIN...]\n", argv[0]);
        return 2;
    }
    /* By default the installed plugins are loaded. A program that links libsym statically, and
     * ships the plugins somewhere of its own, names them instead. */
    struct sym_context_options options = {.size = sizeof options,
                                          .flags = argc > 3 ? SYM_CONTEXT_NO_PLUGINS : 0};
    sym_context *context = NULL;
    int error = sym_context_create(&options, &context);
    for (int i = 3; i < argc && !error; i++)
        error = sym_context_load_plugin(context, argv[i]);
    if (!error)
        error = profile(context, (pid_t)strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10));
    sym_context_destroy(context);
    if (error)
        fprintf(stderr, "%s: process %s: %s\n", argv[0], argv[1], sym_strerror(error));
    return error ? 1 : 0;
}
