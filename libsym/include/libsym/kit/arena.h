/* Allocations that never move and are freed together. All zeros is an empty arena. */
#ifndef LIBSYM_KIT_ARENA_H
#define LIBSYM_KIT_ARENA_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct sym_arena_block {
    struct sym_arena_block *previous;
    size_t used, capacity;
};

struct sym_arena {
    struct sym_arena_block *block;
    size_t bytes; /* taken from malloc */
};

/* Aligned to 8 bytes and not cleared. NULL when memory ran out. */
static inline void *sym_arena_alloc(struct sym_arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size = (size + 7) & ~(size_t)7;
    struct sym_arena_block *block = arena->block;
    if (!block || size > block->capacity - block->used) {
        size_t usual = arena->bytes < (1U << 20) ? arena->bytes / 4 + 1024 : 1U << 18;
        size_t capacity = size > usual ? size : usual;
        block = (struct sym_arena_block *)malloc(sizeof *block + capacity);
        if (!block)
            return NULL;
        block->used = 0;
        block->capacity = capacity;
        arena->bytes += sizeof *block + capacity;
        /* A block that this allocation fills goes behind the one that still has room. */
        struct sym_arena_block **link =
            size > usual && arena->block ? &arena->block->previous : &arena->block;
        block->previous = *link;
        *link = block;
    }
    block->used += size;
    return (char *)(block + 1) + block->used - size;
}

/* A copy of `length` bytes, with a NUL after them. */
static inline char *sym_arena_copy(struct sym_arena *arena, const void *bytes, size_t length)
{
    char *copy = length < SIZE_MAX ? (char *)sym_arena_alloc(arena, length + 1) : NULL;
    if (!copy)
        return NULL;
    if (length)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

static inline char *sym_arena_string(struct sym_arena *arena, const char *string)
{
    return sym_arena_copy(arena, string, strlen(string));
}

static inline void sym_arena_free(struct sym_arena *arena)
{
    while (arena->block) {
        struct sym_arena_block *previous = arena->block->previous;
        free(arena->block);
        arena->block = previous;
    }
    arena->bytes = 0;
}

#endif
