#include "module/pool.h"

#include <libsym/kit/vector.h>
#include <sys/mman.h>
#include <xxhash.h>

#define GRAIN ((size_t)1 << 16)
#define HUGE_PAGE ((size_t)1 << 21)
#define MAX_POOL_SIZE (((uint64_t)1 << 32) - HUGE_PAGE)

static size_t round_up(size_t size, size_t grain)
{
    return (size + grain - 1) & ~(grain - 1);
}

bool pool_init(struct pool *pool, uint64_t size, bool may_waste)
{
    size = round_up(SYM_MIN(size, MAX_POOL_SIZE), HUGE_PAGE);
    void *base = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED)
        return false;
    *pool = (struct pool){.base = base, .used = 8, .reserved = size, .is_huge = may_waste};
    /* Look-ups in a large index otherwise wait mostly for the TLB. */
    if (size > HUGE_PAGE && may_waste)
        madvise(pool->base + HUGE_PAGE, size - HUGE_PAGE, MADV_HUGEPAGE);
    return true;
}

void pool_deinit(struct pool *pool)
{
    if (pool->base)
        munmap(pool->base, pool->reserved);
    sym_map_free(&pool->strings);
}

size_t pool_bytes(const struct pool *pool)
{
    return (pool->is_huge && pool->used > HUGE_PAGE ? pool->usable : pool->used) +
           pool->strings.capacity * sizeof(struct sym_map_slot);
}

static bool grow(struct pool *pool, size_t needed)
{
    uintptr_t base = (uintptr_t)pool->base;
    size_t usable = round_up(base + needed, needed > HUGE_PAGE ? HUGE_PAGE : GRAIN) - base;
    usable = SYM_MIN(usable, pool->reserved);
    if (mprotect(pool->base + pool->usable, usable - pool->usable, PROT_READ | PROT_WRITE))
        return false;
    pool->usable = usable;
    return true;
}

uint32_t pool_allocate(struct pool *pool, uint64_t size)
{
    size_t offset = pool->used, end = offset + round_up(size, 8);
    if (size > pool->reserved - offset || (end > pool->usable && !grow(pool, end))) {
        pool->exhausted = true;
        pool->is_full |= size > pool->reserved - offset;
        return 0;
    }
    pool->used = end;
    return (uint32_t)offset;
}

uint32_t pool_intern(struct pool *pool, const char *string)
{
    size_t size = strlen(string) + 1;
    uint64_t key = XXH3_64bits(string, size);
    uint32_t offset = (uint32_t)sym_map_get(&pool->strings, key);
    if (offset && !strcmp(pool_at(pool, offset), string))
        return offset;
    offset = pool_allocate(pool, size);
    if (offset) {
        memcpy(pool_at(pool, offset), string, size);
        sym_map_put(&pool->strings, key, offset);
    }
    return offset;
}
