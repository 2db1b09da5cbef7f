/* A context's numbered objects. Look-ups take no lock, and a number is never reused. */
#ifndef BASE_OBJECTS_H
#define BASE_OBJECTS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum object_type { OBJECT_MODULE = 1, OBJECT_FUNCTION };

/* The first member of a module or a function. */
struct object {
    uint32_t id;
    uint32_t type;
};

#define OBJECT_CHUNK_SIZE 4096U
#define OBJECT_CHUNKS (1U << 20)

struct object_chunk {
    _Atomic(struct object *) slots[OBJECT_CHUNK_SIZE];
    uint32_t live;
};

struct objects {
    pthread_mutex_t lock;
    uint32_t last_id;
    _Atomic(struct object_chunk *) *chunks; /* OBJECT_CHUNKS, of which few are ever touched */
};

int objects_init(struct objects *objects);
void objects_deinit(struct objects *objects);

/* Numbers an object that is ready for other threads to see. The caller keeps owning it. */
int objects_add(struct objects *objects, struct object *object, enum object_type type);
/* Only while no other thread uses the context. */
void objects_remove(struct objects *objects, const struct object *object);

static inline struct object *objects_get(const struct objects *objects, uint32_t id)
{
    struct object_chunk *chunk =
        atomic_load_explicit(&objects->chunks[id / OBJECT_CHUNK_SIZE], memory_order_acquire);
    return chunk ? atomic_load_explicit(&chunk->slots[id % OBJECT_CHUNK_SIZE], memory_order_acquire)
                 : NULL;
}

#endif
