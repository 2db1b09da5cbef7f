/* Puts a tracer's spans into a recording: onto its clock, and with its processes and threads. */
#ifndef SYMTOOL_SPANS_PLACING_H
#define SYMTOOL_SPANS_PLACING_H

#include "profile/profile.h"
#include "spans/traces.h"

/* `read` is from traces_read(). `census` has the origin of every recorded sample, whether or not
 * a filter let it into the profile. Says what is wrong or doubtful, and returns an exit status. */
int place_spans(const struct traces *read, const struct tables *census, struct profile *profile);

#endif
