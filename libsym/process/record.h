/* The records that capture.bpf.h makes. */
#ifndef PROCESS_RECORD_H
#define PROCESS_RECORD_H

#include "process/memory.h"

#include <libsym/record.h>

#define RECORD_FLAGS (SYM_SAMPLE_PLAN_RAN | SYM_SAMPLE_PLAN_TRUNCATED)

/* Whether the bytes begin with a whole record of a known format. Returns a SYM_E code. */
int record_check(const void *bytes, size_t length);
/* For a record that passed. The sample points into it, and into `windows`, which are replaced.
 * With NULL for `windows`, the sample has none. */
int record_decode(const struct sym_record *record, window_vector *windows,
                  struct sym_sample *sample);

#endif
