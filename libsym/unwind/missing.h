/* Gaps for the frames of an interpreter that can't be asked for them. */
#ifndef UNWIND_MISSING_H
#define UNWIND_MISSING_H

#include "unwind/step.h"

/* Puts a gap rootward of each location, from `first` on, at which the runtime runs frames that no
 * perf map has named. */
void mark_missing_frames(struct unwinder *unwinder, const struct runtime *runtime, size_t first);

#endif
