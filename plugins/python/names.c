#include "names.h"

#include "objects.h"

#include <libsym/kit/clock.h>

#define NAME_MAX_BYTES 256
/* A thread may be renamed at any time, and a new one is wanted at once. But the pause between two
 * refreshes grows with the threads that each must read. */
#define REFRESH_NS 1000000000U
#define MISSES_MAX 8
#define FEW_THREADS 16
#define NS_PER_FEW_THREADS 50000000U

void name_cache_clear(struct name_cache *cache)
{
    sym_map_free(&cache->by_thread_id);
    sym_map_free(&cache->registries);
    sym_map_free(&cache->searched);
    sym_arena_free(&cache->arena);
    sym_map_free(&cache->misses);
    cache->read_ns = 0;
}

/* threading._active, which maps pthread_self() to a Thread. Finding it takes a look at the name of
 * every module, so that is repeated only once there are more of them. */
static uint64_t find_registry(struct runtime *runtime, uint64_t interpreter)
{
    const struct layout *layout = &runtime->binary.layout;
    struct name_cache *cache = &runtime->names;
    uint64_t registry = sym_map_get(&cache->registries, interpreter);
    if (registry && object_has(runtime, registry, TYPE_IS_DICT))
        return registry;
    uint64_t modules = pointer_at(runtime, interpreter + layout->interp_modules);
    uint64_t module_count = pointer_at(runtime, modules + layout->dict_used);
    if (module_count == sym_map_get(&cache->searched, interpreter))
        return 0;
    if (cache->registries.count + cache->searched.count > 2 * INTERPRETERS_MAX) {
        sym_map_free(&cache->registries);
        sym_map_free(&cache->searched);
    }
    uint64_t threading = module_get(runtime, interpreter, "threading");
    registry = module_global(runtime, threading, "_active");
    if (registry)
        sym_map_put(&cache->registries, interpreter, registry);
    else if (!threading && module_count)
        sym_map_put(&cache->searched, interpreter, module_count);
    return registry;
}

/* False when memory ran out. */
static bool add_thread(struct runtime *runtime, uint64_t key, uint64_t thread)
{
    struct name_cache *cache = &runtime->names;
    char name[NAME_MAX_BYTES];
    struct sym_text text = sym_text_in(name, sizeof name);
    uint64_t thread_id, native_id = 0;
    if (!long_value(runtime, key, &thread_id) ||
        !string_read(runtime, attribute_get(runtime, thread, "_name"), &text))
        return true;
    long_value(runtime, attribute_get(runtime, thread, "_native_id"), &native_id);
    struct thread_name *entry = sym_arena_alloc(&cache->arena, sizeof *entry + text.length + 1);
    if (!entry)
        return false;
    entry->native_id = (int32_t)native_id;
    memcpy(entry->name, name, text.length + 1);
    return sym_map_put_pointer(&cache->by_thread_id, thread_id, entry);
}

/* The main interpreter comes last, so its name for a thread wins. */
int names_refresh(struct runtime *runtime)
{
    const struct binary *binary = &runtime->binary;
    sym_map_free(&runtime->names.by_thread_id);
    sym_arena_free(&runtime->names.arena);
    uint64_t link = binary->runtime + binary->layout.runtime_interpreters, interpreter;
    uint32_t left = THREADS_MAX;
    for (int i = 0; i < INTERPRETERS_MAX && (interpreter = pointer_at(runtime, link)); i++) {
        struct items threads = dict_items(runtime, find_registry(runtime, interpreter));
        uint64_t key, thread;
        for (; left && dict_next(runtime, &threads, &key, &thread); left--)
            if (!add_thread(runtime, key, thread)) {
                runtime->names.read_ns = 0;
                return SYM_ENOMEM;
            }
        link = interpreter + binary->layout.interp_next;
    }
    return 0;
}

const struct thread_name *names_find(struct runtime *runtime, const struct state *state)
{
    return sym_map_get_pointer(&runtime->names.by_thread_id, state->thread_id);
}

/* A new thread often gets the pthread_self() of one that ended, so the kernel's ID must match too.
 * After a fork, the main thread's may not have been updated. */
static const char *current_name(struct runtime *runtime, const struct state *state, int32_t tid)
{
    const struct thread_name *entry = names_find(runtime, state);
    if (!entry)
        return NULL;
    if (entry->native_id == runtime->host->inner_tid(runtime->process, tid))
        return entry->name;
    struct sym_process_info process = {.size = sizeof process};
    runtime->host->process_info(runtime->process, &process);
    return process.pid == tid ? entry->name : NULL;
}

int names_of_sampled(struct runtime *runtime, const struct state *state,
                     const struct sym_sample *sample, const char **name)
{
    struct name_cache *cache = &runtime->names;
    uint64_t now = sample->time_ns ? sample->time_ns : sym_now_ns();

    /* Threads that `threading` never knew would cause a refresh with every sample. So each of them
     * waits twice as long after each try, counted from the latest refresh. */
    *name = current_name(runtime, state, sample->tid);
    uint64_t misses = *name ? MISSES_MAX : sym_map_get(&cache->misses, (uint64_t)sample->tid);
    uint64_t pause = (misses ? REFRESH_NS >> (MISSES_MAX - misses) : 0) +
                     cache->by_thread_id.count / FEW_THREADS * NS_PER_FEW_THREADS;
    if (cache->read_ns && now < cache->read_ns + pause)
        return 0;

    if (names_refresh(runtime))
        return SYM_ENOMEM;
    cache->read_ns = now;
    *name = current_name(runtime, state, sample->tid);
    if (cache->misses.count >= THREADS_MAX)
        sym_map_free(&cache->misses);
    if (!*name)
        sym_map_put(&cache->misses, (uint64_t)sample->tid, SYM_MIN(misses + 1, MISSES_MAX));
    return 0;
}
