#include "threads.h"

#include "parked.h"

#define MAX_THREADS 65536

uint64_t threads_count(const struct jvm *jvm)
{
    struct sym_reader reader = jvm_reader(jvm);
    return sym_read_field(&reader, 0, jvm->layout.thread.count);
}

/* 0 if the thread has not started. */
static int32_t read_tid(const struct jvm *jvm, uint64_t thread)
{
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t os_thread = sym_read_field(&reader, thread, jvm->layout.thread.os_thread);
    int32_t tid = (int32_t)sym_read_field(&reader, os_thread, jvm->layout.thread.id);
    return SYM_MAX(tid, 0);
}

static uint64_t read_handle(const struct jvm *jvm, uint64_t thread)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t slot = thread + layout->thread.object.offset;
    return layout->thread.handle.width ? sym_read_field(&reader, slot, layout->thread.handle)
                                       : slot;
}

uint64_t threads_current_handle(const struct jvm *jvm, uint64_t thread)
{
    struct sym_reader reader = jvm_reader(jvm);
    return jvm->layout.thread.mounted.width
               ? sym_read_field(&reader, thread, jvm->layout.thread.mounted)
               : read_handle(jvm, thread);
}

static int each_thread(struct jvm *jvm, int (*visit)(struct jvm *, uint64_t thread, void *user),
                       void *user)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    int result = 0;
    if (layout->thread.first.width) {
        uint64_t thread = sym_read_field(&reader, 0, layout->thread.first);
        for (size_t i = 0; !result && thread && i < MAX_THREADS; i++) {
            result = visit(jvm, thread, user);
            thread = sym_read_field(&reader, thread, layout->thread.next);
        }
        return result;
    }
    /* The list is replaced whenever a thread starts or ends, so it is copied at once. */
    uint64_t list = sym_read_field(&reader, 0, layout->thread.list);
    uint64_t count = sym_read_field(&reader, list, layout->thread.list_length);
    uint64_t items = sym_read_field(&reader, list, layout->thread.list_items);
    if (!count || count > MAX_THREADS)
        return 0;
    uint64_t *threads = malloc(count * sizeof *threads);
    if (!threads)
        return SYM_ENOMEM;
    sym_read_bytes(&reader, items, threads, count * sizeof *threads);
    for (uint64_t i = 0; !result && !reader.failed && i < count; i++)
        result = visit(jvm, threads[i], user);
    free(threads);
    return result;
}

/* ---- Listing --------------------------------------------------------------------------------- */

static bool read_name(struct jvm *jvm, uint64_t thread, char name[MAX_THREAD_NAME])
{
    struct sym_text text = sym_text_in(name, MAX_THREAD_NAME);
    return heap_read_thread_name(jvm, thread, read_handle(jvm, thread), &text);
}

static int add_thread(struct jvm *jvm, uint64_t address, void *user)
{
    struct sym_reader reader = jvm_reader(jvm);
    struct java_thread thread = {.address = address};
    thread.object = object_in_root(jvm, &reader, threads_current_handle(jvm, address));
    thread.id = sym_read_u64(&reader, thread.object + jvm->heap.thread_id);
    return sym_vector_push((java_threads *)user, thread) ? 0 : SYM_ENOMEM;
}

/* Waits from different moments could make a cycle that never was. So all are read, and then all
 * again, and only those that have lasted are kept. */
static void find_waits(struct jvm *jvm, java_threads *all)
{
    for (size_t i = 0; i < all->count; i++)
        all->items[i].wait = lock_find_wait(jvm, all, &all->items[i]);
    jvm->target.host->forget_reads(jvm->target.process);
    for (struct java_thread *thread = all->items; thread < all->items + all->count; thread++) {
        struct lock_wait again =
            thread->wait.object ? lock_find_wait(jvm, all, thread) : thread->wait;
        if (again.object != thread->wait.object)
            thread->wait = (struct lock_wait){0};
        else if (again.holder_id != thread->wait.holder_id)
            thread->wait.holder_id = 0;
    }
}

static int list_thread(struct jvm *jvm, const struct java_thread *thread,
                       int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    int32_t tid = read_tid(jvm, thread->address);
    /* A collector may move the objects while they are read. */
    char name[MAX_THREAD_NAME], again[MAX_THREAD_NAME], mounted[MAX_THREAD_NAME],
        lock[MAX_LOCK_NAME];
    if (!tid || !read_name(jvm, thread->address, name))
        return 0;
    bool carries =
        jvm->layout.thread.mounted.width && heap_read_virtual_name(jvm, thread->object, mounted);
    jvm->target.host->forget_reads(jvm->target.process);
    if (!read_name(jvm, thread->address, again) || strcmp(name, again) != 0)
        return 0;
    struct sym_runtime_thread listed = {.size = sizeof listed,
                                        .inner_tid = tid,
                                        .name = name,
                                        .virtual_thread = carries ? mounted : NULL,
                                        .waits_for = lock_describe(jvm, thread->wait, lock),
                                        .id = thread->id,
                                        .holder_id = thread->wait.holder_id};
    return visit(user, &listed);
}

int threads_list(struct jvm *jvm, uint32_t flags,
                 int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    if (!heap_prepare(jvm))
        return 0;
    java_threads all = {0};
    int result = each_thread(jvm, add_thread, &all);
    if (flags & SYM_LIST_LOCKS && all.count)
        find_waits(jvm, &all);
    for (size_t i = 0; !result && i < all.count; i++)
        result = list_thread(jvm, &all.items[i], visit, user);
    if (!result && flags & SYM_LIST_ALL_TASKS && jvm->layout.thread.mounted.width)
        result = parked_list(jvm, &all, visit, user);
    sym_vector_free(&all);
    sym_map_free(&jvm->field_offsets);
    return result;
}

/* ---- The sampled thread ---------------------------------------------------------------------- */

static int add_record(struct jvm *jvm, uint64_t thread, void *records)
{
    int32_t tid = read_tid(jvm, thread);
    return !tid || sym_map_put(records, (uint64_t)tid, thread) ? 0 : SYM_ENOMEM;
}

static int scan(void *jvm, struct sym_map *records)
{
    return each_thread(jvm, add_record, records);
}

static uint64_t find_handle(void *jvm, uint64_t thread, int32_t tid)
{
    return read_tid(jvm, thread) == tid ? read_handle(jvm, thread) : 0;
}

static uint64_t read_sampled(void *jvm, uint64_t thread, uint64_t handle, struct sym_text *name)
{
    return heap_read_thread_name(jvm, thread, handle, name);
}

void threads_prepare(struct jvm *jvm)
{
    static const struct sym_name_source source = {scan, find_handle, read_sampled};
    jvm->names = (struct sym_thread_names){.host = jvm->target.host,
                                           .process = jvm->target.process,
                                           .source = &source,
                                           .runtime = jvm,
                                           .key = jvm->target.libjvm.start,
                                           .field_width = jvm->options.compressed_oops ? 4 : 8};
}
