#include "profile/threads.h"

#include "cli/clock.h"

#include <libsym/kit/vector.h>
#include <unistd.h>

#define FIRST_INTERVAL_NS (20 * MILLISECOND_NS)
#define LAST_INTERVAL_NS (10 * SECOND_NS)
/* However fast threads come and go, listing them takes at most 1 part in this of one CPU. */
#define REST_FACTOR 100

void replace_name(char **owned, const char *name)
{
    char *copy = name && *name && (!*owned || strcmp(*owned, name) != 0) ? strdup(name) : NULL;
    if (copy) {
        free(*owned);
        *owned = copy;
    }
}

static void destroy_thread(void *pointer)
{
    struct thread *thread = pointer;
    free(thread->kernel_name);
    free(thread->runtime_name);
    free(thread);
}

struct thread *threads_get(struct thread_set *set, int32_t tid)
{
    struct thread *thread = sym_map_get_pointer(&set->threads, (uint32_t)tid);
    if (!thread) {
        thread = calloc(1, sizeof *thread);
        if (!thread || !sym_map_put_pointer(&set->threads, (uint32_t)tid, thread)) {
            free(thread);
            return NULL;
        }
    }
    thread->recent = true;
    return thread;
}

struct thread *threads_start(struct thread_set *set, int32_t tid, const char *name)
{
    struct thread *thread = threads_get(set, tid);
    if (!thread)
        return NULL;
    set->alive += !thread->alive;
    free(thread->kernel_name);
    free(thread->runtime_name);
    *thread = (struct thread){.alive = true, .recent = true};
    replace_name(&thread->kernel_name, name);
    return thread;
}

void threads_exit(struct thread_set *set, int32_t tid)
{
    struct thread *thread = sym_map_get_pointer(&set->threads, (uint32_t)tid);
    if (thread && thread->alive) {
        thread->alive = false;
        thread->recent = true; /* it is still sampled on its way out */
        set->alive--;
    }
}

void threads_read_proc(struct thread_set *set, int32_t pid)
{
    id_list tids = {0};
    procfs_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        struct thread_stat stat;
        if (procfs_thread_stat(pid, tids.items[i], &stat) && stat.state != 'Z' && stat.state != 'X')
            threads_start(set, tids.items[i], stat.name);
    }
    sym_vector_free(&tids);
}

void thread_set_kernel_name(struct thread *thread, const char *name)
{
    if (!name || (thread->kernel_name && !strcmp(thread->kernel_name, name)))
        return;
    replace_name(&thread->kernel_name, name);
    /* A listed name may be just the kernel's old one. */
    if (!thread->named_by_walk) {
        free(thread->runtime_name);
        thread->runtime_name = NULL;
        thread->ask_at_ns = thread->ask_interval_ns = 0;
    }
}

void thread_set_walked_name(struct thread *thread, const char *name)
{
    replace_name(&thread->runtime_name, name);
    thread->named_by_walk = true;
}

struct listing {
    struct thread_set *set;
    uint64_t now_ns;
    bool has_runtime;
};

static int is_runtime(void *user, const struct sym_runtime *runtime)
{
    (void)user, (void)runtime;
    return 1;
}

static void schedule_ask(struct thread *thread, uint64_t now_ns)
{
    if (now_ns < thread->ask_at_ns)
        return;
    uint64_t interval = SYM_MAX(thread->ask_interval_ns * 3, FIRST_INTERVAL_NS);
    thread->ask_interval_ns = SYM_MIN(interval, LAST_INTERVAL_NS);
    thread->ask_at_ns = now_ns + thread->ask_interval_ns;
}

static int take_name(void *user, const struct sym_thread *listed)
{
    const struct listing *listing = user;
    struct thread *thread = threads_get(listing->set, listed->tid);
    if (thread && !thread->named_by_walk) {
        /* The kernel's name is better known from events: by now it may be the next program's. */
        if (listing->has_runtime || !thread->kernel_name)
            replace_name(&thread->runtime_name, listed->name);
        schedule_ask(thread, listing->now_ns);
    }
    return 0;
}

bool threads_ask_names(struct thread_set *set, struct thread *thread, sym_process *process,
                       uint64_t now_ns)
{
    if (thread->named_by_walk || now_ns < thread->ask_at_ns || now_ns < set->quiet_until_ns)
        return false;
    uint64_t started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    bool has_runtime = sym_process_runtimes(process, is_runtime, NULL) > 0;
    /* If this fails, the process has gone, and the names that are known are the best there are. */
    sym_process_threads(process, 0, take_name, &(struct listing){set, now_ns, has_runtime});
    set->quiet_until_ns = now_ns + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns) * REST_FACTOR;
    schedule_ask(thread, now_ns);
    return true;
}

void threads_review_name(struct thread_set *set, struct thread *thread, sym_process *process,
                         uint64_t now_ns)
{
    thread->named_by_walk = false;
    if (now_ns >= thread->ask_at_ns && sym_process_runtimes(process, is_runtime, NULL) > 0)
        threads_ask_names(set, thread, process, now_ns);
}

void threads_sweep(struct thread_set *set)
{
    for (size_t i = 0; i < set->threads.capacity; i++) {
        /* A removal may move another thread into the slot. */
        for (struct thread *thread; (thread = sym_map_pointer_at(&set->threads, i));) {
            if (thread->alive || thread->recent)
                break;
            sym_map_remove(&set->threads, set->threads.slots[i].key);
            destroy_thread(thread);
        }
    }
    for (size_t i = 0; i < set->threads.capacity; i++)
        if (set->threads.slots[i].value)
            ((struct thread *)sym_map_pointer_at(&set->threads, i))->recent = false;
}

void threads_free(struct thread_set *set)
{
    sym_map_free_with(&set->threads, destroy_thread);
    *set = (struct thread_set){0};
}
