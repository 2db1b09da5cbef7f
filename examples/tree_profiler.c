/* Samples a command and its descendants, and then prints their mixed stacks, folded.
 *     cc tree_profiler.c $(pkg-config --cflags --libs libsym-sampler) -o tree_profiler
 *     ./tree_profiler COMMAND... > stacks.folded */
#include <libsym/sampler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct kept {
    struct kept *next;
    size_t samples, depth;
    struct sym_location locations[];
} * kept;

/* Naming can take long the first time, so it waits until the end. */
static int keep(void *user, const struct sym_stack_trace *trace)
{
    size_t size = trace->location_count * sizeof *trace->locations;
    struct kept **list = user, *copy = malloc(sizeof *copy + size);
    if (!copy)
        return SYM_ENOMEM;
    *copy = (struct kept){*list, trace->count, trace->location_count};
    memcpy((*list = copy)->locations, trace->locations, size);
    return 0;
}

static int print(sym_context *context, const struct kept *one, sym_stack *stack)
{
    int error = sym_resolve(context, one->locations, one->depth, stack);
    for (size_t i = error ? 0 : sym_stack_frame_count(stack); i--;) {
        const struct sym_frame *frame = sym_stack_frame(stack, i);
        if (!frame->function)
            printf("[%s%s]", frame->language ? "" : "gap: ", sym_reason_name(frame->reason));
        for (const char *at = frame->function; at && *at; at++) /* a target's text */
            putchar((unsigned char)*at < ' ' || *at == ';' ? '?' : *at);
        printf(i ? ";" : " %zu\n", one->samples);
    }
    return error;
}

int main(int argc, char **argv)
{
    int gate[2], status = 0;
    if (argc < 2)
        return fprintf(stderr, "usage: %s COMMAND...\n", argv[0]), 2;
    pid_t child = pipe(gate) ? -1 : fork();
    if (child == 0 && !close(gate[1]) && read(gate[0], &status, 1) == 1 && !close(gate[0]))
        execvp(argv[1], argv + 1); /* only once it is sampled */
    if (child <= 0)
        return fprintf(stderr, "%s: can't run %s\n", argv[0], argv[1]), 127;

    struct sym_sampler_options options = {.size = sizeof options,
                                          .pid = child,
                                          .flags = SYM_SAMPLER_FROM_EXEC,
                                          .user = &kept,
                                          .on_stack = keep};
    struct sym_problem problem = {""};
    sym_context *context = NULL;
    sym_sampler *sampler = NULL;
    sym_stack *stack = NULL;
    int error = sym_context_create(NULL, &context) ?: sym_stack_create(&stack);
    error = error ?: sym_sampler_open(context, &options, &sampler, &problem);
    if (write(gate[1], "", !error) < 0 || close(gate[1]))
        error = SYM_EIO;
    while (!error)
        error = sym_sampler_poll(sampler, -1);
    sym_sampler_close(sampler);
    waitpid(child, &status, 0);

    error = sampler && error == SYM_ESRCH ? 0 : error; /* the command has ended */
    for (const struct kept *one = kept; one && !error; one = one->next)
        error = print(context, one, stack);
    if (error)
        fprintf(stderr, "%s: %s\n", argv[0], *problem.text ? problem.text : sym_strerror(error));
    return error || fflush(stdout) || !WIFEXITED(status) ? 1 : WEXITSTATUS(status);
}
