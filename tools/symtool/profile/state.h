/* What the files that implement profile.h share. */
#ifndef SYMTOOL_PROFILE_STATE_H
#define SYMTOOL_PROFILE_STATE_H

#include "profile/backlog.h"
#include "profile/meter.h"
#include "profile/namer.h"
#include "profile/profile.h"
#include "profile/sink.h"
#include "profile/summary.h"

#include <stdatomic.h>

#define MOST_UNFLUSHED 1024 /* measurements, or spans */

/* One that waits for the span filter. */
struct offered_span {
    struct scoped_span scoped; /* on its input's clock */
    uint64_t epoch_ns;
};

/* While the backlog holds samples, the tables, the namer, the meter and the sink are its thread's.
 */
struct profile {
    struct profile_options options;
    struct tables tables;
    struct namer namer;
    struct meter meter;
    bool measuring;
    bool has_common_labels;   /* in its options */
    uint64_t trim_wait_at_ns; /* when a trim may next wait for the backlog */
    struct running_summary summary;
    struct intern_table remedies;
    struct sym_map kept_processes; /* of a filtered input: host and PID -> an origin + 1 */
    struct sym_map conditions; /* a stack that waited on a futex -> 1 + whether for a condition */
    SYM_VECTOR(struct offered_span) offered_spans;
    uint64_t input_epoch_ns;
    struct sink *sink;
    struct backlog *backlog;
    atomic_int error;
    _Atomic uint64_t lost, throttled,
        lost_spans; /* since the last call of profile_settle() or a flush */
};

/* Starts a live profile's thread, unless it runs. */
void profile_start_thread(struct profile *profile);
/* Makes the tables, the namer and the sink the calling thread's. */
void profile_settle(struct profile *profile);

/* These run on the thread that has the tables. */
void deliver_sample(struct profile *profile, const struct sample *sample, uint32_t stack);
void deliver_locations(void *profile, const struct sample *sample,
                       const struct sym_location *locations, size_t count);
void deliver_span(void *profile, const struct origin *scope, const struct span *span);
void deliver_flush(struct profile *profile);
/* A time of the present input, on the tables' clock. */
uint64_t deliver_time(struct profile *profile, uint64_t time_ns);

static inline uint64_t process_key(const struct tables *tables, uint32_t origin_id)
{
    const struct origin *origin = tables_origin(tables, origin_id);
    return (uintptr_t)origin->labels[LABEL_HOST] << 22 ^ (uint32_t)origin->pid;
}

#endif
