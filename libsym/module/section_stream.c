/* Uncompressing a section piece by piece, straight to disk. That is slower than all at once. */
#include "module/elf_file.h"

#include <libsym/sym.h>
#include <zlib.h>
#include <zstd.h>

#define PIECE_SIZE ((size_t)1 << 17)

struct stream {
    z_stream zlib;
    ZSTD_DStream *zstd;
    bool has_ended;
    ZSTD_inBuffer in;
    ZSTD_outBuffer out;
};

/* Moves on in `in` and `out`. */
static int unpack_piece(struct stream *stream)
{
    ZSTD_inBuffer *in = &stream->in;
    ZSTD_outBuffer *out = &stream->out;
    if (stream->zstd) {
        size_t result = ZSTD_decompressStream(stream->zstd, out, in);
        stream->has_ended = !result;
        return ZSTD_isError(result) ? SYM_EFORMAT : 0;
    }
    z_stream *zlib = &stream->zlib;
    zlib->next_in = (uint8_t *)in->src + in->pos;
    zlib->avail_in = (unsigned)(in->size - in->pos);
    zlib->next_out = out->dst;
    zlib->avail_out = (unsigned)out->size;
    int result = inflate(zlib, Z_NO_FLUSH);
    stream->has_ended = result == Z_STREAM_END;
    in->pos = stream->has_ended ? in->size : in->size - zlib->avail_in;
    out->pos = out->size - zlib->avail_out;
    return result == Z_MEM_ERROR                                            ? SYM_ENOMEM
           : result > Z_STREAM_END || (result < 0 && result != Z_BUF_ERROR) ? SYM_EFORMAT
                                                                            : 0;
}

/* Writes out all that the input in hand gives, and moves `offset` on. */
static int unpack_input(struct stream *stream, struct spill_file *file, size_t *offset, size_t end)
{
    do {
        stream->out.pos = 0;
        int error = unpack_piece(stream);
        if (error || stream->out.pos > end - *offset)
            return error ?: SYM_EFORMAT;
        spill_file_write(file, *offset, stream->out.dst, stream->out.pos);
        *offset += stream->out.pos;
    } while (stream->in.pos < stream->in.size ||
             (stream->out.pos == stream->out.size && !stream->has_ended));
    return 0;
}

int section_stream(struct file *source, struct file_range stored, uint32_t method,
                   struct spill_file *file, size_t offset, size_t size)
{
    uint8_t *buffer = malloc(2 * PIECE_SIZE);
    struct stream stream = {.has_ended = !method};
    bool is_ready =
        buffer && (method == ELFCOMPRESS_ZLIB ? inflateInit(&stream.zlib) == Z_OK
                                              : !method || (stream.zstd = ZSTD_createDStream()));
    int error = is_ready ? 0 : SYM_ENOMEM;
    size_t end = offset + size;
    for (uint64_t done = 0; !error && done < stored.length && !file->has_failed;
         done += PIECE_SIZE) {
        size_t length = SYM_MIN(PIECE_SIZE, stored.length - done);
        stream.in = (ZSTD_inBuffer){buffer, length};
        stream.out = (ZSTD_outBuffer){buffer + PIECE_SIZE, PIECE_SIZE};
        error = file_read(source, stored.start + done, buffer, length);
        if (!error && method) {
            error = unpack_input(&stream, file, &offset, end);
        } else if (!error) {
            spill_file_write(file, offset, buffer, length);
            offset += length;
        }
    }
    inflateEnd(&stream.zlib);
    ZSTD_freeDStream(stream.zstd);
    free(buffer);
    return error ?: offset == end && stream.has_ended ? 0 : SYM_EFORMAT;
}
