#include "awaits.h"

#include "frames.h"
#include "objects.h"

#define AWAITS_MAX 4096
#define WRAPPERS_MAX 4

enum awaitable {
    AWAITABLE_FOREIGN = 1, /* Cython's coroutine, or any object with __next__ */
    AWAITABLE_COROUTINE, /* or an asynchronous generator: in a chain, it always awaits something */
    AWAITABLE_GENERATOR, /* may have yielded to the task by itself */
    AWAITABLE_WRAPPER,   /* drives its first member */
    AWAITABLE_FUTURE,    /* the end of a whole chain */
};

static enum awaitable kind_of_type(struct runtime *runtime, uint64_t type)
{
    static const struct {
        char name[24];
        enum awaitable kind;
    } kinds[] = {
        {"coroutine", AWAITABLE_COROUTINE},           {"generator", AWAITABLE_GENERATOR},
        {"async_generator", AWAITABLE_COROUTINE},     {"coroutine_wrapper", AWAITABLE_WRAPPER},
        {"async_generator_asend", AWAITABLE_WRAPPER}, {"async_generator_athrow", AWAITABLE_WRAPPER},
        {"anext_awaitable", AWAITABLE_WRAPPER},
    };
    /* Cython's types have these names too, but its strings are not in the interpreter's file. */
    uint64_t name = pointer_at(runtime, type + runtime->binary.layout.type_name);
    bool is_built_in = name >= runtime->binary.start && name < runtime->binary.end;
    for (size_t i = 0; is_built_in && i < SYM_COUNT(kinds); i++)
        if (type_is(runtime, type, kinds[i].name))
            return kinds[i].kind;
    return type_is(runtime, type, "_asyncio.FutureIter") ? AWAITABLE_FUTURE : AWAITABLE_FOREIGN;
}

/* Moves `object` on to what it wraps, if anything. */
static enum awaitable unwrap(struct await_chain *chain, uint64_t *object)
{
    struct runtime *runtime = chain->reader->runtime;
    for (int i = 0; i < WRAPPERS_MAX; i++) {
        uint64_t type = type_of(runtime, *object);
        enum awaitable kind = (enum awaitable)sym_map_get(&chain->kinds, type);
        if (!kind)
            sym_map_put(&chain->kinds, type, kind = kind_of_type(runtime, type)); /* a cache */
        if (kind != AWAITABLE_WRAPPER)
            return kind;
        *object = object_member(runtime, *object, 0);
    }
    return AWAITABLE_FOREIGN;
}

static uint64_t frame_of(struct runtime *runtime, uint64_t generator)
{
    const struct layout *layout = &runtime->binary.layout;
    uint64_t member = generator + layout->generator_frame;
    return layout->frame_style == FRAMES_OBJECTS ? pointer_at(runtime, member) : member;
}

enum progress { NOT_STARTED, SUSPENDED, RUNNING_OR_DONE };

static enum progress progress_of(struct runtime *runtime, uint64_t generator, uint64_t frame)
{
    const struct layout *layout = &runtime->binary.layout;
    if (layout->frame_style != FRAMES_OBJECTS) {
        int8_t state;
        if (!read_stable(runtime, generator + layout->generator_state, &state, 1) ||
            state >= layout->generator_executing)
            return RUNNING_OR_DONE;
        return state == layout->generator_created ? NOT_STARTED : SUSPENDED;
    }
    /* Only a frame that is not running has a saved depth of its value stack. */
    if (!frame || (layout->frame_stack_pointer
                       ? !pointer_at(runtime, frame + layout->frame_stack_pointer)
                       : (int32_t)pointer_at(runtime, frame + layout->frame_stack_depth) < 0))
        return RUNNING_OR_DONE;
    return (int32_t)pointer_at(runtime, frame + layout->frame_instruction) < 0 ? NOT_STARTED
                                                                               : SUSPENDED;
}

/* What a suspended frame awaits is on top of its value stack; from 3.15, under one more slot. */
static uint64_t top_of_stack(struct runtime *runtime, uint64_t frame)
{
    const struct layout *layout = &runtime->binary.layout;
    uint64_t bottom = layout->frame_value_stack
                          ? pointer_at(runtime, frame + layout->frame_value_stack)
                          : frame + layout->frame_locals;
    uint64_t top =
        layout->frame_stack_pointer
            ? pointer_at(runtime, frame + layout->frame_stack_pointer)
            : bottom + 8ULL * (uint32_t)pointer_at(runtime, frame + layout->frame_stack_depth);
    uint64_t slot = top - 8 * (uint64_t)layout->awaited_slot;
    return slot >= bottom ? pointer_at(runtime, slot) & REFERENCE_MASK : 0;
}

static enum progress read_link(struct runtime *runtime, uint64_t generator, struct await_link *link)
{
    const struct layout *layout = &runtime->binary.layout;
    uint64_t frame = frame_of(runtime, generator);
    enum progress progress = progress_of(runtime, generator, frame);
    *link = (struct await_link){
        .generator = generator,
        .code = pointer_at(runtime, frame + layout->frame_code),
        .instruction = pointer_at(runtime, frame + layout->frame_instruction),
        .awaited = progress == SUSPENDED ? top_of_stack(runtime, frame) : 0,
    };
    return progress;
}

static int add_location(struct await_chain *chain, struct sym_location location)
{
    return sym_vector_push(&chain->locations, location) ? 0 : SYM_ENOMEM;
}

/* A generator ends a chain by yielding nothing, as in sleep(0), or itself, as a future that is
 * written in Python does. Any other may be passing on what a coroutine of its own has yielded. */
static bool yields_to_task(struct runtime *runtime, uint64_t generator, uint64_t waiter)
{
    uint64_t first_local = frame_of(runtime, generator) + runtime->binary.layout.frame_locals;
    return !waiter || (pointer_at(runtime, first_local) & REFERENCE_MASK) == waiter;
}

/* Adds the frames from the outermost on. */
static int follow(struct await_chain *chain, uint64_t generator, enum awaitable kind,
                  uint64_t waiter)
{
    struct runtime *runtime = chain->reader->runtime;
    while (chain->links.count < AWAITS_MAX) {
        struct await_link link;
        struct frame frame;
        enum progress progress = read_link(runtime, generator, &link);
        if (progress == RUNNING_OR_DONE && !chain->links.count)
            return SYM_ENOENT;
        int error = progress == RUNNING_OR_DONE || (progress == NOT_STARTED && chain->links.count)
                        ? SYM_EFORMAT
                        : frames_read_one(chain->reader, frame_of(runtime, generator), &frame);
        if (error == SYM_ENOMEM)
            return error;
        if (error || !frame.object)
            return add_location(chain, sym_location_gap(SYM_REASON_INCONSISTENT_RUNTIME));
        if (!sym_vector_push(&chain->links, link) ||
            add_location(chain, sym_location_line(frame.object, frame.line, 0)))
            return SYM_ENOMEM;

        uint64_t next = link.awaited;
        enum awaitable next_kind = unwrap(chain, &next);
        if (progress == NOT_STARTED || next_kind == AWAITABLE_FUTURE)
            return 0;
        if (next_kind == AWAITABLE_FOREIGN)
            return kind == AWAITABLE_GENERATOR && yields_to_task(runtime, generator, waiter)
                       ? 0
                       : add_location(chain, sym_location_gap(SYM_REASON_FOREIGN_AWAITABLE));
        generator = next;
        kind = next_kind;
    }
    return add_location(chain, sym_location_gap(SYM_REASON_TOO_DEEP));
}

int awaits_read(struct await_chain *chain, uint64_t coroutine, uint64_t waiter)
{
    chain->links.count = chain->locations.count = 0;
    enum awaitable kind = unwrap(chain, &coroutine);
    if (kind == AWAITABLE_FOREIGN || kind == AWAITABLE_FUTURE)
        return waiter ? add_location(chain, sym_location_gap(SYM_REASON_FOREIGN_AWAITABLE))
                      : SYM_ENOENT;
    int error = follow(chain, coroutine, kind, waiter);
    struct sym_location *locations = chain->locations.items;
    for (size_t low = 0, high = chain->locations.count; low + 1 < high; low++) {
        struct sym_location outer = locations[low];
        locations[low] = locations[--high];
        locations[high] = outer;
    }
    return error;
}

bool awaits_still_hold(struct await_chain *chain)
{
    for (size_t i = 0; i < chain->links.count; i++) {
        const struct await_link *earlier = &chain->links.items[i];
        struct await_link link;
        if (read_link(chain->reader->runtime, earlier->generator, &link) == RUNNING_OR_DONE ||
            memcmp(&link, earlier, sizeof link) != 0)
            return false;
    }
    return true;
}

void awaits_free(struct await_chain *chain)
{
    sym_map_free(&chain->kinds);
    sym_vector_free(&chain->links);
    sym_vector_free(&chain->locations);
}
