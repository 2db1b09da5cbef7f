/* Growable arrays. All zeros is an empty one. The macros evaluate `vector` more than once. */
#ifndef LIBSYM_KIT_VECTOR_H
#define LIBSYM_KIT_VECTOR_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SYM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SYM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SYM_MAX(a, b) ((a) > (b) ? (a) : (b))

#define SYM_VECTOR(type)                                                                           \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Returns the array, moved or not. It grew if `capacity` did. */
static inline void *sym_vector_grow(void *items, size_t *capacity, size_t count, size_t extra,
                                    size_t item_size)
{
    if (extra > SIZE_MAX / 4 / item_size || count > SIZE_MAX / 4 / item_size)
        return items;
    size_t wanted = SYM_MAX(count + extra, *capacity + *capacity / 2 + 8);
    void *grown = realloc(items, wanted * item_size);
    if (!grown)
        return items;
    *capacity = wanted;
    return grown;
}

/* Makes room for `extra` more items. This and push are false when memory ran out. */
#define sym_vector_reserve(vector, extra)                                                          \
    ((size_t)(extra) <= (vector)->capacity - (vector)->count ||                                    \
     ((vector)->items = (__typeof__((vector)->items))sym_vector_grow(                              \
          (vector)->items, &(vector)->capacity, (vector)->count, (extra),                          \
          sizeof(__typeof__(*(vector)->items))),                                                   \
      (size_t)(extra) <= (vector)->capacity - (vector)->count))

#define sym_vector_push(vector, ...)                                                               \
    (sym_vector_reserve(vector, 1)                                                                 \
         ? ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, true)             \
         : false)

#define sym_vector_sort(vector, compare)                                                           \
    ((vector)->count > 1                                                                           \
         ? qsort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare)  \
         : (void)0)

#define sym_vector_bytes(vector) ((vector)->capacity * sizeof(__typeof__(*(vector)->items)))

#define sym_vector_free(vector)                                                                    \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* In items that begin with a uint64_t and are sorted by it: how many are at or below `key`. */
static inline size_t sym_count_up_to(const void *items, size_t count, size_t item_size,
                                     uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        uint64_t found;
        memcpy(&found, (const char *)items + middle * item_size, sizeof found);
        if (found <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* The qsort order of such items. */
static inline int sym_compare_keys(const void *left, const void *right)
{
    uint64_t a, b;
    memcpy(&a, left, sizeof a);
    memcpy(&b, right, sizeof b);
    return (a > b) - (a < b);
}

#endif
