/* Scenarios that cover the public interface. A scenario is a list of calls, each of which writes
 * down what it got, a line for each item. A line that libsym marked begins with '!'. A call that
 * fails can be made again. */
#ifndef FAULTS_CALLS_H
#define FAULTS_CALLS_H

#include <libsym/kit/text.h>
#include <libsym/sym.h>

#define MAX_THREADS 64
#define MAX_TRANSCRIPT (1 << 20)

/* What a scenario looks at: a file, or a process whose threads are all stopped. */
struct subject {
    struct sym_context_options options;
    const char *path;
    uint64_t start, end; /* the file's code */
    int32_t pid;
    const char *perf_map;
    uint32_t module_flags;                  /* for listing them */
    struct sym_sample samples[MAX_THREADS]; /* registers only */
    size_t thread_count;
    char maps[1 << 18];
};

/* What a scenario holds between its calls. */
struct world {
    const struct subject *subject;
    sym_context *context;
    sym_process *process, *child;
    sym_stack *stack;
    uint32_t object;
};

struct call {
    const char *name; /* NULL ends a list */
    int (*make)(struct world *world, struct sym_text *transcript);
};

/* These need no context to begin with. */
extern const struct call file_calls[], cache_calls[], live_calls[], offline_calls[], kernel_calls[];
/* What threads may do at once, given a world each that share a context. */
extern const struct call shared_file_calls[], shared_process_calls[];

/* These end the program if they fail. The threads stay stopped for as long as the caller lives. */
void subject_of_file(struct subject *subject, const char *path);
void subject_of_process(struct subject *subject, int32_t pid);

/* A context with every plugin. */
int world_open(struct world *world, struct sym_text *transcript);
/* Frees all but the context. */
void world_clear(struct world *world);

#endif
