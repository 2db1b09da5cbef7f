#include "task_list.h"

#include "objects.h"

#define TASKS_MAX 1000000
#define LIST_TRIES 3

/* No header declares _asyncio's objects, but every version lays them out alike, in words after the
 * object's head. A task ends with the future that it waits for, its coroutine, its name and its
 * context. */
enum { CONTEXT_FIRST = 12, CONTEXT_LAST = 22, WRITTEN_IN_PYTHON };
enum { WAITER_TO_CONTEXT = 3, COROUTINE_TO_CONTEXT = 2, NAME_TO_CONTEXT = 1 };

/* The section .AsyncioDebug, from 3.14 on. */
struct asyncio_offsets {
    uint64_t task_size, task_name, task_awaited_by, task_is_task, task_awaited_by_is_set;
    uint64_t task_coroutine, task_node;
    uint64_t interp_size, interp_tasks;
    uint64_t state_size, state_loop, state_task, state_tasks;
};

/* Where an interpreter's asyncio registers its tasks. */
struct task_registers {
    uint64_t module_count; /* in sys.modules, when these were looked for */
    uint64_t sets[2];      /* of weak references */
    bool has_lists;
    struct asyncio_offsets offsets;
};

/* 0 for an object that is no task. */
static int find_context_word(struct runtime *runtime, uint64_t address)
{
    if (attribute_get(runtime, address, "_coro"))
        return WRITTEN_IN_PYTHON;
    for (int word = CONTEXT_FIRST; word <= CONTEXT_LAST; word++) {
        uint64_t context = object_member(runtime, address, word);
        if (object_is(runtime, context, "_contextvars.Context") ||
            object_is(runtime, context, "Context"))
            return word;
    }
    return 0;
}

bool task_refresh(struct task_list *list, struct task *task)
{
    struct runtime *runtime = list->reader->runtime;
    uint64_t address = task->address;
    int word = (int)sym_map_get(&list->context_words, task->type);
    if (!word && (word = find_context_word(runtime, address)))
        sym_map_put(&list->context_words, task->type, (uint64_t)word); /* only a cache */
    if (!word || type_of(runtime, address) != task->type)
        return false;
    if (word == WRITTEN_IN_PYTHON) {
        task->waiter = attribute_get(runtime, address, "_fut_waiter");
        task->coroutine = attribute_get(runtime, address, "_coro");
        task->name = attribute_get(runtime, address, "_name");
        if (object_is(runtime, task->waiter, "NoneType"))
            task->waiter = 0;
    } else {
        task->waiter = object_member(runtime, address, word - WAITER_TO_CONTEXT);
        task->coroutine = object_member(runtime, address, word - COROUTINE_TO_CONTEXT);
        task->name = object_member(runtime, address, word - NAME_TO_CONTEXT);
    }
    return task->coroutine != 0;
}

static void add_task(struct task_list *list, uint64_t address, uint64_t awaited_by)
{
    struct task task = {address, type_of(list->reader->runtime, address), .awaited_by = awaited_by};
    if (list->error || list->tasks.count >= TASKS_MAX || sym_map_get(&list->by_address, address) ||
        !task_refresh(list, &task))
        return;
    size_t number = list->tasks.count + 1;
    if (!sym_vector_push(&list->tasks, task) || !sym_map_put(&list->by_address, address, number) ||
        (task.waiter && !sym_map_put(&list->by_waiter, task.waiter, number)))
        list->error = SYM_ENOMEM;
}

static void add_set(struct task_list *list, uint64_t set)
{
    struct runtime *runtime = list->reader->runtime;
    struct items references = items_of(runtime, set);
    uint64_t reference, known_type = 0;
    while (items_next(runtime, &references, &reference)) {
        uint64_t type = type_of(runtime, reference);
        if (!type || (type != known_type && !type_is(runtime, type, "weakref.ReferenceType") &&
                      !type_is(runtime, type, "weakref")))
            continue;
        known_type = type;
        add_task(list, pointer_at(runtime, reference + runtime->binary.layout.weakref_object), 0);
    }
}

/* A task that ends while the list is read takes the way to the later ones with it. */
static void add_linked(struct task_list *list, const struct asyncio_offsets *offsets, uint64_t head)
{
    struct runtime *runtime = list->reader->runtime;
    for (int tries = 0; tries < LIST_TRIES; tries++) {
        uint64_t node = pointer_at(runtime, head), previous = head;
        for (size_t left = TASKS_MAX; left && node != head && !list->error &&
                                      pointer_at(runtime, node + sizeof node) == previous;
             left--, previous = node, node = pointer_at(runtime, node)) {
            uint64_t task = node - offsets->task_node;
            add_task(list, task, pointer_at(runtime, task + offsets->task_awaited_by));
        }
        if (node == head)
            return;
        runtime->host->forget_reads(runtime->process);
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

/* Finding them takes a look at the name of every module, so that is repeated only once the number
 * of modules has changed. NULL when memory ran out. */
static const struct task_registers *find_registers(struct runtime *runtime, uint64_t interpreter)
{
    static const char *const names[] = {"_scheduled_tasks", "_all_tasks"};
    struct task_registers *registers = sym_map_get_pointer(&runtime->task_registers, interpreter);
    uint64_t count = module_count(runtime, interpreter);
    if (registers && registers->module_count == count)
        return registers;
    if (!registers) {
        if (runtime->task_registers.count >= INTERPRETERS_MAX)
            sym_map_free_with(&runtime->task_registers, free);
        registers = malloc(sizeof *registers);
        if (!registers || !sym_map_put_pointer(&runtime->task_registers, interpreter, registers)) {
            free(registers);
            return NULL;
        }
    }
    uint64_t module = module_get(runtime, interpreter, "asyncio.tasks");
    registers->module_count = count;
    for (size_t i = 0; i < SYM_COUNT(names); i++)
        registers->sets[i] =
            attribute_get(runtime, module_global(runtime, module, names[i]), "data");
    registers->has_lists = module && read_offsets(runtime, interpreter, &registers->offsets);
    return registers;
}

int task_list_fill(struct task_list *list)
{
    struct state_iterator iterator = {.reader = list->reader};
    struct state state;
    const struct task_registers *registers = NULL;
    for (uint64_t interpreter = 0; !list->error && states_next(&iterator, &state);) {
        if (!registers || state.interpreter != interpreter) {
            interpreter = state.interpreter;
            if (!(registers = find_registers(list->reader->runtime, interpreter)))
                return SYM_ENOMEM;
            for (size_t i = 0; i < SYM_COUNT(registers->sets); i++)
                add_set(list, registers->sets[i]);
            if (registers->has_lists)
                add_linked(list, &registers->offsets,
                           interpreter + registers->offsets.interp_tasks);
        }
        if (registers->has_lists)
            add_linked(list, &registers->offsets, state.address + registers->offsets.state_tasks);
    }
    return list->error;
}

void task_list_free(struct task_list *list)
{
    sym_vector_free(&list->tasks);
    sym_map_free(&list->by_address);
    sym_map_free(&list->by_waiter);
    sym_map_free(&list->context_words);
}
