/* The one decoder of the kernel's perf records, from rings and from files alike. */
#ifndef TRACKER_PERF_DECODER_H
#define TRACKER_PERF_DECODER_H

#include "tracker/perf_format.h"

#include <libsym/kit/vector.h>
#include <libsym/tracker.h>

#define PERF_BUILD_ID_BYTES 20

typedef SYM_VECTOR(uint64_t) address_vector;

/* Set `arch`, and zero the rest. The last record that was decoded points into it. */
struct perf_decoder {
    uint32_t arch;         /* never SYM_ARCH_HOST */
    uint32_t sample_flags; /* that every sample has */
    struct sym_perf_record record;
    struct sym_event event;
    struct sym_mapping mapping;
    char build_id[2 * PERF_BUILD_ID_BYTES + 1];
    struct sym_sample sample;
    struct sym_window stack;
    address_vector kernel_chain, user_chain, guest_chain;
    struct sym_map throttled_at,
        throttled_threads; /* by the stream ID of each event that is stopped */
    double missed;         /* the part of a sample that is yet to be counted */
};

/* Fills `record` and `event`. The times of the mapping and the sample are left 0, since the record
 * may be on another clock. Returns 0 or SYM_ENOMEM. */
int perf_decode(struct perf_decoder *decoder, const struct perf_format *format,
                const struct perf_bytes *record, uint64_t time_ns);
void perf_decoder_deinit(struct perf_decoder *decoder);

/* For perf_decode(). Returns 0, SYM_ETRUNCATED or SYM_ENOMEM. */
int perf_decode_sample(struct perf_decoder *decoder, const struct perf_format *format,
                       const struct perf_bytes *record);

#endif
