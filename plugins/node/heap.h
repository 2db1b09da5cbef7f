/* Reading V8's objects while its collector may be moving them. Objects are tagged pointers.
 *
 * Every pointer that is followed is logged, and heap_end() reads them all again. The collector
 * updates the pointers of live objects before it reuses any memory. So if the reading began at a
 * live object and no pointer has changed, all that was read belongs together. */
#ifndef NODE_HEAP_H
#define NODE_HEAP_H

#include "runtime.h"

struct pointer_read {
    uint64_t address, value;
};

struct heap {
    struct sym_reader reader;
    struct walker *walker;
    const struct layout *layout;
    bool may_change;
    bool is_counted, is_gone; /* the latter: what was looked for is dead, so don't try again */
    uint32_t collections;     /* at the beginning, if it is counted */
    SYM_VECTOR(struct pointer_read) reads;
};

/* The heap as it is now, and the words of it that the plan saved at the interrupt. */
struct heap heap_begin(struct walker *walker);
struct heap heap_begin_saved(struct walker *walker);
/* Whether all that has been read can be trusted. */
bool heap_end(struct heap *heap);

static inline bool is_object(uint64_t word)
{
    return (word & 3) == HEAP_TAG;
}

static inline bool is_small_integer(uint64_t word)
{
    return !(uint32_t)word;
}

static inline uint64_t field_address(uint64_t object, int64_t offset)
{
    return object - HEAP_TAG + (uint64_t)offset;
}

static inline bool heap_require(struct heap *heap, bool condition)
{
    return sym_reader_require(&heap->reader, condition);
}

/* Fails the reading unless the allocation succeeded. */
static inline bool heap_allocated(struct heap *heap, bool succeeded)
{
    return heap_require(heap, walker_allocated(heap->walker, succeeded));
}

/* The instance type, or -1 for what is no object. It logs nothing. */
int32_t object_type(struct sym_reader *reader, uint64_t object);

uint64_t heap_word(struct heap *heap, uint64_t address);
/* These read a tagged field, and fail unless it holds what they name. */
uint64_t heap_field(struct heap *heap, uint64_t object, int64_t offset);
uint64_t heap_typed(struct heap *heap, uint64_t object, int64_t offset, int32_t type);
int32_t heap_integer(struct heap *heap, uint64_t object, int64_t offset);
uint64_t heap_element(struct heap *heap, uint64_t array, int64_t index); /* strong or weak */

int32_t heap_type(struct heap *heap, uint64_t object);
bool heap_is_string(struct heap *heap, uint64_t object);
bool heap_is_bytes(struct heap *heap, uint64_t object);

/* These return a copy for the caller to free, or NULL once the reading has failed. */
uint8_t *heap_copy(struct heap *heap, uint64_t address, size_t length);
uint8_t *heap_bytes(struct heap *heap, uint64_t array, size_t *length);
/* The first `limit` UTF-16 code units. */
uint16_t *heap_units(struct heap *heap, uint64_t string, size_t limit, size_t *length);

/* Adds a string as UTF-8, cut to fit, and returns how many code units it took. */
size_t heap_text(struct heap *heap, uint64_t string, struct sym_text *text);

#endif
