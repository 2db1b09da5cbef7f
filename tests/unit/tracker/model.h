/* Plays a made-up machine to a tracker, and checks what comes out. Bytes decide what happens, so
 * that a seeded test and a fuzzer can share this.
 *
 * A few PIDs are used over and over by processes that fork, exec, start and name threads, map files
 * and exit. Each event goes in as a struct, a perf record or an eBPF record, soon or late, once,
 * twice or never. Two things judge the stacks: the machine's own truth, where nothing was late or
 * lost, and always a plain model of the rules in tracker.h. */
#ifndef TESTS_TRACKER_MODEL_H
#define TESTS_TRACKER_MODEL_H

#include <libsym/tracker.h>
#include <stdbool.h>

enum mishaps {
    MISHAP_SHUFFLED = 1 << 0,     /* but before the flush that passes their time */
    MISHAP_DUPLICATED = 1 << 1,   /* all but samples */
    MISHAP_LATE_SAMPLES = 1 << 2, /* after that flush */
    MISHAP_LATE = 1 << 3,         /* any event */
    MISHAP_LOST = 1 << 4,
    MISHAPS_ALL = (1 << 5) - 1,
};

struct verdict {
    size_t stacks, named, lost; /* `named` have their module */
    size_t reuses;              /* of a PID */
    size_t errors;              /* calls that gave SYM_ENOMEM */
    char problem[512];          /* the first, or "" */
};

/* If they are not NULL, `enter` and `leave` are called around the tracker's own work, for a test
 * that makes allocations fail. A stack may then lack a name, but never has a wrong one. */
struct play {
    sym_context *context;
    unsigned mishaps;
    void (*enter)(void);
    bool (*leave)(void);
};

struct verdict model_play(const struct play *play, const uint8_t *bytes, size_t length);

#endif
