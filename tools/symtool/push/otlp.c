#include "push/otlp.h"

#include "formats/otlp/profiles.pb-c.h"

#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <zlib.h>

#define GZIP_WINDOW_BITS (15 + 16)

bool otlp_divide(struct otlp_export *export, const struct tables *recording)
{
    *export = (struct otlp_export){{.tables = recording}, .merges_processes = true};
    return otlp_export_build(export);
}

static bool write_gzipped(struct writer *out, const struct writer *plain)
{
    z_stream gzip = {.next_in = (Bytef *)plain->bytes, .avail_in = (uInt)plain->length};
    if (deflateInit2(&gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    gzip.avail_out = (uInt)deflateBound(&gzip, plain->length);
    bool done = writer_grow(out, gzip.avail_out);
    if (done) {
        gzip.next_out = (Bytef *)out->bytes + out->length;
        done = deflate(&gzip, Z_FINISH) == Z_STREAM_END;
        out->length += gzip.total_out;
    }
    deflateEnd(&gzip);
    return done;
}

bool otlp_write_piece(struct otlp_export *export, struct piece *piece,
                      const struct stored_file *file, uint64_t most_bytes, struct writer *body)
{
    /* A store may take two profiles of one resource and one millisecond for copies of each other.
     */
    export->time_ns = (file->start_ms + piece->part) * SYM_MILLISECOND_NS;
    export->duration_ns = file->length_ms * SYM_MILLISECOND_NS;
    struct writer plain = {0};
    bool done = otlp_export_write(export, piece->first, most_bytes, &piece->count, &plain) &&
                !plain.error && write_gzipped(body, &plain) && writer_flush(body);
    piece->bytes = plain.length;
    writer_free(&plain);
    return done;
}

static void read_status(struct sym_text *answer)
{
    Otlp__Status *status = otlp__status__unpack(NULL, answer->length, (uint8_t *)answer->chars);
    if (!status)
        return;
    *answer = sym_text_in(answer->chars, answer->capacity);
    sym_text_add(answer, status->message);
    otlp__status__free_unpacked(status, NULL);
}

bool otlp_read_answer(struct sym_text *answer, bool is_success)
{
    if (!is_success) {
        read_status(answer);
        return false;
    }
    Otlp__Response *response =
        otlp__response__unpack(NULL, answer->length, (uint8_t *)answer->chars);
    const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;
    /* Only the message of a partial success can make an answer too long to keep. */
    bool has_rejected = partial ? partial->rejected_profiles > 0 : answer->overflowed;
    *answer = sym_text_in(answer->chars, answer->capacity);
    if (partial && has_rejected)
        sym_text_printf(answer, "%" PRId64 " of its profiles rejected%s",
                        partial->rejected_profiles, *partial->error_message ? ": " : "");
    if (partial)
        sym_text_add(answer, partial->error_message);
    if (response)
        otlp__response__free_unpacked(response, NULL);
    return has_rejected;
}
