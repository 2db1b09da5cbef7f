/* perf empties each CPU's ring in turn, and marks the end of each such round. Nothing in a round is
 * older than the round before the last, so records wait that long, in the chunks that they were
 * read into, and are then sorted. */
#include "inputs/recordings/perf/records.h"

#include "inputs/recordings/perf/chunks.h"
#include "inputs/recordings/perf/sample.h"

#include <zstd.h>

#define MOST_WAITING_BYTES (128U << 20)

/* Bytes that have come, and have not been parsed. */
struct inflow {
    struct chunk *chunk;
    size_t start, end;
    uint64_t to_skip;
};

struct waiting {
    uint64_t time_ns, sequence;
    struct chunk *chunk;
    const uint8_t *bytes;
    struct perf_event_header header; /* as it was checked: a mapped file may change */
};

struct records {
    struct perf_header *header;
    struct record_source source;
    struct records_outcome outcome;
    struct inflow plain, unpacked;
    ZSTD_DStream *zstd;
    struct chunk_pool chunks;
    SYM_VECTOR(struct waiting) queue;
    uint64_t sequence, newest_ns, newest_of_last_round_ns, forced_up_to_ns;
};

static bool end_with(struct records *records, enum records_end end)
{
    records->outcome.end = end;
    return false;
}

/* What is left unparsed is less than one record, and so far less than a chunk. */
static bool make_room(struct records *records, struct inflow *inflow)
{
    if (inflow->chunk && inflow->end < inflow->chunk->size)
        return true;
    struct chunk *chunk = chunk_allocate(&records->chunks);
    if (!chunk)
        return end_with(records, RECORDS_NO_MEMORY);
    size_t left = inflow->end - inflow->start;
    if (inflow->chunk)
        memcpy(chunk->bytes, inflow->chunk->bytes + inflow->start, left);
    chunk_release(&records->chunks, inflow->chunk);
    *inflow = (struct inflow){chunk, 0, left, inflow->to_skip};
    return true;
}

static struct perf_record record_of(const struct waiting *found)
{
    struct perf_event_header header = found->header;
    return (struct perf_record){
        header.type, header.misc, found->time_ns,
        sym_cursor_of(found->bytes + sizeof header, header.size - sizeof header)};
}

static bool deliver(struct records *records, const struct perf_record *record)
{
    return records->source.take(records->source.user, record) || end_with(records, RECORDS_STOPPED);
}

static int compare_waiting(const void *left, const void *right)
{
    const struct waiting *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return a->sequence < b->sequence ? -1 : 1;
}

static void sort_queue(struct records *records)
{
    size_t i = 1;
    while (i < records->queue.count &&
           records->queue.items[i - 1].time_ns <= records->queue.items[i].time_ns)
        i++;
    if (i < records->queue.count)
        sym_vector_sort(&records->queue, compare_waiting);
}

static bool deliver_up_to(struct records *records, uint64_t limit_ns)
{
    sort_queue(records);
    struct waiting *queue = records->queue.items;
    size_t done = 0;
    for (; done < records->queue.count && queue[done].time_ns <= limit_ns; done++) {
        struct perf_record record = record_of(&queue[done]);
        if (records->outcome.end != RECORDS_STOPPED)
            deliver(records, &record);
        chunk_release(&records->chunks, queue[done].chunk);
    }
    records->queue.count -= done;
    if (done)
        memmove(queue, queue + done, records->queue.count * sizeof *queue);
    return records->outcome.end != RECORDS_STOPPED;
}

static bool enqueue(struct records *records, struct waiting *found)
{
    found->sequence = records->sequence++;
    if (!sym_vector_push(&records->queue, *found))
        return end_with(records, RECORDS_NO_MEMORY);
    found->chunk->users++;
    records->newest_ns = SYM_MAX(records->newest_ns, found->time_ns);
    records->outcome.misplaced += found->time_ns < records->forced_up_to_ns;
    if (records->chunks.bytes_in_use + records->queue.count * sizeof *found < MOST_WAITING_BYTES)
        return true;
    /* Old versions of perf mark no rounds. */
    sort_queue(records);
    records->forced_up_to_ns = records->queue.items[records->queue.count / 2].time_ns;
    return deliver_up_to(records, records->forced_up_to_ns);
}

static bool route(struct records *records, struct inflow *inflow, struct waiting *found)
{
    struct perf_record record = record_of(found);
    if (record.type < RECORD_ATTRIBUTES) {
        found->time_ns = record.time_ns = perf_record_time(records->header, &record);
        /* simpleperf has sorted its own, and put its JIT mappings where they belong. */
        return record.time_ns && !records->header->by_simpleperf ? enqueue(records, found)
                                                                 : deliver(records, &record);
    }
    if (record.type == RECORD_FINISHED_ROUND) {
        uint64_t limit_ns = records->newest_of_last_round_ns;
        records->newest_of_last_round_ns = records->newest_ns;
        return deliver_up_to(records, limit_ns);
    }
    /* These two are followed by bytes that their size leaves out. */
    if (record.type == RECORD_TRACING_DATA)
        inflow->to_skip = sym_cursor_u32(&record.body);
    else if (record.type == RECORD_AUXTRACE)
        inflow->to_skip = sym_cursor_u64(&record.body);
    else
        perf_header_add_record(records->header, &record);
    return !records->header->out_of_memory || end_with(records, RECORDS_NO_MEMORY);
}

/* False if no whole record is left. */
static bool next_record(struct records *records, struct inflow *inflow, struct waiting *found)
{
    while (!records->outcome.end) {
        size_t skipped = SYM_MIN(inflow->to_skip, inflow->end - inflow->start);
        inflow->start += skipped;
        inflow->to_skip -= skipped;
        if (inflow->end - inflow->start < RECORD_HEADER_SIZE)
            return false;
        const uint8_t *bytes = inflow->chunk->bytes + inflow->start;
        struct perf_event_header header;
        memcpy(&header, bytes, sizeof header);
        bool oversized = header.type > RECORD_SIMPLEPERF && header.misc;
        if (header.type >> 16 || !header.type || (header.size < RECORD_HEADER_SIZE && !oversized)) {
            end_with(records, RECORDS_DAMAGED);
        } else if (oversized) {
            inflow->to_skip = (uint64_t)header.misc << 16 | header.size;
        } else if (inflow->end - inflow->start < header.size) {
            return false;
        } else {
            inflow->start += header.size;
            *found = (struct waiting){.chunk = inflow->chunk, .bytes = bytes, .header = header};
            return true;
        }
    }
    return false;
}

/* All compressed records together are one zstd stream, so a record may span two of them. */
static void unpack(struct records *records, struct perf_record record)
{
    uint64_t length = record.type == RECORD_COMPRESSED2 ? sym_cursor_u64(&record.body)
                                                        : sym_cursor_left(&record.body);
    ZSTD_inBuffer in = {sym_cursor_take(&record.body, length), length, 0};
    struct inflow *inflow = &records->unpacked;
    if (!in.src)
        end_with(records, RECORDS_DAMAGED);
    else if (!records->zstd && !(records->zstd = ZSTD_createDStream()))
        end_with(records, RECORDS_NO_MEMORY);
    for (bool more = true; more && !records->outcome.end && make_room(records, inflow);) {
        ZSTD_outBuffer out = {inflow->chunk->bytes, inflow->chunk->size, inflow->end};
        if (ZSTD_isError(ZSTD_decompressStream(records->zstd, &out, &in)))
            end_with(records, RECORDS_DAMAGED);
        inflow->end = out.pos;
        more = in.pos < in.size || out.pos == out.size;
        for (struct waiting found; next_record(records, inflow, &found);)
            route(records, inflow, &found);
    }
}

static bool holds_a_piece(const struct inflow *inflow)
{
    return inflow->start < inflow->end || inflow->to_skip;
}

/* False at the end of the file, or if it can't be mapped. */
static bool map_more(struct records *records, struct inflow *inflow)
{
    struct file_span *file = records->source.file;
    if (!file || file->position == file->end)
        return false;
    size_t start;
    uint64_t offset = file->position - (inflow->end - inflow->start);
    struct chunk *chunk = chunk_map(&records->chunks, file->fd, offset, file->end, &start);
    if (!chunk)
        return false;
    chunk_release(&records->chunks, inflow->chunk);
    *inflow = (struct inflow){chunk, start, chunk->size, inflow->to_skip};
    file->position = offset - start + chunk->size;
    return true;
}

static bool read_more(struct records *records, struct inflow *inflow)
{
    if (!make_room(records, inflow))
        return false;
    ssize_t length = records->source.read(records->source.user, inflow->chunk->bytes + inflow->end,
                                          inflow->chunk->size - inflow->end);
    if (length < 0)
        return end_with(records, RECORDS_UNREADABLE);
    if (!length && (holds_a_piece(inflow) || holds_a_piece(&records->unpacked)))
        return end_with(records, RECORDS_CUT);
    inflow->end += (size_t)length;
    return length;
}

static void read_all(struct records *records)
{
    struct inflow *inflow = &records->plain;
    while (!records->outcome.end && (map_more(records, inflow) || read_more(records, inflow))) {
        for (struct waiting found; next_record(records, inflow, &found);) {
            if (found.header.type == RECORD_COMPRESSED || found.header.type == RECORD_COMPRESSED2)
                unpack(records, record_of(&found));
            else
                route(records, inflow, &found);
        }
    }
}

struct records_outcome perf_records_read(struct perf_header *header, struct record_source source)
{
    struct records records = {.header = header, .source = source};
    read_all(&records);
    deliver_up_to(&records, UINT64_MAX);
    chunk_release(&records.chunks, records.plain.chunk);
    chunk_release(&records.chunks, records.unpacked.chunk);
    chunk_pool_free(&records.chunks);
    sym_vector_free(&records.queue);
    ZSTD_freeDStream(records.zstd);
    return records.outcome;
}
