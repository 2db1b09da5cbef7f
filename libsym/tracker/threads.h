/* The threads of one process, and their names over time. All zeros is empty.
 *
 * The kernel's name is exact, since its changes arrive as events, in order. The runtime's name is
 * known from *looks*. One that came with a sample may be exact; any other was taken later than the
 * samples that it is to name. It names a sample only if the thread is unlikely to have been renamed
 * between the two. Otherwise the sample has the kernel's name. */
#ifndef TRACKER_THREADS_H
#define TRACKER_THREADS_H

#include <libsym/kit/map.h>
#include <libsym/sym.h>

/* A name, and the first and the last of a run of looks that gave it. */
struct sighting {
    char *name; /* NULL if there was none */
    uint64_t first_ns, last_ns;
};

struct thread {
    char *kernel_name; /* or NULL */
    struct sighting latest, earlier;
    uint64_t renamed_ns; /* of the kernel's latest record of a rename, or 0 */
    uint64_t changed_ns; /* of the latest sign that it changes its name, or 0 */
    uint64_t pace_ns;    /* about the least time between two such signs, of late */
    bool alive;          /* its start was seen, and its exit was not */
    bool recent;         /* used since the last sweep */
    uint64_t ask_at_ns, ask_interval_ns;
};

struct thread_set {
    struct sym_map threads; /* by ID */
    size_t alive;
    uint64_t listed_ns;
    uint64_t quiet_until_ns; /* the runtime is not asked for names before this */
};

/* Adds the thread if it is new. NULL when memory ran out. */
struct thread *threads_get(struct thread_set *set, int32_t tid);
/* As threads_get(), but forgets an earlier thread with that ID. `name` may be NULL. */
struct thread *threads_start(struct thread_set *set, int32_t tid, const char *name);
void threads_exit(struct thread_set *set, int32_t tid);

/* The kernel reported a rename at `time_ns`, perhaps to the name that the thread had. */
void thread_rename(struct thread *thread, const char *name, uint64_t time_ns);
/* The runtime called the thread `name` at `time_ns`. */
void thread_look(struct thread *thread, const char *name, uint64_t time_ns);
/* The runtime's name at `time_ns` if the looks settle it; else the kernel's, or NULL. */
const char *thread_name_at(const struct thread *thread, uint64_t time_ns);

/* The next two return the thread's name, or NULL, which is valid until the next call or unwinding.
 * They may list the threads of `process`, which is NULL unless it is live. */

/* For a sample from `time_ns`, which has just been unwound into `stack`. */
const char *threads_name_sample(struct thread_set *set, struct thread *thread, sym_process *process,
                                const sym_stack *stack, uint64_t time_ns);
/* For a thread that gives no stacks just now, so that none brings a new name. */
const char *threads_name_now(struct thread_set *set, struct thread *thread, sym_process *process,
                             uint64_t now_ns);

/* Forgets the threads that are neither alive nor recent. */
void threads_sweep(struct thread_set *set);
void threads_free(struct thread_set *set);

/* Replaces an owned string, unless `name` is NULL or empty. When memory runs out, it is NULL. */
void replace_name(char **owned, const char *name);

#endif
