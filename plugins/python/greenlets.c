/* Nothing registers greenlets, so they are found as gevent finds them: among all the objects of the
 * cyclic collector. That keeps each generation in a ring, linked through the two words before each
 * object. The rings' heads move between patch releases, so they are known by their links. */
#include "greenlets.h"

#include "frames.h"
#include "objects.h"

#define HEADS_REACH 16384 /* into the interpreter's state, or in 3.8 the runtime's */
#define HEADS_MAX 16
#define OBJECTS_MAX 200000000
#define RING_TRIES 3
#define BASES_MAX 32
#define LINK_SIZE 16
#define LINK_MASK (~(uint64_t)3) /* the collector keeps flags in the low bits */
#define OWN_WORDS 10             /* greenlet 1 keeps its top frame among so many of its members */
#define STATE_WORD 2             /* later ones have a pointer to their state here, */
#define STATE_WORDS 24           /* and the frame among so many of its members */
#define NAME_SIZE 256

struct greenlet_search {
    struct reader reader;
    struct sym_map types; /* to 1 plus whether it is a greenlet's */
    struct sym_map seen;
    SYM_VECTOR(struct sym_location) locations;
    int (*visit)(void *user, const struct sym_runtime_thread *);
    void *user;
    int error;
};

/* The type `greenlet` if the object is an instance of it; else 0. */
static uint64_t greenlet_base(struct runtime *runtime, uint64_t object)
{
    uint64_t base = type_of(runtime, object);
    for (int i = 0; base && !type_is(runtime, base, "greenlet.greenlet"); i++)
        base = i < BASES_MAX ? pointer_at(runtime, base + runtime->binary.layout.type_base) : 0;
    return base;
}

static bool is_greenlet(struct greenlet_search *search, uint64_t object)
{
    struct runtime *runtime = search->reader.runtime;
    uint64_t type = type_of(runtime, object), known = sym_map_get(&search->types, type);
    if (!known) {
        known = 1 + (greenlet_base(runtime, object) != 0);
        sym_map_put(&search->types, type, known); /* only a cache */
    }
    return known == 2;
}

static uint64_t frame_among(struct runtime *runtime, uint64_t first, int words)
{
    for (int i = 0; i < words; i++) {
        uint64_t member = pointer_at(runtime, first + 8ULL * i);
        if (object_is(runtime, member, "frame"))
            return member;
    }
    return 0;
}

/* 0 unless the greenlet is suspended. */
static uint64_t top_frame(struct runtime *runtime, uint64_t greenlet)
{
    const struct layout *layout = &runtime->binary.layout;
    uint64_t base = greenlet_base(runtime, greenlet);
    bool holds_own_state = pointer_at(runtime, base + layout->type_basic_size) >=
                           layout->object_head + 8ULL * OWN_WORDS;
    uint64_t object =
        holds_own_state
            ? frame_among(runtime, greenlet + layout->object_head, OWN_WORDS)
            : frame_among(runtime, object_member(runtime, greenlet, STATE_WORD), STATE_WORDS);
    return object && layout->frame_object_frame
               ? pointer_at(runtime, object + layout->frame_object_frame)
               : object;
}

static void add_location(struct greenlet_search *search, struct sym_location location)
{
    if (!search->error && !sym_vector_push(&search->locations, location))
        search->error = SYM_ENOMEM;
}

static void pass_on(struct greenlet_search *search, const char *name)
{
    struct sym_runtime_thread thread = {.size = sizeof thread,
                                        .flags = SYM_THREAD_TASK,
                                        .name = name,
                                        .locations = search->locations.items,
                                        .location_count = search->locations.count};
    search->error = search->error ?: search->visit(search->user, &thread);
    search->locations.count = 0;
}

static void add_frames(struct greenlet_search *search, uint64_t top)
{
    struct runtime *runtime = search->reader.runtime;
    runtime->frames.count = 0;
    search->error = frames_read_detached(&search->reader, top);
    for (size_t i = 0; i < runtime->frames.count; i++) {
        const struct frame *frame = &runtime->frames.items[i];
        if (frame->gap)
            add_location(search, sym_location_gap(frame->gap));
        else if (frame->object)
            add_location(search, sym_location_line(frame->object, frame->line, 0));
    }
}

/* Its frames count only if a second reading agrees with the first. */
static void visit_greenlet(struct greenlet_search *search, uint64_t greenlet)
{
    struct runtime *runtime = search->reader.runtime;
    uint64_t top = top_frame(runtime, greenlet);
    if (!top || sym_map_get(&search->seen, greenlet))
        return;
    add_frames(search, top);
    size_t count = search->locations.count;
    runtime->host->forget_reads(runtime->process);
    if (!search->error)
        add_frames(search, top_frame(runtime, greenlet));
    const struct sym_location *first = search->locations.items;
    bool agrees = count && search->locations.count == 2 * count &&
                  !memcmp(first, first + count, count * sizeof *first);
    search->locations.count = agrees ? count : 0;
    if (!agrees)
        add_location(search, sym_location_gap(SYM_REASON_INCONSISTENT_RUNTIME));
    if (!sym_map_put(&search->seen, greenlet, 1))
        search->error = SYM_ENOMEM;

    char name[NAME_SIZE];
    struct sym_text text = sym_text_in(name, sizeof name);
    if (!string_read(runtime, attribute_get(runtime, greenlet, "name"), &text))
        sym_text_printf(&text, "<greenlet at 0x%llx>", (unsigned long long)greenlet);
    pass_on(search, name);
}

/* The link after this one, or 0 if that doesn't point back. */
static uint64_t next_link(struct runtime *runtime, uint64_t link)
{
    uint64_t next = pointer_at(runtime, link) & LINK_MASK;
    return (pointer_at(runtime, next + sizeof next) & LINK_MASK) == link ? next : 0;
}

/* False if the ring changed on the way. */
static bool visit_ring(struct greenlet_search *search, const uint64_t *heads, size_t count,
                       uint64_t head)
{
    struct runtime *runtime = search->reader.runtime;
    uint64_t link = next_link(runtime, head);
    for (size_t left = OBJECTS_MAX; link && left && !search->error; left--) {
        for (size_t i = 0; i < count; i++)
            if (link == heads[i]) /* a collection moves objects to another ring */
                return link == head;
        if (is_greenlet(search, link + LINK_SIZE))
            visit_greenlet(search, link + LINK_SIZE);
        uint64_t next = next_link(runtime, link);
        if (!next) {
            runtime->host->forget_reads(runtime->process);
            next = next_link(runtime, link);
        }
        link = next;
    }
    return search->error != 0;
}

/* False if some greenlets may have been missed. */
static bool visit_interpreter(struct greenlet_search *search, uint64_t interpreter)
{
    struct runtime *runtime = search->reader.runtime;
    uint64_t start = runtime->binary.layout.minor == 8 ? runtime->binary.runtime : interpreter;
    uint64_t heads[HEADS_MAX];
    size_t count = 0;
    for (uint64_t at = start; at < start + HEADS_REACH && count < HEADS_MAX; at += sizeof at)
        if (next_link(runtime, at))
            heads[count++] = at;
    bool is_whole = !runtime->binary.layout.free_threaded; /* whose collector has no rings */
    for (size_t i = 0; i < count; i++) {
        int tries = 0;
        while (tries < RING_TRIES && !visit_ring(search, heads, count, heads[i]))
            tries++;
        is_whole &= tries < RING_TRIES;
    }
    return is_whole;
}

int greenlets_visit(struct runtime *runtime,
                    int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    struct greenlet_search search = {reader_of(runtime), .visit = visit, .user = user};
    struct state_iterator iterator = {.reader = &search.reader};
    struct state state;
    bool is_whole = true;
    for (uint64_t interpreter = 0; !search.error && states_next(&iterator, &state);) {
        if (state.interpreter != interpreter &&
            module_get(runtime, interpreter = state.interpreter, "greenlet._greenlet"))
            is_whole &= visit_interpreter(&search, interpreter);
    }
    if (!is_whole) {
        add_location(&search, sym_location_gap(runtime->binary.layout.free_threaded
                                                   ? SYM_REASON_UNSUPPORTED_RUNTIME
                                                   : SYM_REASON_INCONSISTENT_RUNTIME));
        pass_on(&search, "<other greenlets>");
    }
    sym_map_free(&search.types);
    sym_map_free(&search.seen);
    sym_vector_free(&search.locations);
    return search.error;
}
