/* Thread states: which are a thread's, and whether it holds the GIL. */
#ifndef PYTHON_STATES_H
#define PYTHON_STATES_H

#include "runtime.h"

/* A thread has a state in each interpreter that it has entered. The capture plan notes those that
 * have frames, under the numbers from 1 on. */
#define STATES_MAX 8

/* pthread_self() is the thread pointer on x86-64, and less than this below it on arm64. */
#define THREAD_ID_REACH 4096

/* Reads what changes as a thread runs. Once one read was late, all are, so that they agree. */
struct reader {
    struct runtime *runtime;
    int mode; /* starts as SYM_READ_VOLATILE */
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

bool reader_read(struct reader *reader, uint64_t address, void *buffer, size_t length);

static inline bool reader_is_late(const struct reader *reader)
{
    return reader->mode == SYM_READ_CURRENT;
}

/* What the capture plan noted under a number, or 0. */
uint64_t reader_note(struct reader *reader, uint64_t number);

bool states_next(struct state_iterator *iterator, struct state *state);

/* The sampled thread's states that have frames. `stack_address` is on its stack, if it is known to
 * run Python. Returns 0, or the enum sym_reason why there is no telling. */
uint32_t states_find(struct reader *reader, const struct sym_sample *sample, uint64_t stack_address,
                     struct state_list *found);

bool state_holds_gil(struct reader *reader, const struct state *state);

#endif
