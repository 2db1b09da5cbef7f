#include "profile/namer.h"

#include "profile/bounded.h"

#include <libsym/kit/clock.h>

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

static bool resolve_location(struct namer *namer, const struct sym_location *location)
{
    if ((!namer->resolved && sym_stack_create(&namer->resolved)) ||
        sym_resolve(namer->context, location, 1, namer->resolved))
        return false;
    for (size_t i = 0; i < sym_stack_frame_count(namer->resolved); i++) {
        const struct sym_frame *frame = sym_stack_frame(namer->resolved, i);
        if (frame->reason == SYM_REASON_FILE_STALLED && frame->kind != SYM_KIND_GAP)
            namer->stalled_ns = namer->stalled_ns ?: sym_now_ns();
        uint32_t id = add_frame(namer, location, frame);
        if (id == NO_ID || !sym_vector_push(&namer->frames, id))
            return false;
    }
    return sym_vector_push(&namer->ends, namer->frames.count);
}

static const struct named_location *name_location(struct namer *namer,
                                                  const struct sym_location *location)
{
    uint64_t hash = (location->value ^ (uint64_t)location->object << 32) * 0x9e3779b97f4a7c15U;
    struct named_location *recent = &namer->recent[hash >> (64 - NAMER_RECENT_BITS)];
    if (recent->count && !memcmp(&recent->location, location, sizeof *location))
        return recent;
    uint32_t id = intern(&namer->locations, location, sizeof *location);
    if (id == NO_ID || (id >= namer->ends.count && !resolve_location(namer, location)))
        return NULL;
    size_t first = id ? namer->ends.items[id - 1] : 0;
    *recent = (struct named_location){*location, (uint32_t)first,
                                      (uint32_t)(namer->ends.items[id] - first)};
    return recent;
}

static bool append_location(struct namer *namer, const struct sym_location *location)
{
    const struct named_location *named = name_location(namer, location);
    if (!named || !sym_vector_reserve(&namer->scratch, named->count))
        return false;
    for (size_t i = 0; i < named->count; i++)
        namer->scratch.items[namer->scratch.count++] = namer->frames.items[named->first + i];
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
    for (size_t i = 0; i < count; i++) {
        if (!append_location(namer, &locations[i])) {
            namer_clear(namer); /* `locations` and `ends` may be out of step */
            return NO_ID;
        }
    }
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
    if (namer->locations.entries.count)
        memset(namer->recent, 0, sizeof namer->recent);
    namer->stalled_ns = 0;
    intern_table_free(&namer->locations);
    sym_vector_free(&namer->ends);
    sym_vector_free(&namer->frames);
    sym_vector_free(&namer->scratch);
}
