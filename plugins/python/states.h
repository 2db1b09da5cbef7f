/* Thread states: which are a thread's, and whether it holds the GIL. */
#ifndef PYTHON_STATES_H
#define PYTHON_STATES_H

#include "runtime.h"

/* A thread has a state in each interpreter that it has entered. The capture plan notes those that
 * have frames, under the numbers that follow the address of _PyRuntime. */
#define STATES_MAX 8

/* pthread_self() is the thread pointer on x86-64, and less than this below it on arm64. */
#define THREAD_ID_REACH 4096

/* Reads what changes as a thread runs. Once one read was late, all are, so that they agree. */
struct reader {
    struct runtime *runtime;
    struct sym_reader memory;
};

struct state {
    uint64_t address, interpreter, next;
    uint64_t thread_id; /* pthread_self() */
    uint64_t frame, cframe, base_frame;
    int32_t native_id; /* 0 before 3.11 */
    bool has_frames;
};

struct state_list {
    struct state items[STATES_MAX];
    size_t count;
};

/* Every state of every interpreter. All zeros but for `reader` is the beginning. */
struct state_iterator {
    struct reader *reader;
    uint64_t interpreter, next;
    uint32_t interpreters_seen, states_seen;
};

static inline struct reader reader_of(struct runtime *runtime)
{
    return (struct reader){runtime, reader_in(runtime, SYM_READ_VOLATILE)};
}

/* A walk may go on past a failure, as with the next interpreter, so none is kept. */
static inline bool reader_read(struct reader *reader, uint64_t address, void *buffer, size_t length)
{
    return sym_try_read(&reader->memory, address, buffer, length);
}

static inline bool reader_is_late(const struct reader *reader)
{
    return reader->memory.late;
}

/* What the capture plan noted under a number, or 0. */
uint64_t reader_note(struct reader *reader, uint64_t number);

bool states_next(struct state_iterator *iterator, struct state *state);

/* The sampled thread's states that have frames. `stack_address` is on its stack, if it is known to
 * run Python. Returns 0, or the enum sym_reason why there is no telling. */
uint32_t states_find(struct reader *reader, const struct sym_sample *sample, uint64_t stack_address,
                     struct state_list *found);

/* Any of SYM_THREAD_HOLDS_LOCK and SYM_THREAD_AWAITS_LOCK. `futex` is the first argument of the
 * system call that the thread may be in, or 0. */
uint32_t state_gil_flags(struct reader *reader, const struct state *state, uint64_t futex);

#endif
