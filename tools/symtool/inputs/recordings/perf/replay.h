/* Plays the kernel's records of a perf.data into a profile. */
#ifndef SYMTOOL_INPUTS_RECORDINGS_PERF_REPLAY_H
#define SYMTOOL_INPUTS_RECORDINGS_PERF_REPLAY_H

#include "inputs/recordings/perf/embedded.h"
#include "inputs/recordings/perf/here.h"
#include "inputs/recordings/perf/kernel.h"
#include "inputs/recordings/printed_gaps.h"

struct replay {
    struct import *import;
    struct perf_header header;
    struct embedded embedded;
    struct recording_times times;

    struct tracker *tracker; /* made once the header is known */
    uint32_t arch;
    bool monotonic, warned_of_replacement;
    struct recorded_kernel kernel;
    struct sym_map doubted_paths; /* by hash */
    struct sym_map starts;        /* by PID, once the library has the lifetime of the process */
    uint64_t undecoded, not_unwound, lost, lost_by_perfs_count;

    /* The sample in hand. */
    struct printed_stack stack; /* its innermost frames, which the library doesn't name */
    struct printed_gaps gaps;
    SYM_VECTOR(uint64_t) user_chain;
    uint32_t gap; /* why it ends where it does, unless that is a root; or 0 */
    SYM_VECTOR(struct sym_location) locations;
};

/* The replay must not move afterwards. */
void replay_init(struct replay *replay, struct import *import);
void replay_deinit(struct replay *replay);

/* False once the import has an error. */
bool replay_record(struct replay *replay, const struct perf_record *record);

/* Says what the user should know of the whole. */
void replay_conclude(struct replay *replay);

#endif
