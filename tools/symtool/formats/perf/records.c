/* perf empties each CPU's ring in turn, and marks the end of each such round. Nothing in a round is
 * older than the round before the last, so records wait that long in the tracker, which borrows
 * them from the chunks that they were read into. */
#include "formats/perf/records.h"

#include "formats/perf/chunks.h"

#include <zstd.h>

#define MOST_WAITING_BYTES (128U << 20)
#define BYTES_PER_WAITING_RECORD 64 /* in the tracker's queue */

/* Bytes that have come, and have not been parsed. */
struct inflow {
    struct chunk *chunk;
    size_t start, end;
    uint64_t to_skip;
};

/* A chunk that has been parsed, and whose records may still wait. */
struct lent_chunk {
    uint64_t newest_ns; /* no record in it is newer */
    struct chunk *chunk;
};

struct records {
    struct replay *replay;
    struct record_source source;
    struct records_outcome outcome;
    struct inflow plain, unpacked;
    ZSTD_DStream *zstd;
    struct chunk_pool chunks;
    SYM_VECTOR(struct lent_chunk) lent;
    uint64_t newest_of_last_round_ns;
    bool was_forced;
    uint64_t late_when_forced;
};

static bool end_with(struct records *records, enum records_end end)
{
    records->outcome.end = end;
    return false;
}

static bool flush(struct records *records, uint64_t until_ns)
{
    bool goes_on = replay_flush(records->replay, until_ns);
    struct lent_chunk *lent = records->lent.items;
    size_t done = sym_count_up_to(lent, records->lent.count, sizeof *lent, until_ns);
    for (size_t i = 0; i < done; i++)
        chunk_release(&records->chunks, lent[i].chunk);
    records->lent.count -= done;
    if (done)
        memmove(lent, lent + done, records->lent.count * sizeof *lent);
    return goes_on || end_with(records, RECORDS_STOPPED);
}

/* Gives the inflow its next chunk, or frees that one if it fails. */
static bool move_on(struct records *records, struct inflow *inflow, struct inflow next)
{
    struct sym_tracker_stats stats = replay_stats(records->replay);
    if (inflow->chunk &&
        !sym_vector_push(&records->lent, (struct lent_chunk){stats.newest_ns, inflow->chunk})) {
        chunk_release(&records->chunks, next.chunk);
        return end_with(records, RECORDS_NO_MEMORY);
    }
    *inflow = next;
    if (!stats.waiting)
        return flush(records, stats.newest_ns);
    if (records->chunks.bytes_in_use + stats.waiting * BYTES_PER_WAITING_RECORD <
        MOST_WAITING_BYTES)
        return true;
    /* Old versions of perf mark no rounds. */
    if (!records->was_forced)
        records->late_when_forced = stats.late;
    records->was_forced = true;
    return !records->lent.count ||
           flush(records, records->lent.items[records->lent.count / 2].newest_ns);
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
    return move_on(records, inflow, (struct inflow){chunk, 0, left, inflow->to_skip});
}

static bool route(struct records *records, struct inflow *inflow, struct perf_record record)
{
    struct perf_header *header = &records->replay->header;
    if (record.type < RECORD_ATTRIBUTES)
        return replay_record(records->replay, &record) || end_with(records, RECORDS_STOPPED);
    if (record.type == RECORD_FINISHED_ROUND) {
        uint64_t limit_ns = records->newest_of_last_round_ns;
        records->newest_of_last_round_ns = replay_stats(records->replay).newest_ns;
        return flush(records, limit_ns);
    }
    /* These two are followed by bytes that their size leaves out. */
    if (record.type == RECORD_TRACING_DATA)
        inflow->to_skip = sym_cursor_u32(&record.body);
    else if (record.type == RECORD_AUXTRACE)
        inflow->to_skip = sym_cursor_u64(&record.body);
    else
        perf_header_add_record(header, &record);
    return !header->out_of_memory || end_with(records, RECORDS_NO_MEMORY);
}

/* False if no whole record is left. */
static bool next_record(struct records *records, struct inflow *inflow, struct perf_record *found)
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
            *found = (struct perf_record){
                header.type, header.misc,
                sym_cursor_of(bytes + sizeof header, header.size - sizeof header)};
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
        for (struct perf_record found; next_record(records, inflow, &found);)
            route(records, inflow, found);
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
    file->position = offset - start + chunk->size;
    move_on(records, inflow, (struct inflow){chunk, start, chunk->size, inflow->to_skip});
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
        const struct file_span *file = records->source.file;
        if (file && file->end)
            records->replay->import->percent = (int)(100 * file->position / file->end);
        for (struct perf_record found; next_record(records, inflow, &found);) {
            if (found.type == RECORD_COMPRESSED || found.type == RECORD_COMPRESSED2)
                unpack(records, found);
            else
                route(records, inflow, found);
        }
    }
}

struct records_outcome perf_records_read(struct replay *replay, struct record_source source)
{
    struct records records = {.replay = replay, .source = source};
    read_all(&records);
    flush(&records, UINT64_MAX);
    if (records.was_forced)
        records.outcome.misplaced = replay_stats(replay).late - records.late_when_forced;
    chunk_release(&records.chunks, records.plain.chunk);
    chunk_release(&records.chunks, records.unpacked.chunk);
    chunk_pool_free(&records.chunks);
    sym_vector_free(&records.lent);
    ZSTD_freeDStream(records.zstd);
    return records.outcome;
}
