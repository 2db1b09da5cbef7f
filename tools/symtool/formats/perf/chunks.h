/* Pieces of an input that stay in memory while records in them wait. */
#ifndef SYMTOOL_FORMATS_PERF_CHUNKS_H
#define SYMTOOL_FORMATS_PERF_CHUNKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct chunk {
    uint8_t *bytes;
    size_t size;
    bool mapped;
    struct chunk *next_spare;
};

/* All zeros is empty. */
struct chunk_pool {
    struct chunk *spares;
    size_t bytes_in_use;
};

/* These give a chunk, or NULL. Either kind is several times the largest record. */
struct chunk *chunk_allocate(struct chunk_pool *pool);
/* Most of a stack copy is never looked at, so a file is mapped, not read. The chunk begins at the
 * page that holds `offset`, and ends no later than `end`. If the file shrinks meanwhile, the
 * program says so and exits. */
struct chunk *chunk_map(struct chunk_pool *pool, int fd, uint64_t offset, uint64_t end,
                        size_t *start);

/* `chunk` may be NULL. */
void chunk_release(struct chunk_pool *pool, struct chunk *chunk);
/* After every chunk was released. */
void chunk_pool_free(struct chunk_pool *pool);

#endif
