#include "tasks.h"

#include "awaits.h"
#include "objects.h"
#include "task_list.h"

#define TASK_NAME_MAX 256
#define CHAIN_TRIES 3

/* From 3.12 a task that was given no name holds only its number. */
static const char *task_name(struct runtime *runtime, const struct task *task,
                             char name[TASK_NAME_MAX])
{
    struct sym_text text = sym_text_in(name, TASK_NAME_MAX);
    uint64_t number;
    if (long_value(runtime, task->name, &number))
        sym_text_printf(&text, "Task-%llu", (unsigned long long)number);
    else if (!string_read(runtime, task->name, &text))
        sym_text_printf(&text, "<task at 0x%llx>", (unsigned long long)task->address);
    return name;
}

/* The process runs on, so a chain counts only if a second reading agrees with the first. Returns as
 * awaits_read() does. */
static int read_chain(struct task_list *list, struct task *task, struct await_chain *chain)
{
    struct runtime *runtime = list->reader->runtime;
    for (int tries = 0; tries < CHAIN_TRIES; tries++) {
        struct task before = *task;
        int error = awaits_read(chain, task->coroutine, task->waiter);
        if (error)
            return error;
        runtime->host->forget_reads(runtime->process);
        if (!task_refresh(list, task))
            return SYM_ENOENT;
        if (task->coroutine == before.coroutine && task->waiter == before.waiter &&
            awaits_still_hold(chain))
            return 0;
    }
    chain->locations.items[0] = sym_location_gap(SYM_REASON_INCONSISTENT_RUNTIME);
    chain->locations.count = 1;
    return 0;
}

int tasks_visit(struct runtime *runtime, bool with_names,
                int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    struct reader reader = reader_of(runtime);
    struct task_list list = {&reader};
    struct await_chain chain = {&reader};
    int error = task_list_fill(&list);
    for (size_t i = 0; !error && i < list.tasks.count; i++) {
        struct task *task = &list.tasks.items[i];
        if ((error = read_chain(&list, task, &chain))) {
            error = error == SYM_ENOENT ? 0 : error;
            continue;
        }
        const struct task *awaiter = with_names ? task_awaiter(&list, task) : NULL;
        char name[TASK_NAME_MAX], awaiter_name[TASK_NAME_MAX];
        struct sym_runtime_thread thread = {
            .size = sizeof thread,
            .flags = SYM_THREAD_TASK,
            .name = with_names ? task_name(runtime, task, name) : "",
            .awaited_by = awaiter ? task_name(runtime, awaiter, awaiter_name) : NULL,
            .locations = chain.locations.items,
            .location_count = chain.locations.count,
        };
        error = visit(user, &thread);
    }
    awaits_free(&chain);
    task_list_free(&list);
    return error;
}
