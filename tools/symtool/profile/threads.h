/* The threads of one process, and their names. All zeros is empty. */
#ifndef SYMTOOL_PROFILE_THREADS_H
#define SYMTOOL_PROFILE_THREADS_H

#include "samplers/procfs.h"

#include <libsym/kit/map.h>
#include <libsym/sym.h>

struct thread {
    char *kernel_name, *runtime_name; /* or NULL */
    bool alive;                       /* its start was seen, and its exit was not */
    bool recent;                      /* used since the last sweep */
    bool named_by_walk;               /* `runtime_name` came with one of its stacks */
    uint64_t ask_at_ns, ask_interval_ns;
};

struct thread_set {
    struct sym_map threads; /* by ID */
    size_t alive;
    uint64_t quiet_until_ns; /* the runtime is not asked for names before this */
};

/* Adds the thread if it is new. NULL when memory ran out. */
struct thread *threads_get(struct thread_set *set, int32_t tid);
/* As threads_get(), but forgets an earlier thread with that ID. `name` may be NULL. */
struct thread *threads_start(struct thread_set *set, int32_t tid, const char *name);
void threads_exit(struct thread_set *set, int32_t tid);

/* Starts each thread that /proc lists as running. */
void threads_read_proc(struct thread_set *set, int32_t pid);

void thread_set_kernel_name(struct thread *thread, const char *name);
void thread_set_walked_name(struct thread *thread, const char *name);

/* Lists the process's threads for their names if `thread` is due: at first, then ever more rarely,
 * since runtimes name a thread soon after it starts. Says whether it did. */
bool threads_ask_names(struct thread_set *set, struct thread *thread, sym_process *process,
                       uint64_t now_ns);
/* The same for a thread that gives no stacks just now, so that none brings a new name. It asks only
 * where there is a runtime, since events bring the kernel's names. */
void threads_review_name(struct thread_set *set, struct thread *thread, sym_process *process,
                         uint64_t now_ns);

/* Forgets the threads that are neither alive nor recent. */
void threads_sweep(struct thread_set *set);
void threads_free(struct thread_set *set);

/* Replaces an owned string, unless `name` is NULL or empty, or memory ran out. */
void replace_name(char **owned, const char *name);

#endif
