/* Threads' names, which only the `threading` module knows. */
#ifndef PYTHON_NAMES_H
#define PYTHON_NAMES_H

#include "states.h"

#define NAME_MAX_BYTES 256

struct thread_name {
    int32_t native_id; /* 0 if unknown */
    char name[];
};

/* Reads every name again. What it can't read is left out. The only error is SYM_ENOMEM. */
int names_refresh(struct runtime *runtime);

/* NULL if unknown; valid until the next refresh. */
const struct thread_name *names_find(struct runtime *runtime, const struct state *state);

/* Adds the sampled thread's name to `name`, if it has one. Returns 0, SYM_THREAD_NAME_LATE or
 * SYM_ENOMEM. */
int names_of_sampled(struct reader *reader, const struct state *state,
                     const struct sym_sample *sample, struct sym_text *name);

void name_cache_clear(struct name_cache *cache);

#endif
