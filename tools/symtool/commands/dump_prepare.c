/* Most of a first dump's time goes into reading its modules' DWARF, which can be done side by side.
 */
#include "commands/dump_parts.h"

#include <libsym/kit/vector.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define MAX_THREADS 4

struct preparation {
    sym_context *context;
    const struct sym_location *locations; /* sorted by object */
    size_t count;
    atomic_size_t next;
};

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
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) || CPU_COUNT(&cpus) < 2 || !count)
        return;
    struct sym_location *sorted = malloc(count * sizeof *sorted);
    if (!sorted)
        return;
    qsort(memcpy(sorted, locations, count * sizeof *sorted), count, sizeof *sorted, by_object);
    struct preparation work = {context, sorted, count};
    pthread_t helpers[MAX_THREADS - 1];
    int started = 0;
    while (started + 1 < SYM_MIN(CPU_COUNT(&cpus), MAX_THREADS) &&
           !pthread_create(&helpers[started], NULL, resolve_objects, &work))
        started++;
    resolve_objects(&work);
    while (started)
        pthread_join(helpers[--started], NULL);
    free(sorted);
}
