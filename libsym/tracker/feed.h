/* The three ways in, and the flush. Their arguments have been checked. */
#ifndef TRACKER_FEED_H
#define TRACKER_FEED_H

#include "tracker/tracker.h"

int tracker_feed_event(sym_tracker *tracker, const struct sym_event *event, uint32_t flags);
int tracker_feed_perf(sym_tracker *tracker, const struct perf_event_attr *attributes,
                      const struct perf_bytes *record, uint32_t flags, void *cookie);
int tracker_feed_bpf(sym_tracker *tracker, const struct sym_record *record, uint64_t weight_ns,
                     uint32_t flags, void *cookie);
int tracker_flush(sym_tracker *tracker, uint64_t until_ns);

#endif
