#include "names.h"

#include "objects.h"

#include <libsym/kit/thread_names.h>

#define FIRST_PAUSE_NS 1000000U /* after a search in vain; it doubles with each */
#define LAST_PAUSE_NS 1000000000U
#define NEWEST_THREADS 16

/* Where a sampled thread's name is. A freed string's address is soon another's, so the characters
 * are read at every look. */
struct name_place {
    uint64_t thread_id;
    uint64_t thread, entry; /* its Thread, and the slot of threading._active that holds that */
    uint64_t slot;          /* of the attribute `_name`; 0 if unknown */
    uint64_t guard, guard_word;
    uint64_t check_at_ns, pause_ns;
    struct sym_known_name name;
};

void name_cache_clear(struct name_cache *cache)
{
    sym_map_free(&cache->by_thread_id);
    sym_map_free(&cache->registries);
    sym_map_free(&cache->searched);
    sym_map_free(&cache->entries);
    sym_arena_free(&cache->arena);
    sym_map_free_with(&cache->sampled, free);
}

/* threading._active, which maps pthread_self() to a Thread. Finding it takes a look at the name of
 * every module, so that is repeated only once there are more of them. */
static uint64_t find_registry(struct runtime *runtime, uint64_t interpreter)
{
    struct name_cache *cache = &runtime->names;
    uint64_t registry = sym_map_get(&cache->registries, interpreter);
    if (registry && object_has(runtime, registry, TYPE_IS_DICT))
        return registry;
    uint64_t modules = module_count(runtime, interpreter);
    if (modules == sym_map_get(&cache->searched, interpreter))
        return 0;
    if (cache->registries.count + cache->searched.count > 2 * INTERPRETERS_MAX) {
        sym_map_free(&cache->registries);
        sym_map_free(&cache->searched);
    }
    uint64_t threading = module_get(runtime, interpreter, "threading");
    registry = module_global(runtime, threading, "_active");
    if (registry)
        sym_map_put(&cache->registries, interpreter, registry);
    else if (!threading && modules)
        sym_map_put(&cache->searched, interpreter, modules);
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
            if (!add_thread(runtime, key, thread))
                return SYM_ENOMEM;
        link = interpreter + binary->layout.interp_next;
    }
    return 0;
}

const struct thread_name *names_find(struct runtime *runtime, const struct state *state)
{
    return sym_map_get_pointer(&runtime->names.by_thread_id, state->thread_id);
}

/* ---- The sampled thread ---------------------------------------------------------------------- */

/* A new thread often gets the pthread_self() of one that ended, so the kernel's ID must match too.
 * After a fork, the main thread's may not have been updated. */
static bool has_tid(struct runtime *runtime, uint64_t thread, int32_t tid)
{
    uint64_t native_id = 0;
    long_value(runtime, attribute_get(runtime, thread, "_native_id"), &native_id);
    if ((int32_t)native_id == runtime->host->inner_tid(runtime->process, tid))
        return true;
    struct sym_process_info process = {.size = sizeof process};
    runtime->host->process_info(runtime->process, &process);
    return process.pid == tid;
}

/* Takes the entry of threading._active whose value is at `slot`, if that is the thread's. */
static bool take_entry(struct runtime *runtime, uint64_t slot, int32_t tid,
                       struct name_place *place)
{
    uint64_t thread = pointer_at(runtime, slot), thread_id;
    if (!long_value(runtime, pointer_at(runtime, slot - sizeof slot), &thread_id) ||
        thread_id != place->thread_id || !has_tid(runtime, thread, tid))
        return false;
    place->thread = thread;
    place->entry = slot;
    return true;
}

/* The newest entry comes first, since that is mostly the one that is wanted. A search that goes
 * further notes every entry in `entries`, or thousands of threads would each need their own. */
static void search_registry(struct runtime *runtime, uint64_t registry, int32_t tid,
                            struct name_place *place, struct sym_map *entries, uint32_t *left)
{
    struct items threads = dict_items(runtime, registry);
    threads.next += (threads.left - 1) * threads.stride;
    threads.stride = -threads.stride;
    uint64_t key, thread, thread_id;
    for (uint32_t seen = 0; *left && dict_next(runtime, &threads, &key, &thread); --*left, seen++) {
        if (!long_value(runtime, key, &thread_id))
            continue;
        if (thread_id == place->thread_id && take_entry(runtime, dict_slot(&threads), tid, place) &&
            (!entries || seen < NEWEST_THREADS))
            return;
        if (entries)
            sym_map_put(entries, thread_id, dict_slot(&threads)); /* only a cache */
    }
}

/* The main interpreter comes last, so its Thread wins. */
static void find_thread(struct runtime *runtime, int32_t tid, struct name_place *place)
{
    const struct binary *binary = &runtime->binary;
    struct sym_map *entries = &runtime->names.entries;
    uint64_t link = binary->runtime + binary->layout.runtime_interpreters, interpreter;
    uint64_t noted = sym_map_get(entries, place->thread_id);
    uint32_t left = THREADS_MAX;
    place->thread = place->slot = 0;
    if (noted && take_entry(runtime, noted, tid, place))
        return;
    if (entries->count >= THREADS_MAX)
        sym_map_free(entries);
    for (int i = 0; i < INTERPRETERS_MAX && (interpreter = pointer_at(runtime, link)); i++) {
        link = interpreter + binary->layout.interp_next;
        search_registry(runtime, find_registry(runtime, interpreter), tid, place,
                        pointer_at(runtime, link) ? NULL : entries, &left);
    }
}

/* A thread that `threading` never knew would cause a search with every sample, hence the pauses. */
static void update_place(struct runtime *runtime, const struct sym_sample *sample,
                         struct name_place *place)
{
    uint64_t now = sample->time_ns ? sample->time_ns : sym_now_ns();
    if (now >= place->check_at_ns) {
        if (!place->thread || pointer_at(runtime, place->entry) != place->thread)
            find_thread(runtime, sample->tid, place);
        place->pause_ns = SYM_MIN(SYM_MAX(2 * place->pause_ns, FIRST_PAUSE_NS), LAST_PAUSE_NS);
        place->check_at_ns = now + (place->thread ? LAST_PAUSE_NS : place->pause_ns);
    }
    if (place->thread && (!place->slot || pointer_at(runtime, place->guard) != place->guard_word)) {
        place->slot = attribute_slot(runtime, place->thread, "_name", &place->guard);
        place->guard_word = pointer_at(runtime, place->guard);
    }
}

static struct name_place *get_place(struct name_cache *cache, int32_t tid, uint64_t thread_id)
{
    struct name_place *place = sym_map_get_pointer(&cache->sampled, (uint32_t)tid);
    if (!place) {
        if (cache->sampled.count >= THREADS_MAX / 8)
            sym_map_free_with(&cache->sampled, free);
        place = calloc(1, sizeof *place);
        if (!place || !sym_map_put_pointer(&cache->sampled, (uint32_t)tid, place)) {
            free(place);
            return NULL;
        }
    }
    if (place->thread_id != thread_id)
        *place = (struct name_place){.thread_id = thread_id};
    return place;
}

/* False if the thread has no name, or has gone. */
static bool look(struct runtime *runtime, const struct sym_sample *sample, struct name_place *place)
{
    update_place(runtime, sample, place);
    if (!place->slot)
        return false;
    char buffer[NAME_MAX_BYTES];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    struct sym_reader captured = reader_in(runtime, SYM_READ_CAPTURED);
    uint64_t string = sym_read_pointer(&captured, place->slot);
    bool late = captured.failed;
    if (!string_read(runtime, late ? pointer_at(runtime, place->slot) : string, &text)) {
        place->slot = 0;
        return false;
    }
    sym_name_seen(&place->name, buffer, sample->time_ns, late);
    return true;
}

int names_of_sampled(struct reader *reader, const struct state *state,
                     const struct sym_sample *sample, struct sym_text *name)
{
    struct runtime *runtime = reader->runtime;
    uint64_t string =
        sample->flags & SYM_SAMPLE_PLAN_RAN ? reader_note(reader, runtime->binary.runtime) : 0;
    if (string && string_read(runtime, string, name))
        return 0;
    struct name_place *place = get_place(&runtime->names, sample->tid, state->thread_id);
    if (!place)
        return SYM_ENOMEM;
    if (sym_name_is_due(&place->name, sample->time_ns) && !look(runtime, sample, place))
        return 0;
    sym_text_add(name, place->name.text);
    return place->name.late ? SYM_THREAD_NAME_LATE : 0;
}
