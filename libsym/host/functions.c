#include "host/functions.h"

#include "base/languages.h"

#include <libsym/kit/vector.h>
#include <xxhash.h>

void functions_init(struct functions *functions, struct objects *objects)
{
    *functions = (struct functions){.lock = PTHREAD_MUTEX_INITIALIZER, .objects = objects};
}

void functions_clear(struct functions *functions)
{
    for (size_t i = 0; i < functions->by_hash.capacity; i++)
        for (const struct function *function = sym_map_pointer_at(&functions->by_hash, i); function;
             function = function->next)
            objects_remove(functions->objects, &function->object);
    sym_map_free(&functions->by_hash);
    sym_map_free(&functions->strings);
    sym_arena_free(&functions->arena);
    functions->count = 0;
}

/* Replaces a string with the one copy of it. An empty one becomes NULL. */
static bool share(struct functions *functions, const char **string)
{
    if (!*string || !**string) {
        *string = NULL;
        return true;
    }
    size_t length = strlen(*string);
    for (uint64_t key = XXH3_64bits(*string, length);; key++) {
        const char *copy = sym_map_get_pointer(&functions->strings, key);
        if (!copy) {
            *string = sym_arena_copy(&functions->arena, *string, length);
            return *string && sym_map_put_pointer(&functions->strings, key, *string);
        }
        if (!strcmp(copy, *string)) {
            *string = copy;
            return true;
        }
    }
}

static int intern_locked(struct functions *functions, struct sym_function *wanted, uint32_t *object)
{
    if (!share(functions, &wanted->name) || !share(functions, &wanted->raw) ||
        !share(functions, &wanted->file) || !share(functions, &wanted->module) ||
        !share(functions, &wanted->language))
        return SYM_ENOMEM;
    if (wanted->raw == wanted->name)
        wanted->raw = NULL;
    if (!wanted->language)
        wanted->language = language_tags[LANGUAGE_NATIVE].name;
    if (!wanted->name && !wanted->reason)
        wanted->reason = SYM_REASON_NO_SYMBOL;

    uint64_t hash = XXH3_64bits(wanted, sizeof *wanted);
    struct function *first = sym_map_get_pointer(&functions->by_hash, hash), *function = first;
    while (function && memcmp(&function->description, wanted, sizeof *wanted))
        function = function->next;
    if (!function) {
        function = sym_arena_alloc(&functions->arena, sizeof *function);
        if (!function)
            return SYM_ENOMEM;
        *function = (struct function){
            .next = first, .description = *wanted, .color = language_color(wanted->language)};
        if (!sym_map_put_pointer(&functions->by_hash, hash, function))
            return SYM_ENOMEM;
        int error = objects_add(functions->objects, &function->object, OBJECT_FUNCTION);
        if (error) {
            sym_map_remove(&functions->by_hash, hash);
            if (first)
                sym_map_put_pointer(&functions->by_hash, hash, first);
            return error;
        }
        functions->count++;
    }
    *object = function->object.id;
    return 0;
}

int functions_intern(struct functions *functions, const struct sym_function *description,
                     uint32_t *object)
{
    if (description->kind >= SYM_KIND_GAP || description->reason > UINT16_MAX)
        return SYM_EINVAL;
    struct sym_function wanted = *description;
    wanted.size = sizeof wanted;
    wanted.flags &= SYM_FRAME_MASK;
    wanted.reserved = 0;
    pthread_mutex_lock(&functions->lock);
    int error = intern_locked(functions, &wanted, object);
    pthread_mutex_unlock(&functions->lock);
    return error;
}

void functions_stats(struct functions *functions, struct sym_stats *stats)
{
    pthread_mutex_lock(&functions->lock);
    stats->functions += functions->count;
    stats->bytes +=
        functions->arena.bytes + functions->count * sizeof(void *) +
        (functions->by_hash.capacity + functions->strings.capacity) * sizeof(struct sym_map_slot);
    pthread_mutex_unlock(&functions->lock);
}
