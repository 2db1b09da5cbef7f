/* A tracker that unwinds an input's samples into its profile. */
#ifndef SYMTOOL_FORMATS_READ_TRACKING_H
#define SYMTOOL_FORMATS_READ_TRACKING_H

#include "formats/read/reader.h"

/* A sample's cookie, unless that is NULL: what the reader knows besides. */
struct sample_extras {
    struct frame_list leaves; /* frames that it has named itself */
    const char *host;
};

/* The first three are as in struct sym_tracker_options, and `on_perf` gets the import as its user.
 * On a failure this gives NULL, and the import has the error. */
sym_tracker *tracking_begin(struct import *import, uint32_t flags, uint32_t arch,
                            int (*on_perf)(void *import, const struct sym_perf_record *record));
/* Counts the tracker's losses in the profile, and destroys it. It may be NULL. */
void tracking_end(struct import *import, sym_tracker *tracker);

#endif
