#include "threads.h"

#define MAX_THREADS 65536

uint64_t threads_count(const struct jvm *jvm)
{
    struct reader reader = jvm_reader(jvm);
    return read_field(&reader, 0, jvm->layout.thread.count);
}

static bool read_name(struct jvm *jvm, uint64_t thread, char name[MAX_THREAD_NAME])
{
    const struct layout *layout = &jvm->layout;
    struct reader reader = jvm_reader(jvm);
    uint64_t slot = thread + layout->thread.object.offset;
    if (layout->thread.handle.width)
        slot = read_field(&reader, slot, layout->thread.handle);
    return heap_read_thread_name(jvm, thread, slot, name);
}

static int visit_thread(struct jvm *jvm, uint64_t thread,
                        int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    const struct layout *layout = &jvm->layout;
    struct reader reader = jvm_reader(jvm);
    uint64_t os_thread = read_field(&reader, thread, layout->thread.os_thread);
    int32_t tid = (int32_t)read_field(&reader, os_thread, layout->thread.id);
    /* A collector may move the objects while they are read. */
    char name[MAX_THREAD_NAME], again[MAX_THREAD_NAME];
    if (tid <= 0 || !read_name(jvm, thread, name))
        return 0;
    jvm->target.host->forget_reads(jvm->target.process);
    if (!read_name(jvm, thread, again) || strcmp(name, again) != 0)
        return 0;
    struct sym_runtime_thread listed = {.size = sizeof listed, .inner_tid = tid, .name = name};
    return visit(user, &listed);
}

int threads_list(struct jvm *jvm, int (*visit)(void *user, const struct sym_runtime_thread *),
                 void *user)
{
    const struct layout *layout = &jvm->layout;
    struct reader reader = jvm_reader(jvm);
    int result = 0;
    if (layout->thread.first.width) {
        uint64_t thread = read_field(&reader, 0, layout->thread.first);
        for (size_t i = 0; !result && thread && i < MAX_THREADS; i++) {
            result = visit_thread(jvm, thread, visit, user);
            thread = read_field(&reader, thread, layout->thread.next);
        }
        return result;
    }
    /* The list is replaced whenever a thread starts or ends, so it is copied at once. */
    uint64_t list = read_field(&reader, 0, layout->thread.list);
    uint64_t count = read_field(&reader, list, layout->thread.list_length);
    uint64_t items = read_field(&reader, list, layout->thread.list_items);
    if (!count || count > MAX_THREADS)
        return 0;
    uint64_t *threads = malloc(count * sizeof *threads);
    if (!threads)
        return SYM_ENOMEM;
    read_bytes(&reader, items, threads, count * sizeof *threads);
    for (uint64_t i = 0; !result && !reader.failed && i < count; i++)
        result = visit_thread(jvm, threads[i], visit, user);
    free(threads);
    return result;
}
