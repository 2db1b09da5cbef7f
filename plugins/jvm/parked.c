/* The VM keeps no list of virtual threads, but the class library does, for its own thread dumps.
 * Each is in a *container*, as a key of a ConcurrentHashMap. A parked one's frames are *frozen* in
 * a chain of heap objects, the chunks. They lie there as they did on the stack, except that an
 * interpreted frame's pointers into the stack have become counts of words. */
#include "parked.h"

#include "lines.h"
#include "sites.h"

#define MAX_STEPS (1U << 24) /* through the containers */
#define MAX_PARKED_FRAMES 65536
#define MAX_CHUNKS 4096
#define ATTEMPTS 8

#define CONTAINERS "jdk/internal/vm/ThreadContainers"

struct search {
    struct jvm *jvm;
    SYM_VECTOR(uint64_t) threads;
    struct sym_map seen;
    size_t steps;
};

static bool may_go_on(struct search *search)
{
    return !search->jvm->error && search->steps++ < MAX_STEPS;
}

static void each_key(struct search *search, uint64_t set,
                     void (*visit)(struct search *, uint64_t key))
{
    struct jvm *jvm = search->jvm;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t width = jvm->options.compressed_oops ? 4 : 8;
    uint64_t table = object_follow(jvm, &reader, object_follow(jvm, &reader, set, "map"), "table");
    uint64_t length = sym_read_u32(&reader, table + jvm->heap.array_length);
    uint64_t first = table + (jvm->heap.array_data + width - 1) / width * width;
    for (uint64_t i = 0; i < length && !reader.failed && may_go_on(search); i++) {
        uint64_t node = object_in_field(jvm, &reader, first + i * width);
        struct sym_reader bin = reader;
        if (object_slot(jvm, node, "first")) /* the bin has become a tree */
            node = object_follow(jvm, &bin, node, "first");
        for (; node && may_go_on(search); node = object_follow(jvm, &bin, node, "next"))
            visit(search, object_follow(jvm, &bin, node, "key"));
    }
}

static void add_thread(struct search *search, uint64_t thread)
{
    if (thread && !sym_map_get(&search->seen, thread) &&
        (!sym_map_put(&search->seen, thread, 1) || !sym_vector_push(&search->threads, thread)))
        search->jvm->error = SYM_ENOMEM;
}

static void add_container(struct search *search, uint64_t container)
{
    struct jvm *jvm = search->jvm;
    struct sym_reader reader = jvm_reader(jvm);
    if (object_slot(jvm, container, "flock"))
        container = object_follow(jvm, &reader, container, "flock");
    uint64_t slot = object_slot(jvm, container, "threads");
    each_key(
        search,
        object_in_field(jvm, &reader, slot ? slot : object_slot(jvm, container, "virtualThreads")),
        add_thread);
}

static void add_registered(struct search *search, uint64_t reference)
{
    struct sym_reader reader = jvm_reader(search->jvm);
    add_container(search, object_follow(search->jvm, &reader, reference, "referent"));
}

/* A StructuredTaskScope's container is known only to the thread that opened it. */
static void add_scopes(struct search *search, uint64_t thread)
{
    struct jvm *jvm = search->jvm;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t field = class_field(jvm, jvm->heap.thread_class, "headStackableScopes");
    for (uint64_t scope = field ? object_in_field(jvm, &reader, thread + field) : 0;
         scope && may_go_on(search); scope = object_follow(jvm, &reader, scope, "previous"))
        add_container(search, scope);
}

static void find_threads(struct search *search, const java_threads *platform)
{
    struct jvm *jvm = search->jvm;
    struct sym_reader reader = jvm_reader(jvm), other = reader;
    uint64_t root = class_find(jvm, CONTAINERS "$RootContainer$TrackingRootContainer");
    each_key(search, class_static(jvm, &reader, root, "VTHREADS"), add_thread);
    each_key(search, class_static(jvm, &other, class_find(jvm, CONTAINERS), "CONTAINER_REGISTRY"),
             add_registered);
    for (size_t i = 0; i < platform->count; i++)
        add_scopes(search, platform->items[i].object);
    for (size_t i = 0; i < search->threads.count; i++)
        add_scopes(search, search->threads.items[i]);
}

/* ---- Frozen frames --------------------------------------------------------------------------- */

struct thaw {
    struct jvm *jvm;
    struct sym_reader reader;
    SYM_VECTOR(struct sym_location) frames;
    /* `sp` is below the return address into the frame. An interpreted callee leaves it lower than
     * the frame's own, which is `own_sp`. */
    uint64_t sp, own_sp, end;
};

static bool add_frame(struct thaw *thaw, struct sym_location location)
{
    if (!sym_vector_push(&thaw->frames, location))
        thaw->jvm->error = SYM_ENOMEM;
    return !thaw->jvm->error;
}

static uint64_t read_slot(struct thaw *thaw, uint64_t fp, unsigned slot)
{
    return sym_read_u64(&thaw->reader, fp - 8 * (uint64_t)slot);
}

static bool take_interpreted(struct thaw *thaw)
{
    uint64_t fp = thaw->sp - 16 + 8 * sym_read_u64(&thaw->reader, thaw->sp - 16);
    if (fp <= thaw->sp || fp > thaw->end)
        return false;
    const struct method *method = method_at(thaw->jvm, read_slot(thaw, fp, SLOT_METHOD));
    uint64_t bytecode = read_slot(thaw, fp, thaw->jvm->layout.bytecode_slot);
    uint64_t index = method && !method->is_native ? bytecode - method->code : 0;
    if (!method || (index && index >= method->identity.code_size))
        return false;
    uint64_t locals = read_slot(thaw, fp, thaw->jvm->layout.bytecode_slot - 1);
    bool is_last = fp + 8 * (locals + 1) >= thaw->end;
    thaw->own_sp = fp + 8 * read_slot(thaw, fp, SLOT_SENDER_SP);
    thaw->sp = is_last ? thaw->end : fp + 16;
    return add_frame(
        thaw, sym_location_line(method->interpreted, method_line(method, (uint32_t)index), 0));
}

static bool take_compiled(struct thaw *thaw, uint64_t pc)
{
    uint32_t reason;
    const struct site *site = site_at(thaw->jvm, pc, false, &reason);
    if (site && site->kind == SITE_DEOPTIMISED)
        site = site_at(thaw->jvm,
                       sym_read_u64(&thaw->reader, thaw->own_sp + site->blob->original_pc_offset),
                       false, &reason);
    if (!site || !site->blob->frame_size ||
        (site->kind != SITE_CALL && site->blob->kind == BLOB_COMPILED))
        return false;
    thaw->own_sp += site->blob->frame_size;
    thaw->sp = thaw->own_sp + 16 >= thaw->end ? thaw->end : thaw->own_sp;
    for (size_t i = 0; i < site->count; i++)
        if (!add_frame(thaw, site->frames[i]))
            return false;
    return true;
}

static uint64_t read_words(struct thaw *thaw, uint64_t chunk, const char *field)
{
    return 8 * (uint64_t)sym_read_u32(&thaw->reader, object_slot(thaw->jvm, chunk, field));
}

/* The frames follow the chunk's fields. */
static bool take_chunk(struct thaw *thaw, uint64_t chunk)
{
    struct jvm *jvm = thaw->jvm;
    uint64_t klass = object_class(jvm, &thaw->reader, chunk);
    uint64_t start =
        chunk + sym_read_field(&thaw->reader, klass, jvm->layout.klass.layout_helper) / 8 * 8;
    thaw->sp = thaw->own_sp = start + read_words(thaw, chunk, "sp");
    thaw->end =
        start + (object_slot(jvm, chunk, "bottom")
                     ? read_words(thaw, chunk, "bottom")
                     : read_words(thaw, chunk, "size") - read_words(thaw, chunk, "argsize"));
    bool sound = true;
    while (sound && thaw->sp < thaw->end) {
        uint64_t pc = sym_read_u64(&thaw->reader, thaw->sp - 8);
        sound = !thaw->reader.failed && thaw->frames.count < MAX_PARKED_FRAMES &&
                (interpreter_holds(&jvm->interpreter, pc) ? take_interpreted(thaw)
                                                          : take_compiled(thaw, pc));
    }
    return sound && !thaw->reader.failed;
}

/* The newest chunk of a thread that is on no carrier, or 0. */
static uint64_t read_tail(struct jvm *jvm, uint64_t thread)
{
    struct sym_reader reader = jvm_reader(jvm);
    sym_reader_require(&reader, !object_follow(jvm, &reader, thread, "carrierThread"));
    return object_follow(jvm, &reader, object_follow(jvm, &reader, thread, "cont"), "tail");
}

static void take_stack(struct thaw *thaw, uint64_t thread)
{
    thaw->reader = jvm_reader(thaw->jvm);
    thaw->frames.count = 0;
    uint64_t chunk = read_tail(thaw->jvm, thread);
    for (unsigned i = 0; chunk && i < MAX_CHUNKS && take_chunk(thaw, chunk); i++)
        chunk = object_follow(thaw->jvm, &thaw->reader, chunk, "parent");
    if (chunk || thaw->reader.failed)
        add_frame(thaw, sym_location_gap(thaw->frames.count < MAX_PARKED_FRAMES
                                             ? SYM_REASON_INCONSISTENT_RUNTIME
                                             : SYM_REASON_TOO_DEEP));
}

/* ---- Listing --------------------------------------------------------------------------------- */

struct listing {
    struct jvm *jvm;
    const java_threads *platform;
    int (*visit)(void *user, const struct sym_runtime_thread *);
    void *user;
    struct thaw first, second;
    struct sym_map listed; /* the threads' numbers */
    uint64_t collections;
};

/* The thread may run meanwhile, and freeze other frames into the same chunk, so it is read twice.
 * SYM_EAGAIN after a collection, which may have moved it. */
static int list_thread(struct listing *listing, uint64_t object)
{
    struct jvm *jvm = listing->jvm;
    struct sym_reader reader = jvm_reader(jvm);
    struct java_thread thread = {.object = object,
                                 .id = sym_read_u64(&reader, object + jvm->heap.thread_id)};
    char name[MAX_THREAD_NAME], lock[MAX_LOCK_NAME];
    if (sym_map_get(&listing->listed, thread.id))
        return 0;
    bool is_virtual = heap_read_virtual_name(jvm, object, name);
    struct thaw *first = &listing->first, *second = &listing->second;
    take_stack(first, object);
    struct lock_wait wait = lock_find_wait(jvm, listing->platform, &thread);
    jvm->target.host->forget_reads(jvm->target.process);
    take_stack(second, object);
    if (history_count_collections(jvm) != listing->collections)
        return SYM_EAGAIN;
    if (jvm->error || !is_virtual || !second->frames.count)
        return jvm->error;
    if (first->frames.count != second->frames.count ||
        memcmp(first->frames.items, second->frames.items,
               first->frames.count * sizeof *first->frames.items) != 0) {
        second->frames.items[0] = sym_location_gap(SYM_REASON_INCONSISTENT_RUNTIME);
        second->frames.count = 1;
        wait = (struct lock_wait){0};
    }
    struct sym_runtime_thread task = {.size = sizeof task,
                                      .flags = SYM_THREAD_TASK,
                                      .name = name,
                                      .locations = second->frames.items,
                                      .location_count = second->frames.count,
                                      .waits_for = lock_describe(jvm, wait, lock),
                                      .id = thread.id,
                                      .holder_id = wait.holder_id};
    return sym_map_put(&listing->listed, thread.id, 1) ? listing->visit(listing->user, &task)
                                                       : SYM_ENOMEM;
}

static int list_the_rest(struct listing *listing)
{
    struct search search = {.jvm = listing->jvm};
    listing->collections = history_count_collections(listing->jvm);
    find_threads(&search, listing->platform);
    int result = listing->jvm->error;
    for (size_t i = 0; !result && i < search.threads.count; i++)
        result = list_thread(listing, search.threads.items[i]);
    sym_vector_free(&search.threads);
    sym_map_free(&search.seen);
    return result;
}

int parked_list(struct jvm *jvm, const java_threads *platform,
                int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    struct listing listing = {jvm, platform, visit, user, {jvm}, {jvm}};
    history_turn_to(jvm, &(struct sym_sample){0});
    int result = SYM_EAGAIN;
    for (unsigned i = 0; result == SYM_EAGAIN && i < ATTEMPTS; i++)
        result = list_the_rest(&listing);
    if (result == SYM_EAGAIN) {
        struct sym_location gap = sym_location_gap(SYM_REASON_INCONSISTENT_RUNTIME);
        result = visit(user, &(struct sym_runtime_thread){.size = sizeof(struct sym_runtime_thread),
                                                          .flags = SYM_THREAD_TASK,
                                                          .name = "[more virtual threads]",
                                                          .locations = &gap,
                                                          .location_count = 1});
    }
    sym_vector_free(&listing.first.frames);
    sym_vector_free(&listing.second.frames);
    sym_map_free(&listing.listed);
    return result;
}
