/* Most of a first dump's time goes into reading its modules' DWARF, which can be done side by side.
 */
#include "commands/dump_parts.h"

#include "process/procfs.h"

#include <libsym/kit/maps.h>
#include <libsym/kit/vector.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

#define MAX_THREADS 4

struct preparation {
    sym_context *context;
    const struct sym_location *locations; /* sorted by object */
    size_t count;
    atomic_size_t next;
};

struct head_start {
    struct preparation work;
    struct sym_location location;
    pthread_t thread;
};

static int cpu_count(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) ? 1 : CPU_COUNT(&cpus);
}

static int by_object(const void *left, const void *right)
{
    const struct sym_location *a = left, *b = right;
    return (a->object > b->object) - (a->object < b->object);
}

/* Whoever takes an object's first location takes all of them. */
static void *resolve_objects(void *argument)
{
    struct preparation *work = argument;
    const struct sym_location *locations = work->locations;
    sym_stack *stack;
    if (sym_stack_create(&stack))
        return NULL;
    for (size_t first; (first = work->next++) < work->count;) {
        if (first && locations[first - 1].object == locations[first].object)
            continue;
        size_t end = first + 1;
        while (end < work->count && locations[end].object == locations[first].object)
            end++;
        sym_resolve(work->context, locations + first, end - first, stack);
    }
    sym_stack_destroy(stack);
    return NULL;
}

void dump_prepare(sym_context *context, const struct sym_location *locations, size_t count)
{
    int cpus = cpu_count();
    if (cpus < 2 || !count)
        return;
    struct sym_location *sorted = malloc(count * sizeof *sorted);
    if (!sorted)
        return;
    qsort(memcpy(sorted, locations, count * sizeof *sorted), count, sizeof *sorted, by_object);
    struct preparation work = {context, sorted, count};
    pthread_t helpers[MAX_THREADS - 1];
    int started = 0;
    while (started + 1 < SYM_MIN(cpus, MAX_THREADS) &&
           !pthread_create(&helpers[started], NULL, resolve_objects, &work))
        started++;
    resolve_objects(&work);
    while (started)
        pthread_join(helpers[--started], NULL);
    free(sorted);
}

/* The start of its code, or 0. */
static uint64_t find_libc(int32_t pid)
{
    FILE *maps = procfs_stream(pid, pid, "maps");
    if (!maps)
        return 0;
    uint64_t start = 0;
    struct sym_mapping mapping;
    for (char line[512]; !start && fgets(line, sizeof line, maps);)
        if (strstr(line, "/libc.so.6") && sym_parse_mapping(line, &mapping) &&
            (mapping.flags & SYM_MAPPING_EXECUTABLE))
            start = mapping.start;
    fclose(maps);
    return start;
}

static bool locate(sym_context *context, sym_process *process, uint64_t value,
                   struct sym_location *location)
{
    struct sym_address address = {.size = sizeof address, .value = value};
    sym_stack *stack = NULL;
    size_t count = 0;
    if (value && !sym_stack_create(&stack) && !sym_locate(context, process, &address, stack)) {
        const struct sym_location *found = sym_stack_locations(stack, &count);
        if (count)
            *location = *found;
    }
    sym_stack_destroy(stack);
    return count;
}

struct head_start *dump_head_start(sym_context *context, sym_process *process, int32_t pid)
{
    struct head_start *start = cpu_count() < 2 ? NULL : calloc(1, sizeof *start);
    if (!start)
        return NULL;
    start->work = (struct preparation){context, &start->location, 1};
    if (locate(context, process, find_libc(pid), &start->location) &&
        !pthread_create(&start->thread, NULL, resolve_objects, &start->work))
        return start;
    free(start);
    return NULL;
}

void dump_end_head_start(struct head_start *start)
{
    if (start)
        pthread_join(start->thread, NULL);
    free(start);
}
