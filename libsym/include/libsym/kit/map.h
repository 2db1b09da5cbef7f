/* A hash map from 64-bit keys to non-zero 64-bit values or pointers. All zeros is an empty one.
 * To iterate, visit the `capacity` slots whose value isn't zero. */
#ifndef LIBSYM_KIT_MAP_H
#define LIBSYM_KIT_MAP_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct sym_map_slot {
    uint64_t key, value;
};

struct sym_map {
    struct sym_map_slot *slots;
    size_t count, capacity;
};

static inline size_t sym_map_home(const struct sym_map *map, uint64_t key)
{
    return (size_t)(((key ^ key >> 32) * 0x9e3779b97f4a7c15U) >> 32) & (map->capacity - 1);
}

static inline struct sym_map_slot *sym_map_probe(const struct sym_map *map, uint64_t key)
{
    size_t index = sym_map_home(map, key);
    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

/* Zero if the key is absent. */
static inline uint64_t sym_map_get(const struct sym_map *map, uint64_t key)
{
    return map->capacity ? sym_map_probe(map, key)->value : 0;
}

/* Adds or replaces. False when memory ran out. */
static inline bool sym_map_put(struct sym_map *map, uint64_t key, uint64_t value)
{
    if (map->count >= map->capacity / 4 * 3) {
        struct sym_map grown = {NULL, map->count, map->capacity ? map->capacity * 2 : 16};
        grown.slots = (struct sym_map_slot *)calloc(grown.capacity, sizeof *grown.slots);
        if (!grown.slots)
            return false;
        for (size_t i = 0; i < map->capacity; i++)
            if (map->slots[i].value)
                *sym_map_probe(&grown, map->slots[i].key) = map->slots[i];
        free(map->slots);
        *map = grown;
    }
    struct sym_map_slot *slot = sym_map_probe(map, key);
    map->count += !slot->value;
    slot->key = key;
    slot->value = value;
    return true;
}

/* May move later slots back into the freed one. */
static inline void sym_map_remove(struct sym_map *map, uint64_t key)
{
    if (!sym_map_get(map, key))
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(sym_map_probe(map, key) - map->slots);
    for (size_t next = (hole + 1) & mask; map->slots[next].value; next = (next + 1) & mask) {
        size_t home = sym_map_home(map, map->slots[next].key);
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
}

static inline void *sym_map_pointer_at(const struct sym_map *map, size_t index)
{
    return (void *)(uintptr_t)map->slots[index].value;
}

static inline void *sym_map_get_pointer(const struct sym_map *map, uint64_t key)
{
    return (void *)(uintptr_t)sym_map_get(map, key);
}

static inline bool sym_map_put_pointer(struct sym_map *map, uint64_t key, const void *pointer)
{
    return sym_map_put(map, key, (uintptr_t)pointer);
}

static inline size_t sym_map_bytes(const struct sym_map *map)
{
    return map->capacity * sizeof *map->slots;
}

static inline void sym_map_free(struct sym_map *map)
{
    free(map->slots);
    map->slots = NULL;
    map->count = map->capacity = 0;
}

/* Frees a map of pointers, and each of them with `destroy`. */
static inline void sym_map_free_with(struct sym_map *map, void (*destroy)(void *))
{
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            destroy(sym_map_pointer_at(map, i));
    sym_map_free(map);
}

#endif
