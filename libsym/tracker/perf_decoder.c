/* Every record but a sample. */
#include "tracker/perf_decoder.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#define LONGEST_TICK_NS (10 * SYM_MILLISECOND_NS)
#define MOST_THROTTLED 65536 /* a thread that exits while throttled leaves its entry behind */

/* Older kernel headers lack these. */
#define MISC_MMAP_BUILD_ID (1U << 14)
#define MISC_LOST_BY_FILTER (1U << 15)

static void take_file_identity(struct perf_decoder *decoder, uint16_t misc, struct sym_cursor *body)
{
    struct sym_mapping *mapping = &decoder->mapping;
    if (misc & MISC_MMAP_BUILD_ID) {
        size_t length = sym_cursor_u32(body) & 0xff;
        const uint8_t *bytes = sym_cursor_take(body, PERF_BUILD_ID_BYTES);
        struct sym_text text = sym_text_in(decoder->build_id, sizeof decoder->build_id);
        sym_text_add_hex(&text, bytes, bytes ? SYM_MIN(length, PERF_BUILD_ID_BYTES) : 0);
        mapping->build_id = text.length ? decoder->build_id : NULL;
        return;
    }
    uint32_t major = sym_cursor_u32(body), minor = sym_cursor_u32(body);
    mapping->device = makedev(major, minor); /* musl's evaluates its arguments twice */
    mapping->inode = sym_cursor_u64(body);
    decoder->record.generation = sym_cursor_u64(body);
}

static void decode_mapping(struct perf_decoder *decoder, struct perf_event_header header,
                           struct sym_cursor *body)
{
    struct sym_event *event = &decoder->event;
    struct sym_mapping *mapping = &decoder->mapping;
    event->pid = (int32_t)sym_cursor_u32(body);
    event->tid = (int32_t)sym_cursor_u32(body);
    *mapping = (struct sym_mapping){sizeof *mapping, .start = sym_cursor_u64(body)};
    mapping->end = mapping->start + sym_cursor_u64(body);
    mapping->offset = sym_cursor_u64(body);
    uint32_t protection = header.misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC;
    if (header.type == PERF_RECORD_MMAP2) {
        take_file_identity(decoder, header.misc, body);
        protection = sym_cursor_u32(body);
        sym_cursor_u32(body);
    }
    decoder->record.protection = protection;
    mapping->flags = (protection & PROT_EXEC ? SYM_MAPPING_EXECUTABLE : 0) |
                     (protection & PROT_WRITE ? SYM_MAPPING_WRITABLE : 0);
    mapping->path = sym_cursor_string(body);
    event->mapping = mapping;

    unsigned mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL)
        decoder->record.flags |= SYM_PERF_KERNEL;
    else if (mode <= PERF_RECORD_MISC_USER) /* the others are a guest's */
        event->type = SYM_EVENT_MAP;
    /* Memory that is no file has its own address as its offset. */
    if (event->type && mapping->path &&
        (!strcmp(mapping->path, "//anon") || !strcmp(mapping->path, "//toolong") ||
         !strcmp(mapping->path, "//enomem"))) {
        mapping->path = NULL;
        mapping->offset = mapping->device = mapping->inode = 0;
    }
}

static void decode_name(struct sym_event *event, uint16_t misc, struct sym_cursor *body)
{
    event->type = misc & PERF_RECORD_MISC_COMM_EXEC ? SYM_EVENT_EXEC : SYM_EVENT_NAME;
    event->pid = (int32_t)sym_cursor_u32(body);
    event->tid = (int32_t)sym_cursor_u32(body);
    event->name = sym_cursor_string(body);
}

static void decode_task(struct perf_decoder *decoder, struct perf_event_header header,
                        struct sym_cursor *body)
{
    struct sym_event *event = &decoder->event;
    event->pid = (int32_t)sym_cursor_u32(body);
    event->parent_pid = (int32_t)sym_cursor_u32(body);
    event->tid = (int32_t)sym_cursor_u32(body);
    event->parent_tid = (int32_t)sym_cursor_u32(body);
    uint64_t time_ns = sym_cursor_u64(body);
    /* perf makes up a fork for each task that was there already, which has its own mappings. */
    if (header.type == PERF_RECORD_EXIT)
        event->type = SYM_EVENT_EXIT;
    else if (time_ns && !(header.misc & PERF_RECORD_MISC_FORK_EXEC))
        event->type = SYM_EVENT_FORK;
}

static void decode_loss(struct perf_decoder *decoder, const struct perf_format *format,
                        struct perf_event_header header, struct sym_cursor *body)
{
    struct sym_event *event = &decoder->event;
    bool of_ring = header.type == PERF_RECORD_LOST;
    if (of_ring)
        sym_cursor_u64(body); /* the event's ID */
    event->count = sym_cursor_u64(body);
    if (of_ring && format->layout.reports_processes)
        event->type = SYM_EVENT_OVERFLOW;
    else if (event->count && (of_ring || !(header.misc & MISC_LOST_BY_FILTER)))
        event->type = SYM_EVENT_LOST;
}

/* The kernel stops an event that fires too often, until its next tick. Time beyond that was spent
 * idle. Where the rate is unknown, each stop counts as one sample. */
static double samples_missed_in(const struct perf_format *format, uint64_t length_ns)
{
    double running_ns = (double)SYM_MIN(length_ns, LONGEST_TICK_NS);
    if (format->is_clock && format->period)
        return running_ns / (double)format->period;
    return format->layout.by_frequency
               ? running_ns * (double)SYM_MIN(format->layout.rate, UINT32_MAX) / SYM_SECOND_NS
               : 1;
}

static int decode_throttle(struct perf_decoder *decoder, const struct perf_format *format,
                           bool stops, struct sym_cursor *body)
{
    struct sym_event *event = &decoder->event;
    uint64_t time_ns = sym_cursor_u64(body);
    sym_cursor_u64(body); /* the ID, which inherited events share */
    uint64_t stream = sym_cursor_u64(body);
    if (format->layout.times_all_records && (format->layout.sample_type & PERF_SAMPLE_TID)) {
        event->pid = (int32_t)sym_cursor_u32(body);
        event->tid = (int32_t)sym_cursor_u32(body);
    }
    uint64_t thread = (uint64_t)(uint32_t)event->pid << 32 | (uint32_t)event->tid;
    if (body->failed || !time_ns)
        return 0;
    if (decoder->throttled_at.count >= MOST_THROTTLED) {
        sym_map_free(&decoder->throttled_at);
        sym_map_free(&decoder->throttled_threads);
    }
    if (stops)
        return sym_map_put(&decoder->throttled_threads, stream, thread + 1 ?: 1) &&
                       sym_map_put(&decoder->throttled_at, stream, time_ns)
                   ? 0
                   : SYM_ENOMEM;
    uint64_t since_ns = sym_map_get(&decoder->throttled_at, stream);
    thread = sym_map_get(&decoder->throttled_threads, stream) - 1;
    event->parent_pid = (int32_t)(thread >> 32);
    event->parent_tid = (int32_t)thread;
    sym_map_remove(&decoder->throttled_at, stream);
    sym_map_remove(&decoder->throttled_threads, stream);
    if (!since_ns || time_ns < since_ns)
        return 0;
    decoder->record.throttled_ns = time_ns - since_ns;
    decoder->missed += samples_missed_in(format, time_ns - since_ns);
    event->type = SYM_EVENT_THROTTLED;
    event->count = (uint64_t)decoder->missed;
    decoder->missed -= (double)event->count;
    return 0;
}

int perf_decode(struct perf_decoder *decoder, const struct perf_format *format,
                const struct perf_bytes *record, uint64_t time_ns)
{
    struct perf_event_header header = record->header;
    struct sym_cursor body = perf_body(record);
    decoder->event = (struct sym_event){sizeof decoder->event, .time_ns = time_ns};
    decoder->record = (struct sym_perf_record){sizeof decoder->record, record->bytes, header.size,
                                               &decoder->event, header.type};
    int error = 0;
    switch (header.type) {
    case PERF_RECORD_SAMPLE:
        error = perf_decode_sample(decoder, format, record);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        decode_mapping(decoder, header, &body);
        break;
    case PERF_RECORD_COMM:
        decode_name(&decoder->event, header.misc, &body);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        decode_task(decoder, header, &body);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        decode_loss(decoder, format, header, &body);
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        error = decode_throttle(decoder, format, header.type == PERF_RECORD_THROTTLE, &body);
        break;
    default:
        break;
    }
    if (error || body.failed) {
        decoder->event = (struct sym_event){sizeof decoder->event, .time_ns = time_ns};
        decoder->record.flags = error == SYM_ENOMEM ? 0 : SYM_PERF_DAMAGED;
        decoder->record.guest_count = 0;
    }
    return error == SYM_ENOMEM ? error : 0;
}

void perf_decoder_deinit(struct perf_decoder *decoder)
{
    sym_vector_free(&decoder->kernel_chain);
    sym_vector_free(&decoder->user_chain);
    sym_vector_free(&decoder->guest_chain);
    sym_map_free(&decoder->throttled_at);
    sym_map_free(&decoder->throttled_threads);
}
