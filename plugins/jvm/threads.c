#include "threads.h"

#include <libsym/kit/vector.h>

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

struct visitor {
    int (*visit)(void *user, const struct sym_runtime_thread *);
    void *user;
};

static bool read_name(struct jvm *jvm, uint64_t thread, char name[MAX_THREAD_NAME])
{
    struct sym_text text = sym_text_in(name, MAX_THREAD_NAME);
    return heap_read_thread_name(jvm, thread, read_handle(jvm, thread), &text);
}

static int list_thread(struct jvm *jvm, uint64_t thread, void *user)
{
    const struct visitor *visitor = user;
    int32_t tid = read_tid(jvm, thread);
    /* A collector may move the objects while they are read. */
    char name[MAX_THREAD_NAME], again[MAX_THREAD_NAME];
    if (!tid || !read_name(jvm, thread, name))
        return 0;
    jvm->target.host->forget_reads(jvm->target.process);
    if (!read_name(jvm, thread, again) || strcmp(name, again) != 0)
        return 0;
    struct sym_runtime_thread listed = {.size = sizeof listed, .inner_tid = tid, .name = name};
    return visitor->visit(visitor->user, &listed);
}

int threads_list(struct jvm *jvm, int (*visit)(void *user, const struct sym_runtime_thread *),
                 void *user)
{
    return each_thread(jvm, list_thread, &(struct visitor){visit, user});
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
