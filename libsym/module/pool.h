/* The memory of one module's index. It only grows and never moves, and what is in it refers to the
 * rest by 32-bit offsets, so it means the same at any address. Offset 0 stands for "nothing". */
#ifndef MODULE_POOL_H
#define MODULE_POOL_H

#include <libsym/kit/map.h>
#include <stddef.h>

struct pool {
    char *base;
    size_t used, usable, reserved;
    struct sym_map strings; /* a hash of the text to its offset */
    bool exhausted;         /* an allocation failed since this was last cleared */
    bool is_full;           /* one failed for want of addresses, not of memory */
    bool is_huge;
};

/* Reserves addresses for `size` bytes, which take no memory until they are used. */
/* With `may_waste` it takes huge pages, which are faster and may be mostly empty. */
bool pool_init(struct pool *pool, uint64_t size, bool may_waste);
void pool_deinit(struct pool *pool);
size_t pool_bytes(const struct pool *pool);

/* These give an offset that is a multiple of 8, or 0 with `exhausted` set. New bytes are zero. */
uint32_t pool_allocate(struct pool *pool, uint64_t size);
uint32_t pool_intern(struct pool *pool, const char *string);

static inline void *pool_at(const struct pool *pool, uint32_t offset)
{
    return pool->base + offset;
}

#endif
