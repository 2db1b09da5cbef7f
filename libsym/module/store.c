/* The store's life, and keeping its modules within a budget. */
#include "module/cache.h"
#include "module/cfi.h"
#include "module/internal.h"

#include <sys/resource.h>

#define DEFAULT_OPEN_FILES 256
#define DEFAULT_CACHE_LIMIT (UINT64_C(1) << 30)

static bool add_debug_dir(struct module_store *store, const char *path)
{
    char *copy = strdup(path);
    if (copy && sym_vector_push(&store->debug_dirs, copy))
        return true;
    free(copy);
    return false;
}

/* Most of the process's descriptors are left for other uses. */
static size_t default_open_files(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    return SYM_MIN(SYM_MAX(limit.rlim_cur / 4, 1), DEFAULT_OPEN_FILES);
}

int module_store_note(struct module_store *store, int result)
{
    return descriptors_note(&store->descriptors, result);
}

struct guard *module_store_guard(const struct module_store *store)
{
    return store->descriptors.guard;
}

int module_store_spill(struct module_store *store, const char *folder, size_t limit)
{
    return spill_enable(&store->spill, folder, limit) ? 0 : SYM_ENOMEM;
}

void module_store_rest(struct module_store *store)
{
    spill_rest(&store->spill);
}

int module_store_create(const struct sym_context_options *options, struct objects *objects,
                        struct module_store **store)
{
    *store = malloc(sizeof **store);
    if (!*store)
        return SYM_ENOMEM;
    size_t limit = options->max_open_files ? options->max_open_files : default_open_files();
    **store = (struct module_store){
        .objects = objects,
        .logger = {options->log, options->user},
        .flags = options->flags,
        .find_file = options->find_file,
        .cache_dir = options->cache_dir ? strdup(options->cache_dir) : NULL,
        .cache_limit = options->cache_limit ? options->cache_limit : DEFAULT_CACHE_LIMIT,
        .descriptors = {.lock = PTHREAD_MUTEX_INITIALIZER,
                        .limit = limit,
                        .logger = &(*store)->logger},
        .spill = {.lock = PTHREAD_MUTEX_INITIALIZER},
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    (*store)->descriptors.guard = guard_create(&(*store)->logger);
    bool copied = (*store)->descriptors.guard && (!options->cache_dir || (*store)->cache_dir);
    for (const char *const *path = options->debug_dirs; path && *path; path++)
        copied &= add_debug_dir(*store, *path);
    if (copied && add_debug_dir(*store, SYSTEM_DEBUG_DIR))
        return 0;
    module_store_destroy(*store);
    *store = NULL;
    return SYM_ENOMEM;
}

void module_destroy(struct module *module)
{
    if (module->object.id)
        objects_remove(module->store->objects, &module->object);
    module_drop_tables(module);
    elf_file_close(module->debug);
    elf_file_close(module->binary);
    root_unref(module->root);
    pthread_mutex_destroy(&module->index_lock);
    pthread_mutex_destroy(&module->lock);
    free(module);
}

void module_store_destroy(struct module_store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < store->modules.count; i++)
        module_destroy(store->modules.items[i]);
    for (size_t i = 0; i < store->debug_dirs.count; i++)
        free(store->debug_dirs.items[i]);
    guard_destroy(store->descriptors.guard);
    spill_deinit(&store->spill);
    free(store->cache_dir);
    sym_vector_free(&store->modules);
    sym_vector_free(&store->debug_dirs);
    sym_vector_free(&store->descriptors.open);
    sym_map_free(&store->by_key);
    pthread_mutex_destroy(&store->descriptors.lock);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

struct module *module_ref(struct module *module)
{
    if (module)
        atomic_fetch_add(&module->references, 1);
    return module;
}

void module_unref(struct module *module)
{
    if (module)
        atomic_fetch_sub(&module->references, 1);
}

/* ---- Size ---- */

static size_t module_bytes(struct module *module)
{
    struct cfi *cfi = module->cfi;
    return sizeof *module + elf_file_bytes(module->binary) + module->table_bytes +
           module->index_bytes + (cfi ? cfi_bytes(cfi) : 0);
}

/* Of `bytes` in tables. Some may have been spilled before they were counted. */
static uint64_t resident_part(const struct module_store *store, uint64_t bytes)
{
    size_t savings = spill_savings(&store->spill);
    return bytes - SYM_MIN(bytes, savings);
}

void module_store_stats(struct module_store *store, struct sym_stats *stats)
{
    uint64_t bytes = 0;
    store->epoch++;
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < store->modules.count; i++) {
        struct module *module = store->modules.items[i];
        bytes += module_bytes(module);
        stats->modules += module->binary != NULL;
        stats->units_indexed += module->units_indexed;
        stats->unsaved_indexes += module->unsaved;
    }
    pthread_mutex_unlock(&store->lock);
    stats->bytes += resident_part(store, bytes);
    pthread_mutex_lock(&store->descriptors.lock);
    stats->open_files += store->descriptors.open.count;
    pthread_mutex_unlock(&store->descriptors.lock);
}

int module_store_save(struct module_store *store)
{
    int result = 0;
    for (size_t i = 0;; i++) {
        pthread_mutex_lock(&store->lock);
        struct module *module = i < store->modules.count ? store->modules.items[i] : NULL;
        pthread_mutex_unlock(&store->lock);
        if (!module)
            return result;
        module_lock_index(module);
        int error = cache_wants(module->index) ? cache_save(module->index) : 0;
        module_unlock_index(module);
        result = result ? result : error;
    }
}

static int compare_last_use(const void *left, const void *right)
{
    uint64_t a = (*(struct module *const *)left)->last_use;
    uint64_t b = (*(struct module *const *)right)->last_use;
    return (a > b) - (a < b);
}

void module_store_forget_dead_keys(struct module_store *store)
{
    struct sym_map *map = &store->by_key;
    for (size_t i = 0; i < map->capacity; i++)
        while (map->slots[i].value && !objects_get(store->objects, (uint32_t)map->slots[i].value))
            sym_map_remove(map, map->slots[i].key);
}

void module_store_trim(struct module_store *store, uint64_t budget)
{
    struct sym_stats stats = {0};
    module_store_stats(store, &stats);
    stats.bytes += spill_savings(&store->spill);
    sym_vector_sort(&store->modules, compare_last_use);
    size_t kept = 0;
    for (size_t i = 0; i < store->modules.count; i++) {
        struct module *module = store->modules.items[i];
        if (resident_part(store, stats.bytes) > budget && !module->references) {
            stats.bytes -= module_bytes(module);
            module_destroy(module);
        } else {
            store->modules.items[kept++] = module;
        }
    }
    store->modules.count = kept;
    module_store_forget_dead_keys(store);
    for (size_t i = 0; i < kept && resident_part(store, stats.bytes) > budget; i++) {
        stats.bytes -= module_bytes(store->modules.items[i]);
        module_drop_tables(store->modules.items[i]);
        stats.bytes += module_bytes(store->modules.items[i]);
    }
}
