/* asyncio's tasks, as its registers hold them. */
#ifndef PYTHON_TASK_LIST_H
#define PYTHON_TASK_LIST_H

#include "states.h"

struct task {
    uint64_t address, type;
    uint64_t waiter, coroutine, name;
    uint64_t awaited_by; /* a task or a set of them, where the version keeps that */
};

/* All zeros but for `reader` is an empty list. */
struct task_list {
    struct reader *reader;
    SYM_VECTOR(struct task) tasks;
    struct sym_map by_address, by_waiter; /* to an index plus one */
    struct sym_map context_words;         /* a type of task, to where it keeps its context */
    int error;
};

/* Adds every interpreter's tasks. Returns 0 or SYM_ENOMEM. */
int task_list_fill(struct task_list *list);
void task_list_free(struct task_list *list);

/* Reads the task's members again. False if it has been freed. */
bool task_refresh(struct task_list *list, struct task *task);

/* The task that awaits this one, directly or through gather() and the like; or NULL. */
const struct task *task_awaiter(const struct task_list *list, const struct task *task);

#endif
