/* Gaps in bpftrace's stacks, which are chains of frame pointers and may end anywhere. */
#ifndef SYMTOOL_RESOLVE_CHAIN_GAPS_H
#define SYMTOOL_RESOLVE_CHAIN_GAPS_H

#include "resolve/naming.h"

/* Adds a gap to the frames of these references wherever some are missing. A gap has the `location`
 * of the frame leafward of it. Returns 0 or a SYM_E code. */
int chain_gaps_insert(struct naming *naming, const struct reference *references);

#endif
