/* What a process holds: runtimes, modules, threads, and a capture plan. */
#include "host/deadlocks.h"
#include "host/plans.h"
#include "host/runtimes.h"
#include "module/cfi.h"
#include "process/proc_status.h"

#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The size of glibc's struct pthread, rounded up. */
#define THREAD_DESCRIPTOR_SIZE 2560U

static int update(sym_process *process)
{
    memory_begin(&process->space.memory, NULL);
    return runtimes_update(process, 0);
}

int sym_process_runtimes(sym_process *process, int (*visit)(void *, const struct sym_runtime *),
                         void *user)
{
    int result = update(process);
    for (size_t i = 0; !result && i < process->runtimes.count; i++) {
        const struct runtime *runtime = &process->runtimes.items[i];
        struct sym_runtime status = {.size = sizeof status,
                                     .name = runtime->plugin->hooks.name,
                                     .module = runtime->module.path};
        if (!runtime->attached) {
            bool starting = runtime->error == SYM_EAGAIN;
            status.state = starting ? SYM_RUNTIME_STARTING : SYM_RUNTIME_UNSUPPORTED;
            status.remedy =
                sym_reason_remedy(starting                       ? SYM_REASON_RUNTIME_NOT_READY
                                  : runtime->error == SYM_EFAULT ? SYM_REASON_MEMORY_UNREADABLE
                                                                 : SYM_REASON_UNSUPPORTED_RUNTIME);
        } else if (runtime->plugin->hooks.status) {
            runtime->plugin->hooks.status(runtime->state, &status);
        }
        result = visit(user, &status);
    }
    return runtimes_conclude(process, result);
}

struct module_visitor {
    int (*visit)(void *, const struct sym_module *);
    void *user;
};

/* A plugin may be older than the caller, who would read past the end of its struct. */
static int pass_module(void *user, const struct sym_module *theirs)
{
    const struct module_visitor *visitor = user;
    struct sym_module module;
    int error = sized_copy_in(&module, sizeof module, theirs);
    return error ? error : visitor->visit(visitor->user, &module);
}

int sym_process_modules(sym_process *process, uint32_t flags,
                        int (*visit)(void *, const struct sym_module *), void *user)
{
    if (flags & ~(uint32_t)SYM_LIST_MANAGED_ONLY)
        return SYM_EUNSUPPORTED;
    struct sym_map seen = {0};
    int result = update(process);
    FOR_EACH_MAPPED_MODULE (mapping, &process->space.mappings) {
        struct module *module = mapping->module;
        if (result || flags || sym_map_get(&seen, module_id(module)))
            continue;
        struct sym_module description = {.size = sizeof description};
        result = module_describe(module, &description);
        description.path = mapping->path;
        struct cfi *cfi = module_cfi(module);
        int present = cfi ? cfi_present(cfi) : SYM_ENOMEM;
        description.flags |= present > 0 ? SYM_MODULE_UNWIND : 0;
        if (present < 0 || !sym_map_put(&seen, module_id(module), 1))
            result = SYM_ENOMEM;
        result = result ? result : visit(user, &description);
    }
    sym_map_free(&seen);
    for (size_t i = 0; !result && i < process->runtimes.count; i++) {
        const struct runtime *runtime = &process->runtimes.items[i];
        if (runtime->attached && runtime->plugin->hooks.modules)
            result = runtime->plugin->hooks.modules(runtime->state, pass_module,
                                                    &(struct module_visitor){visit, user});
    }
    return runtimes_conclude(process, result);
}

int sym_process_capture_plan(sym_process *process, uint32_t format, struct sym_plan *plan)
{
    if (format != SYM_PLAN_FORMAT)
        return SYM_EUNSUPPORTED;
    int error = update(process);
    return error ? error : runtimes_conclude(process, plans_gather(process, plan));
}

/* The runtimes' threads and tasks, copied, to be joined with the kernel's list. */
struct census {
    SYM_VECTOR(struct sym_runtime_thread) threads;
    struct sym_map by_tid; /* to the index plus one */
    bool has_pointers;     /* some are known by their thread pointer only */
    struct sym_arena arena;
    SYM_VECTOR(size_t) holders; /* for each of `threads`, once any has a holder */
    struct sym_map outer_tids;  /* from those in the process's namespace, likewise */
};

static bool keep_string(struct census *census, const char **string)
{
    return !*string || (*string = sym_arena_string(&census->arena, *string));
}

static int count_thread(void *user, const struct sym_runtime_thread *theirs)
{
    struct census *census = user;
    struct sym_runtime_thread thread;
    int error = sized_copy_in(&thread, sizeof thread, theirs);
    if (error)
        return error;
    size_t bytes = thread.location_count * sizeof *thread.locations;
    if (!keep_string(census, &thread.name) || !keep_string(census, &thread.awaited_by) ||
        !keep_string(census, &thread.virtual_thread) || !keep_string(census, &thread.waits_for) ||
        !(thread.locations = (void *)sym_arena_copy(&census->arena, thread.locations, bytes)))
        return SYM_ENOMEM;
    if (!(thread.flags & SYM_THREAD_TASK) && thread.inner_tid) {
        /* A thread may be in several interpreters, of which one knows its name. */
        uint64_t earlier = sym_map_get(&census->by_tid, (uint64_t)thread.inner_tid);
        if (earlier && census->threads.items) {
            struct sym_runtime_thread *first = &census->threads.items[earlier - 1];
            first->flags |= thread.flags;
            first->name = first->name ? first->name : thread.name;
            return 0;
        }
        if (!sym_map_put(&census->by_tid, (uint64_t)thread.inner_tid, census->threads.count + 1))
            return SYM_ENOMEM;
    }
    census->has_pointers |= !thread.inner_tid && thread.thread_pointer;
    return sym_vector_push(&census->threads, thread) ? 0 : SYM_ENOMEM;
}

/* Of the threads from `first` on, which one runtime gave. */
static int find_holders(struct census *census, size_t first)
{
    size_t count = census->threads.count, held = first;
    while (held < count && !census->threads.items[held].holder_id)
        held++;
    if (held == count)
        return 0;
    if (!sym_vector_reserve(&census->holders, count - census->holders.count))
        return SYM_ENOMEM;
    size_t *holders = census->holders.items;
    while (census->holders.count < count)
        holders[census->holders.count++] = NO_HOLDER;
    if (!deadlocks_find(census->threads.items + first, count - first, holders + first))
        return SYM_ENOMEM;
    for (size_t i = first; i < count; i++)
        holders[i] += holders[i] == NO_HOLDER ? 0 : first;
    return 0;
}

#define NUMBER_SIZE 24

/* A holder that is not listed, or has no name, goes by its runtime's number for it. */
static struct sym_thread thread_of(const struct census *census,
                                   const struct sym_runtime_thread *known,
                                   char number[static NUMBER_SIZE])
{
    struct sym_thread thread = {.size = sizeof thread,
                                .tid = known->flags & SYM_THREAD_TASK ? 0 : known->inner_tid,
                                .flags = known->flags,
                                .name = known->name,
                                .awaited_by = known->awaited_by,
                                .locations = known->locations,
                                .location_count = known->location_count,
                                .virtual_thread = known->virtual_thread,
                                .waits_for = known->waits_for};
    size_t index = (size_t)(known - census->threads.items);
    if (index < census->holders.count && census->holders.items[index] != NO_HOLDER) {
        const struct sym_runtime_thread *holder =
            &census->threads.items[census->holders.items[index]];
        thread.held_by = holder->virtual_thread ? holder->virtual_thread : holder->name;
        thread.holder_tid =
            census->outer_tids.count
                ? (int32_t)sym_map_get(&census->outer_tids, (uint64_t)holder->inner_tid)
                : holder->inner_tid;
    }
    if (known->holder_id && !thread.held_by) {
        snprintf(number, NUMBER_SIZE, "#%" PRIu64, known->holder_id);
        thread.held_by = number;
    }
    return thread;
}

static const struct sym_runtime_thread *find_thread(const struct census *census,
                                                    struct space *space, int32_t tid)
{
    if (!census->threads.items)
        return NULL;
    uint64_t index = sym_map_get(&census->by_tid, (uint64_t)space_inner_tid(space, tid));
    if (index)
        return &census->threads.items[index - 1];
    /* A thread's pointer can't be read without stopping it, but its robust futex list can, and that
     * lies in the descriptor that the pointer points to. */
    uintptr_t list = 0;
    size_t length;
    if (!census->has_pointers || syscall(SYS_get_robust_list, tid, &list, &length) || !list)
        return NULL;
    for (size_t i = 0; i < census->threads.count; i++)
        if (!census->threads.items[i].inner_tid &&
            list - census->threads.items[i].thread_pointer < THREAD_DESCRIPTOR_SIZE)
            return &census->threads.items[i];
    return NULL;
}

static int visit_live_threads(struct census *census, struct space *space, uint32_t flags,
                              int (*visit)(void *, const struct sym_thread *), void *user)
{
    id_list tids = {0};
    int result = proc_list_threads(space->pid, &tids);
    for (size_t i = 0; !result && census->holders.count && i < tids.count; i++) {
        int32_t inner_tid = space_inner_tid(space, tids.items[i]);
        if (inner_tid &&
            !sym_map_put(&census->outer_tids, (uint64_t)inner_tid, (uint64_t)tids.items[i]))
            result = SYM_ENOMEM;
    }
    for (size_t i = 0; !result && i < tids.count; i++) {
        const struct sym_runtime_thread *known = find_thread(census, space, tids.items[i]);
        char number[NUMBER_SIZE];
        struct sym_thread thread =
            known ? thread_of(census, known, number) : (struct sym_thread){.size = sizeof thread};
        thread.tid = tids.items[i];
        char *name = NULL;
        size_t length;
        if (!thread.name || !*thread.name) {
            if (flags & SYM_LIST_MANAGED_ONLY)
                continue;
            int error = proc_read(thread.tid, "comm", &name, &length);
            result = error == SYM_ENOMEM || error == SYM_EMFILE ? error : 0;
            if (error)
                continue;
            /* After exec, the name is the next program's. */
            if (space->memory.fd >= 0 && !memory_is_there(&space->memory))
                result = SYM_ESRCH;
            name[length - (length > 0)] = '\0';
            thread.name = name;
        }
        result = result ? result : visit(user, &thread);
        free(name);
    }
    free(tids.items);
    return result;
}

struct task_visitor {
    int (*visit)(void *, const struct sym_thread *);
    void *user;
};

static int pass_task(void *user, const struct sym_runtime_thread *task)
{
    const struct task_visitor *visitor = user;
    struct sym_thread thread = {sizeof thread, .flags = SYM_THREAD_TASK, .name = "",
                                .locations = task->locations,
                                .location_count = task->location_count};
    return visitor->visit(visitor->user, &thread);
}

static int list_awaits(sym_process *process, struct task_visitor visitor)
{
    int result = update(process);
    for (size_t i = 0; !result && i < process->runtimes.count; i++) {
        const struct runtime *runtime = &process->runtimes.items[i];
        if (runtime->attached && runtime->plugin->hooks.awaits)
            result = runtime->plugin->hooks.awaits(runtime->state, pass_task, &visitor);
    }
    return runtimes_conclude(process, result);
}

int sym_process_threads(sym_process *process, uint32_t flags,
                        int (*visit)(void *, const struct sym_thread *), void *user)
{
    if (flags == SYM_LIST_AWAITS)
        return list_awaits(process, (struct task_visitor){visit, user});
    if (flags &
        ~(uint32_t)(SYM_LIST_TASKS | SYM_LIST_MANAGED_ONLY | SYM_LIST_LOCKS | SYM_LIST_ALL_TASKS))
        return SYM_EUNSUPPORTED;
    struct census census = {0};
    int result = update(process);
    /* A runtime whose list is broken still gives the threads before the break. */
    for (size_t i = 0; !result && i < process->runtimes.count; i++) {
        const struct runtime *runtime = &process->runtimes.items[i];
        size_t first = census.threads.count;
        if (runtime->attached && runtime->plugin->hooks.threads &&
            runtime->plugin->hooks.threads(runtime->state, flags, count_thread, &census) ==
                SYM_ENOMEM)
            result = SYM_ENOMEM;
        result = result ? result : find_holders(&census, first);
    }
    bool live = space_is_live(&process->space);
    if (!result && live && (census.threads.count || !(flags & SYM_LIST_MANAGED_ONLY)))
        result = visit_live_threads(&census, &process->space, flags, visit, user);
    for (size_t i = 0; !result && i < census.threads.count; i++) {
        const struct sym_runtime_thread *known = &census.threads.items[i];
        bool is_task = known->flags & SYM_THREAD_TASK;
        char number[NUMBER_SIZE];
        struct sym_thread thread = thread_of(&census, known, number);
        if (is_task
                ? flags & SYM_LIST_TASKS
                : !live && known->inner_tid && (known->name || !(flags & SYM_LIST_MANAGED_ONLY)))
            result = visit(user, &thread);
    }
    result = runtimes_conclude(process, result);
    free(census.threads.items);
    sym_vector_free(&census.holders);
    sym_map_free(&census.outer_tids);
    sym_map_free(&census.by_tid);
    sym_arena_free(&census.arena);
    return result;
}
