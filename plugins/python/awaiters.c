/* Which task awaits which. */
#include "task_list.h"

#include "objects.h"

#define CALLBACKS_MAX 16
#define CAPTURES_MAX 16

/* In words after an object's head, which no header declares. */
enum { FUTURE_CALLBACK = 1, FUTURE_CALLBACKS = 3, PARTIAL_ARGUMENTS = 1 };

static const struct task *task_in(const struct task_list *list, const struct sym_map *map,
                                  uint64_t key)
{
    uint64_t number = sym_map_get(map, key);
    return number && number <= list->tasks.count ? &list->tasks.items[number - 1] : NULL;
}

/* A TaskGroup's callback is its method. Those of gather(), wait(), wait_for() and shield() hold, in
 * a closure or a partial, the future that the awaiting task waits for. */
static const struct task *woken_by(const struct task_list *list, uint64_t callback)
{
    struct runtime *runtime = list->reader->runtime;
    const struct layout *layout = &runtime->binary.layout;
    if (object_is(runtime, callback, "method")) {
        uint64_t group = pointer_at(runtime, callback + layout->method_self);
        return task_in(list, &list->by_address, attribute_get(runtime, group, "_parent_task"));
    }
    bool is_closure = object_is(runtime, callback, "function");
    if (!is_closure && !object_is(runtime, callback, "functools.partial"))
        return NULL;
    struct items captures =
        items_of(runtime, is_closure ? pointer_at(runtime, callback + layout->function_closure)
                                     : object_member(runtime, callback, PARTIAL_ARGUMENTS));
    const struct task *task = NULL;
    uint64_t held;
    for (int i = 0; !task && i < CAPTURES_MAX && items_next(runtime, &captures, &held); i++)
        task = task_in(list, &list->by_waiter,
                       is_closure ? pointer_at(runtime, held + layout->cell_value) : held);
    return task;
}

const struct task *task_awaiter(const struct task_list *list, const struct task *task)
{
    struct runtime *runtime = list->reader->runtime;
    const struct task *awaiter = task_in(list, &list->by_waiter, task->address);
    if (!awaiter)
        awaiter = task_in(list, &list->by_address, task->awaited_by);
    uint64_t item;
    struct items items = items_of(runtime, task->awaited_by);
    while (!awaiter && items_next(runtime, &items, &item))
        awaiter = task_in(list, &list->by_address, item);
    if (!awaiter)
        awaiter = woken_by(list, object_member(runtime, task->address, FUTURE_CALLBACK));

    /* Pairs of a callback and its context. */
    uint64_t callbacks = attribute_get(runtime, task->address, "_callbacks");
    items = items_of(runtime, callbacks ? callbacks
                                        : object_member(runtime, task->address, FUTURE_CALLBACKS));
    for (int i = 0; !awaiter && i < CALLBACKS_MAX && items_next(runtime, &items, &item); i++)
        awaiter = woken_by(list, pointer_at(runtime, item + runtime->binary.layout.tuple_items));
    return awaiter;
}
