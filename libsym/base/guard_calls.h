/* What guard.c needs of guard_calls.c: system calls that may be left behind. */
#ifndef BASE_GUARD_CALLS_H
#define BASE_GUARD_CALLS_H

#include "base/guard.h"

#include <libsym/kit/map.h>
#include <pthread.h>
#include <stdatomic.h>

struct guard {
    const struct logger *logger;
    _Atomic pid_t pid;  /* of the process that enabled it, or 0 */
    pthread_key_t mood; /* a thread's stalls times two, plus one if it hurries */

    pthread_mutex_t lock; /* for the rest, and for the calls */
    pthread_cond_t changed;
    size_t references;      /* the context's, and one for each call */
    struct sym_map servers; /* by a call's `key` */
    struct sym_map devices; /* to when it was last classified, with 1 in the lowest bit if remote */
    bool has_warned;
};

struct guarded_call {
    /* The caller sets these. `run` gets a thread of its own. */
    uint64_t key; /* stands for the server that may keep it waiting */
    int64_t (*run)(struct guarded_call *call);
    bool gives_descriptor;
    int fd;
    struct root *root;
    uint64_t offset;
    size_t length;

    struct guard *guard;
    int64_t result;
    _Atomic pid_t tid;
    bool is_done, is_abandoned, is_unawaited;
    char bytes[]; /* `length` of them */
};

/* A child of fork() has none of the threads, and perhaps a lock that one of them held. */
bool guard_is_enabled(const struct guard *guard);

/* Runs a copy of `request`, whose bytes begin as `input` if that is not NULL. A positive result is
 * the count of those that are then copied to `output`, if that is not NULL. Returns the result, or
 * GUARD_STALLED. */
int64_t guard_call(struct guard *guard, const struct guarded_call *request, const void *input,
                   void *output);
/* The same without waiting. False if it could not be started. */
bool guard_start(struct guard *guard, const struct guarded_call *request);

#endif
