#include "tasks.h"

#include "frames.h"
#include "objects.h"

#define TASKS_MAX 1000000
#define AWAITS_MAX 4096
#define TASK_NAME_MAX 256
#define CALLBACKS_MAX 16
#define CAPTURES_MAX 16

/* No header declares _asyncio's objects, but every version lays them out alike, in words after the
 * object's head. A future's first callback and its list of others come early. A task ends with the
 * future that it waits for, its coroutine, its name and its context. */
enum { FUTURE_CALLBACK = 1, FUTURE_CALLBACKS = 3, TASK_CONTEXT_FIRST = 12, TASK_CONTEXT_LAST = 20 };
enum { WAITER_TO_CONTEXT = 3, COROUTINE_TO_CONTEXT = 2, NAME_TO_CONTEXT = 1 };
enum { PARTIAL_ARGUMENTS = 1 };

/* The section .AsyncioDebug, from 3.14 on. */
struct asyncio_offsets {
    uint64_t task_size, task_name, task_awaited_by, task_is_task, task_awaited_by_is_set;
    uint64_t task_coroutine, task_node;
    uint64_t interp_size, interp_tasks;
    uint64_t state_size, state_loop, state_task, state_tasks;
};

struct task {
    uint64_t address, waiter, coroutine, name;
    uint64_t awaited_by; /* a task or a set of them, where the version keeps that */
};

struct census {
    struct runtime *runtime;
    struct reader reader;
    SYM_VECTOR(struct task) tasks;
    struct sym_map by_address, by_waiter; /* to an index plus one */
    SYM_VECTOR(struct sym_location) locations;
    int error;
};

static uint64_t member(struct runtime *runtime, uint64_t object, int word)
{
    return pointer_at(runtime, object + runtime->binary.layout.object_head + 8 * word);
}

/* ---- Finding tasks --------------------------------------------------------------------------- */

static bool read_task(struct runtime *runtime, uint64_t address, struct task *task)
{
    *task = (struct task){.address = address};
    if ((task->coroutine = attribute_get(runtime, address, "_coro"))) { /* written in Python */
        task->waiter = attribute_get(runtime, address, "_fut_waiter");
        task->name = attribute_get(runtime, address, "_name");
        return true;
    }
    for (int word = TASK_CONTEXT_FIRST; word <= TASK_CONTEXT_LAST; word++) {
        uint64_t context = member(runtime, address, word);
        if (object_is(runtime, context, "_contextvars.Context") ||
            object_is(runtime, context, "Context")) {
            task->waiter = member(runtime, address, word - WAITER_TO_CONTEXT);
            task->coroutine = member(runtime, address, word - COROUTINE_TO_CONTEXT);
            task->name = member(runtime, address, word - NAME_TO_CONTEXT);
            return true;
        }
    }
    return false;
}

/* False if the task was already there, or there is no room. */
static bool add_task(struct census *census, uint64_t address, uint64_t awaited_by)
{
    if (census->error || census->by_address.count >= TASKS_MAX ||
        sym_map_get(&census->by_address, address))
        return false;
    struct task task;
    bool is_task = read_task(census->runtime, address, &task);
    task.awaited_by = awaited_by;
    size_t number = census->tasks.count + 1;
    if ((is_task && (!sym_vector_push(&census->tasks, task) ||
                     (task.waiter && !sym_map_put(&census->by_waiter, task.waiter, number)))) ||
        !sym_map_put(&census->by_address, address, is_task ? number : UINT64_MAX))
        census->error = SYM_ENOMEM;
    return !census->error;
}

static void add_weak_set(struct census *census, uint64_t weak_set)
{
    struct runtime *runtime = census->runtime;
    struct items references = items_of(runtime, attribute_get(runtime, weak_set, "data"));
    uint64_t reference;
    while (items_next(runtime, &references, &reference))
        if (object_is(runtime, reference, "weakref.ReferenceType"))
            add_task(census, pointer_at(runtime, reference + runtime->binary.layout.weakref_object),
                     0);
}

static void add_linked(struct census *census, const struct asyncio_offsets *offsets, uint64_t head)
{
    struct runtime *runtime = census->runtime;
    for (uint64_t node = pointer_at(runtime, head); node && node != head;
         node = pointer_at(runtime, node)) {
        uint64_t task = node - offsets->task_node;
        if (!add_task(census, task, pointer_at(runtime, task + offsets->task_awaited_by)))
            return;
    }
}

/* _asyncio may be built in or a library of its own. Its module's definition lies in whichever. */
static bool read_offsets(struct runtime *runtime, uint64_t interpreter,
                         struct asyncio_offsets *offsets)
{
    const struct sym_host *host = runtime->host;
    int32_t definition = runtime->binary.layout.module_definition;
    uint64_t asyncio = definition ? module_get(runtime, interpreter, "_asyncio") : 0;
    struct sym_mapped_module module = {.size = sizeof module};
    struct sym_symbol section;
    return asyncio &&
           !host->module_at(runtime->process, pointer_at(runtime, asyncio + definition), &module) &&
           !host->find_section(host->context, module.object, ".AsyncioDebug", &section) &&
           section.length >= sizeof *offsets &&
           read_stable(runtime, module.bias + section.address, offsets, sizeof *offsets);
}

static void find_tasks(struct census *census)
{
    struct runtime *runtime = census->runtime;
    struct state_iterator iterator = {.reader = &census->reader};
    struct state state;
    struct asyncio_offsets offsets;
    bool has_lists = false;
    for (uint64_t interpreter = 0; states_next(&iterator, &state);) {
        if (state.interpreter != interpreter) {
            interpreter = state.interpreter;
            uint64_t module = module_get(runtime, interpreter, "asyncio.tasks");
            add_weak_set(census, module_global(runtime, module, "_scheduled_tasks"));
            add_weak_set(census, module_global(runtime, module, "_all_tasks"));
            has_lists = module && read_offsets(runtime, interpreter, &offsets);
            if (has_lists)
                add_linked(census, &offsets, interpreter + offsets.interp_tasks);
        }
        if (has_lists)
            add_linked(census, &offsets, state.address + offsets.state_tasks);
    }
}

/* ---- Who awaits a task ----------------------------------------------------------------------- */

static const struct task *task_in(const struct census *census, const struct sym_map *map,
                                  uint64_t key)
{
    uint64_t number = sym_map_get(map, key);
    return number && number <= census->tasks.count ? &census->tasks.items[number - 1] : NULL;
}

/* A TaskGroup's callback is its method. Those of gather(), wait(), wait_for() and shield() hold, in
 * a closure or a partial, the future that the awaiting task waits for. */
static const struct task *woken_by(const struct census *census, uint64_t callback)
{
    struct runtime *runtime = census->runtime;
    const struct layout *layout = &runtime->binary.layout;
    if (object_is(runtime, callback, "method")) {
        uint64_t group = pointer_at(runtime, callback + layout->method_self);
        return task_in(census, &census->by_address, attribute_get(runtime, group, "_parent_task"));
    }
    bool is_closure = object_is(runtime, callback, "function");
    if (!is_closure && !object_is(runtime, callback, "functools.partial"))
        return NULL;
    struct items captures =
        items_of(runtime, is_closure ? pointer_at(runtime, callback + layout->function_closure)
                                     : member(runtime, callback, PARTIAL_ARGUMENTS));
    const struct task *task = NULL;
    uint64_t held;
    for (int i = 0; !task && i < CAPTURES_MAX && items_next(runtime, &captures, &held); i++)
        task = task_in(census, &census->by_waiter,
                       is_closure ? pointer_at(runtime, held + layout->cell_value) : held);
    return task;
}

static const struct task *find_awaiter(const struct census *census, const struct task *task)
{
    struct runtime *runtime = census->runtime;
    const struct task *awaiter = task_in(census, &census->by_waiter, task->address);
    if (!awaiter)
        awaiter = task_in(census, &census->by_address, task->awaited_by);
    uint64_t item;
    struct items items = items_of(runtime, task->awaited_by);
    while (!awaiter && items_next(runtime, &items, &item))
        awaiter = task_in(census, &census->by_address, item);
    if (!awaiter)
        awaiter = woken_by(census, member(runtime, task->address, FUTURE_CALLBACK));

    /* Pairs of a callback and its context. */
    uint64_t callbacks = attribute_get(runtime, task->address, "_callbacks");
    items =
        items_of(runtime, callbacks ? callbacks : member(runtime, task->address, FUTURE_CALLBACKS));
    for (int i = 0; !awaiter && i < CALLBACKS_MAX && items_next(runtime, &items, &item); i++)
        awaiter = woken_by(census, pointer_at(runtime, item + runtime->binary.layout.tuple_items));
    return awaiter;
}

/* ---- What a task awaits ---------------------------------------------------------------------- */

/* The coroutine or generator that an awaitable drives, or 0. */
static uint64_t generator_in(struct runtime *runtime, uint64_t object)
{
    uint64_t type = type_of(runtime, object);
    if (type_is(runtime, type, "coroutine") || type_is(runtime, type, "generator"))
        return object;
    bool wraps = type_is(runtime, type, "coroutine_wrapper") ||
                 type_is(runtime, type, "async_generator_asend") ||
                 type_is(runtime, type, "async_generator_athrow");
    return wraps ? member(runtime, object, 0) : 0;
}

static bool is_suspended(struct runtime *runtime, uint64_t generator)
{
    const struct layout *layout = &runtime->binary.layout;
    int8_t state;
    return read_stable(runtime, generator + layout->generator_state, &state, 1) &&
           state < layout->generator_executing;
}

/* What a suspended frame awaits is on top of its value stack; from 3.15, under one more slot. */
static uint64_t awaited_generator(struct runtime *runtime, uint64_t frame)
{
    const struct layout *layout = &runtime->binary.layout;
    uint64_t top =
        layout->frame_stack_pointer
            ? pointer_at(runtime, frame + layout->frame_stack_pointer)
            : frame + layout->frame_locals +
                  8ULL * (uint32_t)pointer_at(runtime, frame + layout->frame_stack_depth);
    uint64_t slot = top - 8 * (uint64_t)layout->awaited_slot;
    /* A coroutine that has not started has only its locals there. */
    return slot >= frame + layout->frame_locals
               ? generator_in(runtime, pointer_at(runtime, slot) & REFERENCE_MASK)
               : 0;
}

static void add_location(struct census *census, struct sym_location location)
{
    if (!sym_vector_push(&census->locations, location))
        census->error = SYM_ENOMEM;
}

static bool has_started(struct runtime *runtime, uint64_t generator)
{
    const struct layout *layout = &runtime->binary.layout;
    int8_t state;
    return read_stable(runtime, generator + layout->generator_state, &state, 1) &&
           state != layout->generator_created;
}

/* Fills `locations`, innermost first. False for a task that is running or done. */
static bool read_awaits(struct census *census, const struct task *task)
{
    struct runtime *runtime = census->runtime;
    uint64_t generator = generator_in(runtime, task->coroutine);
    census->locations.count = 0;
    if (generator && !is_suspended(runtime, generator))
        return false;
    if (!generator) { /* Cython's, for one */
        add_location(census, sym_location_gap(SYM_REASON_UNSUPPORTED_RUNTIME));
        return object_has(runtime, task->waiter, UINT32_MAX);
    }
    while (generator && !census->error) {
        uint64_t address = generator + runtime->binary.layout.generator_frame;
        struct frame frame;
        bool has_room = census->locations.count < AWAITS_MAX;
        if (!has_room || !is_suspended(runtime, generator) ||
            frames_read_one(&census->reader, address, &frame) || !frame.object) {
            add_location(census, sym_location_gap(has_room ? SYM_REASON_INCONSISTENT_RUNTIME
                                                           : SYM_REASON_TOO_DEEP));
            break;
        }
        add_location(census, sym_location_line(frame.object, frame.line, 0));
        generator = has_started(runtime, generator) ? awaited_generator(runtime, address) : 0;
    }
    struct sym_location *locations = census->locations.items;
    for (size_t low = 0, high = census->locations.count; low + 1 < high; low++) {
        struct sym_location outer = locations[low];
        locations[low] = locations[--high];
        locations[high] = outer;
    }
    return true;
}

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

int tasks_visit(struct runtime *runtime,
                int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    if (!runtime->binary.layout.generator_frame)
        return 0;
    struct census census = {.runtime = runtime, .reader = {runtime, SYM_READ_VOLATILE}};
    find_tasks(&census);
    for (size_t i = 0; !census.error && i < census.tasks.count; i++) {
        const struct task *task = &census.tasks.items[i];
        if (!read_awaits(&census, task) || census.error)
            continue;
        const struct task *awaiter = find_awaiter(&census, task);
        char name[TASK_NAME_MAX], awaiter_name[TASK_NAME_MAX];
        struct sym_runtime_thread thread = {
            .size = sizeof thread,
            .flags = SYM_THREAD_TASK,
            .name = task_name(runtime, task, name),
            .awaited_by = awaiter ? task_name(runtime, awaiter, awaiter_name) : NULL,
            .locations = census.locations.items,
            .location_count = census.locations.count,
        };
        census.error = visit(user, &thread);
    }
    sym_vector_free(&census.tasks);
    sym_vector_free(&census.locations);
    sym_map_free(&census.by_address);
    sym_map_free(&census.by_waiter);
    return census.error;
}
