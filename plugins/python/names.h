/* Threads' names, which only the `threading` module knows. */
#ifndef PYTHON_NAMES_H
#define PYTHON_NAMES_H

#include "states.h"

struct thread_name {
    int32_t native_id; /* 0 if unknown */
    char name[];
};

/* Reads every name again. What it can't read is left out. The only error is SYM_ENOMEM. */
int names_refresh(struct runtime *runtime);

/* Both names are NULL if unknown, and valid until the next refresh. The second function refreshes
 * when that is due. */
const struct thread_name *names_find(struct runtime *runtime, const struct state *state);
int names_of_sampled(struct runtime *runtime, const struct state *state,
                     const struct sym_sample *sample, const char **name);

void name_cache_clear(struct name_cache *cache);

#endif
