#include "profile/namer.h"

#include "profile/bounded.h"

#include <libsym/kit/clock.h>

#define FIRST_SLOTS 256
#define INNER_FRAMES 8

static uint32_t add_frame(struct namer *namer, const struct sym_location *location,
                          const struct sym_frame *frame)
{
    if (!frame_may_be_bounded(frame))
        return tables_add_frame(namer->tables, frame);
    uint64_t start, end;
    int error = sym_function_bounds(namer->context, location, &start, &end);
    if (error == SYM_ENOMEM)
        return NO_ID;
    char raw[BOUNDED_NAME_SIZE];
    struct sym_frame bounded = *frame;
    if (!error)
        frame_set_bounds(&bounded, start, raw);
    return tables_add_frame(namer->tables, &bounded);
}

static bool resolve_location(struct namer *namer, struct named_location *named)
{
    const struct sym_location *location = &named->location;
    if ((!namer->resolved && sym_stack_create(&namer->resolved)) ||
        sym_resolve(namer->context, location, 1, namer->resolved))
        return false;
    size_t count = sym_stack_frame_count(namer->resolved);
    named->first = (uint32_t)namer->frames.count;
    for (size_t i = 0; i < count; i++) {
        const struct sym_frame *frame = sym_stack_frame(namer->resolved, i);
        if (frame->reason == SYM_REASON_FILE_STALLED && frame->kind != SYM_KIND_GAP)
            namer->stalled_ns = namer->stalled_ns ?: sym_now_ns();
        uint32_t id = add_frame(namer, location, frame);
        if (id == NO_ID || (count > 1 && !sym_vector_push(&namer->frames, id)))
            return false;
        named->first = count > 1 ? named->first : id;
    }
    named->count = (uint32_t)count;
    namer->used += count > 0;
    return true;
}

static size_t home_of(const struct namer *namer, const struct sym_location *location)
{
    uint64_t hash = (location->value ^ (uint64_t)location->object << 32) * 0x9e3779b97f4a7c15U;
    return (size_t)(hash >> 32) & (namer->capacity - 1);
}

/* The location's slot, or else a free one. */
static struct named_location *probe(const struct namer *namer, const struct sym_location *location)
{
    size_t index = home_of(namer, location);
    while (namer->slots[index].count &&
           memcmp(&namer->slots[index].location, location, sizeof *location) != 0)
        index = (index + 1) & (namer->capacity - 1);
    return &namer->slots[index];
}

static bool make_room(struct namer *namer, size_t more)
{
    struct namer grown = {.capacity = SYM_MAX(namer->capacity, FIRST_SLOTS)};
    while (namer->used + more > grown.capacity / 4 * 3)
        grown.capacity *= 2;
    if (grown.capacity == namer->capacity)
        return true;
    if (!(grown.slots = calloc(grown.capacity, sizeof *grown.slots)))
        return false;
    for (size_t i = 0; i < namer->capacity; i++)
        if (namer->slots[i].count)
            *probe(&grown, &namer->slots[i].location) = namer->slots[i];
    free(namer->slots);
    namer->slots = grown.slots;
    namer->capacity = grown.capacity;
    return true;
}

static bool append_location(struct namer *namer, const struct sym_location *location)
{
    struct named_location *named = probe(namer, location);
    if (!named->count) {
        named->location = *location;
        if (!resolve_location(namer, named))
            return false;
    }
    if (!sym_vector_reserve(&namer->scratch, named->count))
        return false;
    const uint32_t *ids = named->count > 1 ? &namer->frames.items[named->first] : &named->first;
    for (size_t i = 0; i < named->count; i++)
        namer->scratch.items[namer->scratch.count++] = ids[i];
    return true;
}

static uint32_t add_scratch(struct namer *namer)
{
    return tables_add_stack(namer->tables,
                            (struct frame_list){namer->scratch.items, namer->scratch.count});
}

uint32_t namer_add_locations(struct namer *namer, struct frame_list leaves,
                             const struct sym_location *locations, size_t count)
{
    namer->scratch.count = 0;
    for (size_t i = 0; i < leaves.count; i++)
        if (!sym_vector_push(&namer->scratch, leaves.ids[i]))
            return NO_ID;
    if (!make_room(namer, count))
        return NO_ID;
    /* The inner frames are those that earlier samples have seldom touched. */
    for (size_t i = 0; i < SYM_MIN(count, INNER_FRAMES); i++)
        __builtin_prefetch(&namer->slots[home_of(namer, &locations[i])]);
    for (size_t i = 0; i < count; i++)
        if (!append_location(namer, &locations[i]))
            return NO_ID;
    return add_scratch(namer);
}

uint32_t namer_add_frames(struct namer *namer, const struct sym_frame *frames, size_t count)
{
    namer->scratch.count = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t id = tables_add_frame(namer->tables, &frames[i]);
        if (id == NO_ID || !sym_vector_push(&namer->scratch, id))
            return NO_ID;
    }
    return add_scratch(namer);
}

void namer_clear(struct namer *namer)
{
    if (namer->resolved)
        sym_stack_destroy(namer->resolved);
    namer->resolved = NULL;
    namer->stalled_ns = 0;
    free(namer->slots);
    namer->slots = NULL;
    namer->capacity = namer->used = 0;
    sym_vector_free(&namer->frames);
    sym_vector_free(&namer->scratch);
}
