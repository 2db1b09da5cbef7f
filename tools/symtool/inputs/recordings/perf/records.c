/* perf empties each CPU's ring in turn, and marks the end of each such round. Nothing in a round is
 * older than the round before the last, so records wait that long, in the chunks that they were
 * read into, and are then sorted. */
#include "inputs/recordings/perf/records.h"

#include "inputs/recordings/perf/sample.h"

#include <zstd.h>

#define CHUNK_SIZE (256U << 10)
#define MOST_WAITING_BYTES (128U << 20)

struct chunk {
    struct chunk *next_spare;
    size_t users;
    uint8_t bytes[CHUNK_SIZE];
};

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
};

struct records {
    struct perf_header *header;
    struct record_source source;
    struct records_outcome outcome;
    struct inflow plain, unpacked;
    ZSTD_DStream *zstd;
    struct chunk *spares;
    size_t chunks_in_use;
    SYM_VECTOR(struct waiting) queue;
    uint64_t sequence, newest_ns, newest_of_last_round_ns, forced_up_to_ns;
};

static bool end_with(struct records *records, enum records_end end)
{
    records->outcome.end = end;
    return false;
}

static void release(struct records *records, struct chunk *chunk)
{
    if (!chunk || --chunk->users)
        return;
    chunk->next_spare = records->spares;
    records->spares = chunk;
    records->chunks_in_use--;
}

/* What is left unparsed is less than one record, and so far less than a chunk. */
static bool make_room(struct records *records, struct inflow *inflow)
{
    if (inflow->chunk && inflow->end < CHUNK_SIZE)
        return true;
    struct chunk *chunk = records->spares;
    if (chunk)
        records->spares = chunk->next_spare;
    else if (!(chunk = malloc(sizeof *chunk)))
        return end_with(records, RECORDS_NO_MEMORY);
    chunk->users = 1;
    records->chunks_in_use++;
    size_t left = inflow->end - inflow->start;
    if (inflow->chunk)
        memcpy(chunk->bytes, inflow->chunk->bytes + inflow->start, left);
    release(records, inflow->chunk);
    *inflow = (struct inflow){chunk, 0, left, inflow->to_skip};
    return true;
}

static struct perf_event_header header_at(const uint8_t *bytes)
{
    struct perf_event_header header;
    memcpy(&header, bytes, sizeof header);
    return header;
}

static struct perf_record record_at(const uint8_t *bytes, uint64_t time_ns)
{
    struct perf_event_header header = header_at(bytes);
    return (struct perf_record){header.type, header.misc, time_ns,
                                sym_cursor_of(bytes + sizeof header, header.size - sizeof header)};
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
        struct perf_record record = record_at(queue[done].bytes, queue[done].time_ns);
        if (records->outcome.end != RECORDS_STOPPED)
            deliver(records, &record);
        release(records, queue[done].chunk);
    }
    records->queue.count -= done;
    if (done)
        memmove(queue, queue + done, records->queue.count * sizeof *queue);
    return records->outcome.end != RECORDS_STOPPED;
}

static bool enqueue(struct records *records, struct chunk *chunk, const uint8_t *bytes,
                    uint64_t time_ns)
{
    if (!sym_vector_push(&records->queue,
                         (struct waiting){time_ns, records->sequence++, chunk, bytes}))
        return end_with(records, RECORDS_NO_MEMORY);
    chunk->users++;
    records->newest_ns = SYM_MAX(records->newest_ns, time_ns);
    records->outcome.misplaced += time_ns < records->forced_up_to_ns;
    if (records->chunks_in_use * CHUNK_SIZE + records->queue.count * sizeof(struct waiting) <
        MOST_WAITING_BYTES)
        return true;
    /* Old versions of perf mark no rounds. */
    sort_queue(records);
    records->forced_up_to_ns = records->queue.items[records->queue.count / 2].time_ns;
    return deliver_up_to(records, records->forced_up_to_ns);
}

static bool route(struct records *records, struct inflow *inflow, const uint8_t *bytes)
{
    struct perf_record record = record_at(bytes, 0);
    if (record.type < RECORD_ATTRIBUTES) {
        record.time_ns = perf_record_time(records->header, &record);
        /* simpleperf has sorted its own, and put its JIT mappings where they belong. */
        return record.time_ns && !records->header->by_simpleperf
                   ? enqueue(records, inflow->chunk, bytes, record.time_ns)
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

/* The next whole record, or NULL. */
static const uint8_t *next_record(struct records *records, struct inflow *inflow)
{
    while (!records->outcome.end) {
        size_t skipped = SYM_MIN(inflow->to_skip, inflow->end - inflow->start);
        inflow->start += skipped;
        inflow->to_skip -= skipped;
        if (inflow->end - inflow->start < RECORD_HEADER_SIZE)
            return NULL;
        const uint8_t *bytes = inflow->chunk->bytes + inflow->start;
        struct perf_event_header header = header_at(bytes);
        if (header.type >> 16 || !header.type) {
            end_with(records, RECORDS_DAMAGED);
        } else if (header.type > RECORD_SIMPLEPERF && header.misc) {
            inflow->to_skip = (uint64_t)header.misc << 16 | header.size;
        } else if (header.size < RECORD_HEADER_SIZE) {
            end_with(records, RECORDS_DAMAGED);
        } else if (inflow->end - inflow->start < header.size) {
            return NULL;
        } else {
            inflow->start += header.size;
            return bytes;
        }
    }
    return NULL;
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
        ZSTD_outBuffer out = {inflow->chunk->bytes, CHUNK_SIZE, inflow->end};
        if (ZSTD_isError(ZSTD_decompressStream(records->zstd, &out, &in)))
            end_with(records, RECORDS_DAMAGED);
        inflow->end = out.pos;
        more = in.pos < in.size || out.pos == out.size;
        for (const uint8_t *bytes; (bytes = next_record(records, inflow));)
            route(records, inflow, bytes);
    }
}

static bool holds_a_piece(const struct inflow *inflow)
{
    return inflow->start < inflow->end || inflow->to_skip;
}

static void read_all(struct records *records)
{
    struct inflow *inflow = &records->plain;
    while (!records->outcome.end && make_room(records, inflow)) {
        ssize_t length = records->source.read(
            records->source.user, inflow->chunk->bytes + inflow->end, CHUNK_SIZE - inflow->end);
        if (length < 0)
            end_with(records, RECORDS_UNREADABLE);
        else if (!length && (holds_a_piece(inflow) || holds_a_piece(&records->unpacked)))
            end_with(records, RECORDS_CUT);
        if (length <= 0)
            return;
        inflow->end += (size_t)length;
        for (const uint8_t *bytes; (bytes = next_record(records, inflow));) {
            uint32_t type = header_at(bytes).type;
            if (type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2)
                unpack(records, record_at(bytes, 0));
            else
                route(records, inflow, bytes);
        }
    }
}

struct records_outcome perf_records_read(struct perf_header *header, struct record_source source)
{
    struct records records = {.header = header, .source = source};
    read_all(&records);
    deliver_up_to(&records, UINT64_MAX);
    release(&records, records.plain.chunk);
    release(&records, records.unpacked.chunk);
    for (struct chunk *chunk; (chunk = records.spares); free(chunk))
        records.spares = chunk->next_spare;
    sym_vector_free(&records.queue);
    ZSTD_freeDStream(records.zstd);
    return records.outcome;
}
