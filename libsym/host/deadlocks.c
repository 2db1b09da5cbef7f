#include "host/deadlocks.h"

#include <libsym/kit/map.h>

static bool find_holders(const struct sym_runtime_thread *threads, size_t count, size_t *holders)
{
    struct sym_map by_id = {0}; /* to the index plus one, which makes 0 NO_HOLDER */
    bool kept = true;
    for (size_t i = 0; kept && i < count; i++)
        kept = !threads[i].id || sym_map_put(&by_id, threads[i].id, i + 1);
    for (size_t i = 0; i < count; i++)
        holders[i] =
            threads[i].holder_id ? sym_map_get(&by_id, threads[i].holder_id) - 1 : NO_HOLDER;
    sym_map_free(&by_id);
    return kept;
}

/* A thread waits for one lock at most, so each path is followed once, until it meets any path. */
bool deadlocks_find(struct sym_runtime_thread *threads, size_t count, size_t *holders)
{
    size_t *paths = calloc(count + 1, sizeof *paths);
    bool kept = paths && find_holders(threads, count, holders);
    for (size_t start = 0; kept && start < count; start++) {
        size_t at = start;
        for (; at != NO_HOLDER && !paths[at]; at = holders[at])
            paths[at] = start + 1;
        if (at == NO_HOLDER || paths[at] != start + 1)
            continue;
        for (; !(threads[at].flags & SYM_THREAD_DEADLOCKED); at = holders[at])
            threads[at].flags |= SYM_THREAD_DEADLOCKED;
    }
    free(paths);
    return kept;
}
