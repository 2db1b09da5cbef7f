#include "threads.h"

#define THREADS_MAX 65536
#define STATIC_TLS_MAX (1U << 22)
#define STACK_WORDS_MAX (UINT64_C(1) << 32)
#define LATE_REACH (64U << 10) /* how far a thread that ran on may be from where it was sampled */

bool context_read(struct sym_reader *reader, uint64_t address, struct context *context)
{
    uint8_t bytes[CONTEXT_SPAN];
    sym_read_bytes(reader, address, bytes, sizeof bytes);
    uint64_t stack = word_in(bytes, CONTEXT_STACK), words = word_in(bytes, CONTEXT_STACK_WORDS);
    *context = (struct context){
        .address = address,
        .stack = stack,
        .stack_end = words < STACK_WORDS_MAX ? stack + words * 8 : 0,
        .frame = word_in(bytes, CONTEXT_FRAME),
        .tag = word_in(bytes, CONTEXT_TAG),
        .thread = word_in(bytes, CONTEXT_THREAD),
    };
    return !reader->failed;
}

bool context_of_thread_pointer(const struct runtime *runtime, struct sym_reader *reader,
                               uint64_t thread_pointer, struct context *context)
{
    *context = (struct context){0};
    uint64_t index[2]; /* the module, and the offset in its variables */
    sym_read_bytes(reader, runtime->binary.context_index, index, sizeof index);
    uint64_t variables = thread_pointer;
    if (runtime->binary.is_arm64) { /* a library that was loaded late may have a pointer there */
        sym_reader_require(reader, index[1] && index[1] < STATIC_TLS_MAX);
    } else {
        uint64_t vector = sym_read_nonnull(reader, thread_pointer + TLS_VECTOR);
        variables = sym_read_nonnull(reader, vector + index[0] * TLS_VECTOR_ENTRY);
    }
    if (variables == UINT64_MAX) /* the thread has never used them */
        return true;
    uint64_t address = sym_read_pointer(reader, variables + index[1]);
    return address ? context_read(reader, address, context) : !reader->failed;
}

/* The deep members of a ractor move between releases, and with the options of a build. */
bool layout_misfits(struct runtime *runtime, uint64_t ractor)
{
    const struct layout *layout = runtime->binary.layout;
    if (runtime->layout_fits)
        return false;
    struct sym_reader reader = stable_reader(runtime);
    uint64_t main_thread = sym_read_pointer(&reader, ractor + layout->ractor_main);
    if (reader.failed) /* the process has gone */
        return runtime->layout_misfits;
    runtime->layout_fits = sym_read_pointer(&reader, main_thread + layout->thread_ractor) == ractor;
    return runtime->layout_misfits = !runtime->layout_fits;
}

uint32_t thread_read(const struct runtime *runtime, struct sym_reader *reader, uint64_t thread,
                     struct string *name)
{
    const struct layout *layout = runtime->binary.layout;
    uint64_t ractor = sym_read_pointer(reader, thread + layout->thread_ractor);
    bool holds_lock = sym_read_pointer(reader, ractor + layout->ractor_running) == thread;
    if (!string_read(reader, layout, sym_read_u64(reader, thread + layout->thread_name), name))
        name->words[0] = 0;
    return holds_lock ? SYM_THREAD_HOLDS_LOCK : 0;
}

/* ---- The list -------------------------------------------------------------------------------- */

struct thread_iterator {
    uint64_t ractor, thread;
    size_t count;
};

/* The list is a ring, whose head is in the ractor. It may change while it is read. */
static bool next_thread(struct runtime *runtime, struct thread_iterator *iterator)
{
    const struct layout *layout = runtime->binary.layout;
    struct sym_reader reader = stable_reader(runtime);
    if (!iterator->count++) {
        iterator->ractor = sym_read_nonnull(&reader, runtime->binary.sole_ractor);
        iterator->thread = iterator->ractor + layout->ractor_threads;
        if (reader.failed || layout_misfits(runtime, iterator->ractor))
            return false;
    }
    iterator->thread = sym_read_pointer(&reader, iterator->thread + THREAD_NEXT);
    return iterator->count <= THREADS_MAX &&
           iterator->thread != iterator->ractor + layout->ractor_threads &&
           sym_read_pointer(&reader, iterator->thread + layout->thread_ractor) == iterator->ractor;
}

/* A context's tag is a local variable of one of the functions on its stack. */
static bool runs_on(const struct runtime *runtime, struct sym_reader *reader, uint64_t thread,
                    uint64_t low, uint64_t high, struct context *context)
{
    struct sym_reader trial = *reader;
    uint64_t address = sym_read_pointer(&trial, thread + runtime->binary.layout->thread_context);
    if (!context_read(&trial, address, context) || context->thread != thread)
        return false;
    uint64_t reach = trial.late ? LATE_REACH : 0;
    if (context->tag + reach < low || context->tag > high + reach)
        return false;
    *reader = trial;
    return true;
}

bool context_of_stack(struct runtime *runtime, struct sym_reader *reader,
                      const struct sym_sample *sample, uint64_t low, uint64_t high,
                      struct context *context)
{
    uint64_t known = sym_map_get(&runtime->threads, (uint64_t)sample->tid);
    if (known && runs_on(runtime, reader, known, low, high, context))
        return true;
    for (struct thread_iterator iterator = {0}; next_thread(runtime, &iterator);) {
        if (runs_on(runtime, reader, iterator.thread, low, high, context)) {
            cache_put(&runtime->threads, (uint64_t)sample->tid, iterator.thread);
            return true;
        }
    }
    return false;
}

/* Threads are told by their pthread_t, since the TID that Ruby keeps is stale after a fork. */
int runtime_threads(void *attached, uint32_t flags,
                    int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    (void)flags;
    struct runtime *runtime = attached;
    const struct layout *layout = runtime->binary.layout;
    int result = 0;
    for (struct thread_iterator iterator = {0};
         layout && !result && next_thread(runtime, &iterator);) {
        struct sym_reader reader = stable_reader(runtime);
        uint64_t native = layout->thread_native
                              ? sym_read_nonnull(&reader, iterator.thread + layout->thread_native)
                              : iterator.thread;
        struct sym_runtime_thread thread = {
            .size = sizeof thread,
            .thread_pointer = sym_read_pointer(&reader, native + layout->native_id)};
        if (!thread.thread_pointer)
            continue;
        struct string name;
        thread.flags = thread_read(runtime, &reader, iterator.thread, &name);
        thread.name = *string_text(&name) ? string_text(&name) : NULL;
        result = visit(user, &thread);
    }
    return result;
}
