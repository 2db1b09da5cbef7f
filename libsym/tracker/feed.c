/* Whatever is fed becomes an event when its turn comes. A record is decoded only then, so that a
 * borrowed one is never copied. */
#include "tracker/feed.h"

#include <libsym/kit/clock.h>

static int handle_perf(sym_tracker *tracker, const struct queued *item)
{
    struct perf_decoder *decoder = &tracker->decoder;
    const struct perf_format *format = item->perf.format;
    int error = perf_decode(decoder, format, &(struct perf_bytes){item->perf.header, item->bytes},
                            item->time_ns);
    tracker->stats.lost += error != 0;
    decoder->event.cookie = item->cookie;
    /* A jitdump and a live runtime tell the time by CLOCK_MONOTONIC. Offline, order must do. */
    bool has_time = item->time_ns && (format->layout.monotonic || tracker->clock.in_use);
    decoder->mapping.time_ns = decoder->sample.time_ns =
        has_time ? tracker_time(tracker, item->time_ns) : 0;

    bool was_in_turn = tracker->in_turn;
    tracker->item_sample = &decoder->sample;
    tracker->in_turn = true;
    int result = tracker->options.on_perf
                     ? tracker->options.on_perf(tracker->options.user, &decoder->record)
                     : tracker_handle(tracker, &decoder->event);
    tracker->in_turn = was_in_turn;
    return error ?: result;
}

static int handle_bpf(sym_tracker *tracker, const struct queued *item)
{
    const struct sym_record *record = item->bytes;
    struct sym_sample sample;
    /* Listing the windows touches all of the record, which another core may have unwound. */
    bool is_offered = tracker->ahead && ahead_has(tracker->ahead, item);
    int error = record_decode(record, is_offered ? NULL : &tracker->windows, &sample);
    if (error) {
        tracker->stats.lost++;
        return error == SYM_ENOMEM ? error : 0;
    }
    tracker->item_sample = &sample;
    return tracker_handle(
        tracker, &(struct sym_event){sizeof(struct sym_event), SYM_EVENT_SAMPLE,
                                     (int32_t)record->pid, sample.tid, .gap = item->gap,
                                     .time_ns = sample.time_ns, .sample = &sample,
                                     .weight_ns = item->weight_ns, .cookie = item->cookie});
}

static int handle(sym_tracker *tracker, const struct queued *item)
{
    tracker->item = item;
    int error = item->kind == QUEUED_PERF  ? handle_perf(tracker, item)
                : item->kind == QUEUED_BPF ? handle_bpf(tracker, item)
                                           : tracker_handle(tracker, item->bytes);
    tracker->item_sample = NULL;
    return error;
}

static bool is_sample_record(const struct queued *item)
{
    return item->kind == QUEUED_BPF ||
           (item->kind == QUEUED_PERF && item->perf.header.type == PERF_RECORD_SAMPLE);
}

static bool offer(sym_tracker *tracker, const struct queued *item)
{
    bool has_time = item->kind == QUEUED_PERF && item->time_ns &&
                    (item->perf.format->layout.monotonic || tracker->clock.in_use);
    return ahead_offer(tracker->ahead, item,
                       has_time ? item->time_ns + (uint64_t)tracker->clock.offset_ns : 0);
}

/* Offers the sample that was just taken from the queue, and those that follow it. */
static void offer_queued(sym_tracker *tracker, const struct queued *first, uint64_t until_ns)
{
    const struct queue *queue = &tracker->queue;
    ahead_forget(tracker->ahead);
    bool has_room = offer(tracker, first);
    for (size_t i = queue->taken; has_room && i < queue->items.count; i++) {
        const struct queued *item = &queue->items.items[i];
        has_room = item->time_ns <= until_ns && (!is_sample_record(item) || offer(tracker, item));
    }
}

/* Takes note of the time, and says whether the event waits for a flush. */
static bool must_wait(sym_tracker *tracker, uint64_t time_ns, uint32_t flags)
{
    tracker->stats.newest_ns = SYM_MAX(tracker->stats.newest_ns, time_ns);
    if (!time_ns || (flags & SYM_FEED_NOW))
        return false;
    tracker->stats.late += time_ns < tracker->flushed_ns;
    return true;
}

static int feed_record(sym_tracker *tracker, const struct queued *item, size_t length,
                       uint32_t flags)
{
    if (!must_wait(tracker, item->time_ns, flags))
        return handle(tracker, item);
    return queue_add_record(&tracker->queue, *item, length, flags & SYM_FEED_BORROWED) ? 0
                                                                                       : SYM_ENOMEM;
}

int tracker_feed_event(sym_tracker *tracker, const struct sym_event *event, uint32_t flags)
{
    if (!must_wait(tracker, event->time_ns, flags))
        return tracker_handle(tracker, event);
    return queue_add_event(&tracker->queue, event) ? 0 : SYM_ENOMEM;
}

/* No record arrives before it is written, so the quickest arrival tells the most. */
static void compare_clocks(struct foreign_clock *clock, uint64_t time_ns)
{
    int64_t offset_ns = (int64_t)(sym_now_ns() - time_ns);
    clock->offset_ns = clock->in_use ? SYM_MIN(clock->offset_ns, offset_ns) : offset_ns;
    clock->in_use = true;
}

int tracker_feed_perf(sym_tracker *tracker, const struct perf_event_attr *attributes,
                      const struct perf_bytes *record, uint32_t flags, void *cookie)
{
    const struct perf_format *format = perf_format_of(&tracker->formats, attributes);
    if (!format)
        return SYM_ENOMEM;
    struct queued item = {perf_record_time(format, record), .bytes = record->bytes,
                          .cookie = cookie, .perf = {format, record->header}, .kind = QUEUED_PERF};
    if (item.time_ns && !format->layout.monotonic && processes_are_live(&tracker->processes))
        compare_clocks(&tracker->clock, item.time_ns);
    return feed_record(tracker, &item, record->header.size, flags);
}

int tracker_feed_bpf(sym_tracker *tracker, const struct sym_record *record, uint64_t weight_ns,
                     uint32_t flags, void *cookie)
{
    struct queued item = {
        record->time_ns,    .bytes = record,
        .cookie = cookie,   .weight_ns = weight_ns,
        .kind = QUEUED_BPF, .gap = flags & SYM_FEED_UNMAPPED ? SYM_REASON_NO_MAPPING : 0};
    if (flags & SYM_FEED_AHEAD)
        return ahead_is_needed(tracker->ahead) && offer(tracker, &item) ? 0 : SYM_EAGAIN;
    return feed_record(tracker, &item, record->length, flags);
}

int tracker_flush(sym_tracker *tracker, uint64_t until_ns)
{
    int error = 0;
    tracker->in_turn = true;
    tracker->flushed_ns = SYM_MAX(tracker->flushed_ns, SYM_MIN(until_ns, tracker->stats.newest_ns));
    for (struct queued item; queue_take(&tracker->queue, until_ns, &item); queued_release(&item)) {
        if (ahead_is_needed(tracker->ahead) && is_sample_record(&item) &&
            !ahead_has(tracker->ahead, &item))
            offer_queued(tracker, &item, until_ns);
        int result = handle(tracker, &item);
        error = error ?: result;
    }
    tracker_keep_up(tracker, until_ns);
    tracker->in_turn = false;
    return error;
}
