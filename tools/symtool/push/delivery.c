/* Pyroscope refuses a request that is larger than its rate limiter's burst, however long the client
 * waits, and in the same words as when the client only has to wait. So a refused request is halved,
 * unless one as large was taken lately. */
#include "push/delivery.h"

#include "push/otlp.h"
#include "store/load.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_REQUEST_BYTES (1U << 20) /* half of the default burst, which other clients share */
#define LEAST_REQUEST_BYTES 2048
#define REQUESTS_BEFORE_GROWTH 16
/* Is added to the place in a receipt, so that after a change of protocol the earlier ones miss. */
#define OTLP_RECEIPTS (1U << 31)

struct delivery {
    struct courier *courier;
    const struct stored_file *file;
    struct series series;    /* for Pyroscope */
    struct otlp_export otlp; /* or else this, whose rows are the members of a single series */
    receipt_list receipts;
    bool has_unsaved_receipts;
    uint64_t retry_after_seconds;
};

static const struct ingest_reply local_failure = {VERDICT_UNREACHABLE,
                                                  .problem = "out of memory or descriptors"};

static const char *name_at(const struct delivery *delivery, size_t member)
{
    return delivery->courier->is_otlp ? "otlp" : series_name(&delivery->series, member);
}

static uint32_t receipt_offset(const struct delivery *delivery)
{
    return delivery->courier->is_otlp ? OTLP_RECEIPTS : 0;
}

/* The formats write to descriptors, so the body passes through one. */
static struct ingest_reply send_piece(struct delivery *delivery, struct piece *piece)
{
    const struct courier *courier = delivery->courier;
    const struct stored_file *file = delivery->file;
    struct ingest_reply reply = local_failure;
    struct writer body = {.fd = memfd_create("profile", MFD_CLOEXEC)};
    if (body.fd < 0)
        return reply;
    uint64_t limit = courier->lowered_limit ? courier->lowered_limit : MOST_REQUEST_BYTES;
    bool is_written = courier->is_otlp
                          ? otlp_write_piece(&delivery->otlp, piece, file, limit, &body)
                          : series_write(&delivery->series, piece, file, limit, &body);
    void *bytes =
        is_written ? mmap(NULL, body.written, PROT_READ, MAP_PRIVATE, body.fd, 0) : MAP_FAILED;
    if (bytes != MAP_FAILED) {
        reply =
            ingest_send(courier->ingest,
                        &(struct ingest_request){name_at(delivery, piece->first), file->start_ms,
                                                 file_end_ms(file), bytes, body.written});
        munmap(bytes, body.written);
    }
    writer_free(&body);
    close(body.fd);
    return reply;
}

/* Adapts the size of requests to an answer. True if this request should be sent in parts. */
static bool adapt_size(struct courier *courier, const struct piece *piece, enum verdict verdict)
{
    if (verdict == VERDICT_TAKEN) {
        courier->safe_bytes = SYM_MAX(courier->safe_bytes, piece->bytes);
        if (!((courier->holdback.taken + 1) % REQUESTS_BEFORE_GROWTH))
            courier->lowered_limit *= 2 * courier->lowered_limit < MOST_REQUEST_BYTES ? 2 : 0;
        return false;
    }
    bool may_be_too_large = verdict == VERDICT_LIMITED &&
                            piece->bytes > SYM_MAX(courier->safe_bytes, LEAST_REQUEST_BYTES);
    if (verdict == VERDICT_LIMITED)
        courier->safe_bytes /= 2; /* the burst may have been lowered */
    if (piece->count == 1 || !(may_be_too_large || verdict == VERDICT_TOO_LARGE))
        return false;
    courier->lowered_limit = piece->bytes / 2;
    return true;
}

static bool is_given_up(struct delivery *delivery, const char *name, enum verdict verdict)
{
    if (verdict == VERDICT_REFUSED || verdict == VERDICT_TOO_LARGE)
        return true;
    return verdict != VERDICT_UNREACHABLE &&
           holdback_note_failure(&delivery->courier->holdback, delivery->file, name,
                                 verdict == VERDICT_ABSENT);
}

/* Gives DELIVERY_WHOLE once the piece is done with, even if it was dropped. */
static enum delivery_result deliver_piece(struct delivery *delivery, struct piece *piece)
{
    struct courier *courier = delivery->courier;
    const char *name = name_at(delivery, piece->first);
    struct ingest_reply reply =
        sym_vector_reserve(&delivery->receipts, 1) ? send_piece(delivery, piece) : local_failure;
    delivery->retry_after_seconds = reply.retry_after_seconds;
    if (adapt_size(courier, piece, reply.verdict))
        return DELIVERY_AGAIN;
    bool was_taken = reply.verdict == VERDICT_TAKEN;
    if (was_taken && *reply.problem)
        courier->note_problem(courier->user, &reply);
    if (!was_taken) {
        reply.verdict =
            is_given_up(delivery, name, reply.verdict) ? VERDICT_REFUSED : reply.verdict;
        courier->note_problem(courier->user, &reply);
        if (reply.verdict != VERDICT_REFUSED)
            return holdback_is_pausing(&courier->holdback, delivery->file, name) ? DELIVERY_AGAIN
                                                                                 : DELIVERY_FAILED;
    }
    holdback_note_done(&courier->holdback, delivery->file, name, was_taken || reply.was_heard);
    delivery->receipts.items[delivery->receipts.count++] = (struct receipt){
        (uint32_t)piece->first + receipt_offset(delivery), (uint32_t)piece->count, !was_taken};
    delivery->has_unsaved_receipts =
        !store_save_receipts(courier->store, delivery->file, &delivery->receipts);
    return DELIVERY_WHOLE;
}

/* A series is sent in order, so its receipts say where it goes on. */
static struct piece next_piece(const struct delivery *delivery, size_t first, size_t end)
{
    struct piece piece = {.first = first};
    for (size_t i = 0; i < delivery->receipts.count; i++) {
        const struct receipt *receipt = &delivery->receipts.items[i];
        size_t place = receipt->first - receipt_offset(delivery);
        if (receipt->count && place >= first && place < end) {
            piece.first = SYM_MAX(piece.first, place + receipt->count);
            piece.part++;
        }
    }
    return piece;
}

static enum delivery_result deliver_series(struct delivery *delivery, size_t first, size_t end)
{
    for (struct piece piece; (piece = next_piece(delivery, first, end)).first < end;) {
        if (holdback_holds(&delivery->courier->holdback, delivery->file, name_at(delivery, first)))
            return DELIVERY_HELD;
        enum delivery_result result = deliver_piece(delivery, &piece);
        if (result != DELIVERY_WHOLE)
            return result;
    }
    return DELIVERY_WHOLE;
}

static enum delivery_result deliver_all(struct delivery *delivery)
{
    enum delivery_result result = DELIVERY_WHOLE;
    bool is_otlp = delivery->courier->is_otlp;
    size_t count = is_otlp ? delivery->otlp.rows.count : delivery->series.members.count;
    for (size_t first = 0, end; first < count; first = end) {
        end = is_otlp ? count : series_end(&delivery->series, first);
        enum delivery_result of_series = deliver_series(delivery, first, end);
        if (of_series == DELIVERY_HELD)
            result = DELIVERY_HELD;
        else if (of_series != DELIVERY_WHOLE)
            return of_series;
    }
    holdback_note_pass(&delivery->courier->holdback, delivery->file);
    for (size_t i = 0; result == DELIVERY_WHOLE && i < delivery->receipts.count; i++)
        if (delivery->receipts.items[i].was_dropped)
            return DELIVERY_PARTIAL;
    return result;
}

static enum delivery_result drop(const struct courier *courier, const char *reason)
{
    struct ingest_reply reply = {VERDICT_REFUSED};
    snprintf(reply.problem, sizeof reply.problem, "%s", reason);
    courier->note_problem(courier->user, &reply);
    return DELIVERY_PARTIAL;
}

enum delivery_result deliver_file(struct courier *courier, const struct stored_file *file,
                                  uint64_t *retry_after_seconds)
{
    char name[FILE_NAME_SIZE], path[PATH_MAX];
    struct delivery delivery = {courier, file};
    struct loaded loaded;
    bool is_ready = load_file(&loaded, store_path(courier->store, file_name(file, name), path)) &&
                    (courier->is_otlp ? otlp_divide(&delivery.otlp, loaded.tables)
                                      : series_divide(&delivery.series, loaded.tables)) &&
                    store_load_receipts(courier->store, file, &delivery.receipts);
    bool is_damaged = is_ready && loaded.tables->timeline.count < file->samples;
    if (!courier->is_otlp)
        loaded_free(&loaded); /* as the series are a copy */
    if (!is_ready)
        courier->note_problem(courier->user, &local_failure);
    enum delivery_result result = is_ready ? deliver_all(&delivery) : DELIVERY_FAILED;
    if (result == DELIVERY_WHOLE && is_damaged)
        result = drop(courier, "its file is gone or damaged");
    /* Without the receipts, the next try would send samples twice. */
    if (result != DELIVERY_WHOLE && result != DELIVERY_PARTIAL && delivery.has_unsaved_receipts)
        result = drop(courier, "the disk has no room to note which part was sent");
    *retry_after_seconds = delivery.retry_after_seconds;
    series_free(&delivery.series);
    otlp_export_free(&delivery.otlp);
    loaded_free(&loaded);
    sym_vector_free(&delivery.receipts);
    return result;
}
