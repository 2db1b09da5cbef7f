/* The sink of a recording without an end: a file in the store for each interval. It changes files
 * between two batches of named samples, so sampling never stops and nothing is lost. */
#ifndef SYMTOOL_SERVE_RECORDER_H
#define SYMTOOL_SERVE_RECORDER_H

#include "formats/write/format.h"
#include "profile/sink.h"
#include "store/store.h"

#include <stdatomic.h>

struct recorder {
    struct sink sink;
    struct store *store;
    uint64_t interval_ms;

    /* Other threads may use these. */
    _Atomic uint64_t paused_at_ns; /* 0 while sampling */
    atomic_bool at_rest;           /* paused, and all that was sampled is in finished files */
    atomic_int error;              /* the errno of the last write, or 0 */
    atomic_bool debug_file_came;   /* so the names that the tables remember are out of date */

    struct writer out; /* whose `fd` is -1 between files */
    struct view view;
    uint64_t began_ns, first_ns, retry_at_ns; /* on the monotonic clock */
    uint64_t samples, cpu_ns;
    struct losses unwritten; /* what no file could take */
};

/* The sink's `finish` and `discard` free what it holds, but not the recorder itself. */
void recorder_init(struct recorder *recorder, struct store *store, uint64_t interval_ms);

/* Tells it, from any thread, whether the sampler is paused. */
void recorder_set_paused(struct recorder *recorder, bool paused);

#endif
