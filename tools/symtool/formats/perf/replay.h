/* Plays the kernel's records of a perf.data through a tracker, and adds what only the file knows:
 * its events' names, its build IDs, its kernel, and simpleperf's symbols. */
#ifndef SYMTOOL_FORMATS_PERF_REPLAY_H
#define SYMTOOL_FORMATS_PERF_REPLAY_H

#include "formats/perf/embedded.h"
#include "formats/perf/kernel.h"
#include "formats/perf/trust.h"
#include "formats/read/printed_gaps.h"

struct replay {
    struct import *import;
    struct perf_header header;
    struct embedded embedded;
    struct trust trust;
    bool is_stream; /* through a pipe, so perf may still be running */

    sym_tracker *tracker; /* made once the header is known */
    bool is_live;         /* so the tracker reads the processes themselves */
    struct recorded_kernel kernel;
    uint64_t undecoded, not_unwound, lost, lost_by_perfs_count;

    struct printed_stack stack; /* room for the frames that the library doesn't name */
    struct printed_gaps gaps;
};

/* The replay must not move afterwards. */
void replay_init(struct replay *replay, struct import *import);
void replay_deinit(struct replay *replay);

/* These two are false once the import has an error. A record's bytes, from its header on, must stay
 * until a flush has passed the `newest_ns` that the statistics have after this call. */
bool replay_record(struct replay *replay, const struct perf_record *record);
bool replay_flush(struct replay *replay, uint64_t until_ns);
struct sym_tracker_stats replay_stats(const struct replay *replay);

/* Says what the user should know of the whole. */
void replay_conclude(struct replay *replay);

#endif
