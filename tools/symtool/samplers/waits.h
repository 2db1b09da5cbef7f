/* Wall mode: keeps the stack of each thread that is off its CPU, and adds it to the profile when
 * the wait ends, or in pieces while it lasts. */
#ifndef SYMTOOL_SAMPLERS_WAITS_H
#define SYMTOOL_SAMPLERS_WAITS_H

#include "profile/sample.h"
#include "samplers/causes.h"
#include "samplers/loader.h"

#include <libsym/kit/map.h>
#include <libsym/record.h>

/* All zeros is a closed one. */
struct waits {
    /* The caller sets these. */
    const struct sampler *sampler;
    const struct program *program;
    struct recording *recording;

    struct sym_map open; /* by thread */
    sym_stack *stack;
    struct sym_map registers;  /* records by thread, listed at most once in an update */
    id_list unsurveyed;        /* processes whose blocked threads are yet to be read */
    uint64_t surveyed_from_ns; /* when the first of those became a target */
    uint64_t uncaptured, search_at_ns, search_cost_ns, pieces_at_ns;
    bool search_due; /* even if no wait went uncaptured since the last */

    /* The wait whose sample is passing through the tracker, if `tid` isn't 0. */
    struct pending_wait {
        int32_t tid;
        struct program_wait facts;
        uint64_t from_ns;
        struct blockage blockage; /* with locations only if they replace the tracker's */
    } pending;
};

/* False when memory ran out. */
bool waits_open(struct waits *waits);
void waits_close(struct waits *waits);

/* Call this before pushing a switch's record as a sample, and clear `pending` after. */
void waits_expect(struct waits *waits, const struct sym_record *record);
/* Takes the unwound sample of the pending wait. Returns 0 or SYM_ENOMEM. */
int waits_hold(struct waits *waits, const struct sample *sample,
               const struct sym_location *locations, size_t count);
void waits_wake(struct waits *waits, const struct program_wake *wake);

/* The program has just begun to watch the process, whose threads may be blocked already. */
void waits_add_process(struct waits *waits, int32_t pid);
/* The kernel's name for the thread has changed, and it may have been blocked meanwhile. */
void waits_rename(struct waits *waits, int32_t pid, int32_t tid, uint64_t time_ns);
void waits_end_thread(struct waits *waits, int32_t tid, uint64_t time_ns);
void waits_end_process(struct waits *waits, int32_t pid, uint64_t time_ns);

/* Call this after each batch, with the time up to which the ring was read. */
void waits_update(struct waits *waits, uint64_t now_ns);
/* Ends them all, once the program is off. */
void waits_end_all(struct waits *waits, uint64_t time_ns);

#endif
