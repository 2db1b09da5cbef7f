/* Runtime functions, interned by what describes them. Thread-safe, except for clearing. */
#ifndef HOST_FUNCTIONS_H
#define HOST_FUNCTIONS_H

#include "base/objects.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/map.h>
#include <libsym/plugin.h>

struct function {
    struct object object;
    struct function *next; /* with the same hash */
    struct sym_function description;
    uint32_t color;
};

struct functions {
    pthread_mutex_t lock;
    struct objects *objects;
    struct sym_map by_hash, strings;
    struct sym_arena arena;
    size_t count;
};

void functions_init(struct functions *functions, struct objects *objects);
void functions_clear(struct functions *functions);
int functions_intern(struct functions *functions, const struct sym_function *description,
                     uint32_t *object);
void functions_stats(struct functions *functions, struct sym_stats *stats);

#endif
