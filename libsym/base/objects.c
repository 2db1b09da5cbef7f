#include "base/objects.h"

#include <libsym/sym.h>
#include <stdlib.h>
#include <sys/mman.h>

#define DIRECTORY_SIZE (OBJECT_CHUNKS * sizeof(void *))

int objects_init(struct objects *objects)
{
    *objects = (struct objects){.lock = PTHREAD_MUTEX_INITIALIZER};
    void *directory = mmap(NULL, DIRECTORY_SIZE, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (directory == MAP_FAILED)
        return SYM_ENOMEM;
    madvise(directory, DIRECTORY_SIZE, MADV_NOHUGEPAGE);
    objects->chunks = directory;
    return 0;
}

void objects_deinit(struct objects *objects)
{
    if (!objects->chunks)
        return;
    for (uint32_t i = 0; i <= objects->last_id / OBJECT_CHUNK_SIZE; i++)
        free(objects->chunks[i]);
    munmap((void *)objects->chunks, DIRECTORY_SIZE);
    pthread_mutex_destroy(&objects->lock);
}

static int add_locked(struct objects *objects, struct object *object)
{
    if (objects->last_id == UINT32_MAX)
        return SYM_ELIMIT;
    uint32_t id = objects->last_id + 1;
    struct object_chunk *chunk = objects->chunks[id / OBJECT_CHUNK_SIZE];
    if (!chunk) {
        chunk = calloc(1, sizeof *chunk);
        if (!chunk)
            return SYM_ENOMEM;
        objects->chunks[id / OBJECT_CHUNK_SIZE] = chunk;
    }
    object->id = objects->last_id = id;
    chunk->live++;
    chunk->slots[id % OBJECT_CHUNK_SIZE] = object;
    return 0;
}

int objects_add(struct objects *objects, struct object *object, enum object_type type)
{
    object->type = type;
    pthread_mutex_lock(&objects->lock);
    int error = add_locked(objects, object);
    pthread_mutex_unlock(&objects->lock);
    return error;
}

void objects_remove(struct objects *objects, const struct object *object)
{
    struct object_chunk *chunk = objects->chunks[object->id / OBJECT_CHUNK_SIZE];
    chunk->slots[object->id % OBJECT_CHUNK_SIZE] = NULL;
    if (--chunk->live == 0) {
        objects->chunks[object->id / OBJECT_CHUNK_SIZE] = NULL;
        free(chunk);
    }
}
