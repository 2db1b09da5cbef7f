/* Usage: processes COUNT
 * Starts that many processes, and names one address of libc in each. Prints the CPU seconds that
 * libsym took, the modules that it opened, and the units that it indexed. */
#include <inttypes.h>
#include <libsym/sym.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_PROCESSES 4096

static int name_qsort(sym_context *context, sym_process *process, sym_stack *stack)
{
    struct sym_address address = {.size = sizeof address, .value = (uintptr_t)qsort};
    size_t count;
    if (sym_locate(context, process, &address, stack))
        return 1;
    const struct sym_location *locations = sym_stack_locations(stack, &count);
    if (sym_resolve(context, locations, count, stack))
        return 1;
    const struct sym_frame *frame = sym_stack_frame(stack, sym_stack_frame_count(stack) - 1);
    return !frame->function || strcmp(frame->function, "qsort") != 0 || !frame->line;
}

static int measure(const pid_t *pids, long count)
{
    static sym_process *processes[MAX_PROCESSES];
    sym_context *context;
    sym_stack *stack;
    if (sym_context_create(NULL, &context) || sym_stack_create(&stack))
        return 1;
    clock_t start = clock();
    int failed = 0;
    for (long i = 0; !failed && i < count; i++) {
        struct sym_process_options options = {.size = sizeof options, .pid = pids[i]};
        failed = sym_process_create(context, &options, &processes[i]) ||
                 name_qsort(context, processes[i], stack);
    }
    struct sym_stats stats = {.size = sizeof stats};
    sym_context_stats(context, &stats);
    printf("%f %" PRIu64 " %" PRIu64 "\n", (double)(clock() - start) / CLOCKS_PER_SEC,
           stats.modules, stats.units_indexed);
    for (long i = 0; i < count; i++)
        sym_process_destroy(processes[i]);
    sym_stack_destroy(stack);
    sym_context_destroy(context);
    return failed;
}

int main(int argc, char **argv)
{
    static pid_t pids[MAX_PROCESSES];
    long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    struct rlimit files;
    int leash[2];
    if (count < 1 || count > MAX_PROCESSES || pipe(leash) || getrlimit(RLIMIT_NOFILE, &files))
        return 2;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    for (long i = 0; i < count; i++) {
        char byte;
        if ((pids[i] = fork()) == 0) {
            close(leash[1]);
            _exit(read(leash[0], &byte, 1) != 0);
        }
    }
    int failed = measure(pids, count);
    close(leash[1]);
    while (wait(NULL) > 0)
        continue;
    return failed;
}
