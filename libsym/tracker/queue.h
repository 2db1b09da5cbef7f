/* The events that wait for a flush, as they were fed. */
#ifndef TRACKER_QUEUE_H
#define TRACKER_QUEUE_H

#include "tracker/perf_format.h"

#include <libsym/kit/vector.h>
#include <libsym/tracker.h>

enum queued_kind { QUEUED_EVENT, QUEUED_PERF, QUEUED_BPF };

struct queued {
    uint64_t time_ns, sequence;
    const void *bytes; /* a struct sym_event, or a record */
    void *cookie;
    union {
        struct {
            const struct perf_format *format;
            struct perf_event_header header;
        } perf;
        uint64_t weight_ns; /* of an eBPF record */
    };
    uint8_t kind; /* enum queued_kind */
    uint8_t gap;  /* of an eBPF record */
    bool owned;   /* `bytes` is from malloc */
};

/* All zeros is empty. */
struct queue {
    SYM_VECTOR(struct queued) items;
    size_t taken; /* the first items, which have gone */
    uint64_t sequence;
    bool disordered;
};

/* These copy what is not `borrowed`. False when memory ran out. */
bool queue_add_record(struct queue *queue, struct queued item, size_t length, bool borrowed);
bool queue_add_event(struct queue *queue, const struct sym_event *event);

/* Takes the earliest item, if it is no later than `until_ns`. Items may be added between calls.
 * Call it until it gives false, and release each item. */
bool queue_take(struct queue *queue, uint64_t until_ns, struct queued *item);
void queued_release(const struct queued *item);

static inline size_t queue_length(const struct queue *queue)
{
    return queue->items.count - queue->taken;
}

void queue_deinit(struct queue *queue);

#endif
