#include "formats/symrec/chunks.h"

#include "cli/messages.h"

#include <inttypes.h>

#define READ_SIZE (64U << 10)
/* A damaged chunk is searched for the next, since it may be shorter than its header says. Each
 * false header then costs a checksum of what follows, so only so many are searched. */
#define MOST_SEARCHED 256

static const uint8_t *here(const struct chunks *chunks)
{
    return chunks->buffer.items + chunks->position;
}

static size_t available(const struct chunks *chunks)
{
    return chunks->buffer.count - chunks->position;
}

static bool fail_for_memory(struct chunks *chunks)
{
    message_out_of_memory();
    chunks->failed = chunks->at_end = true;
    return false;
}

/* Whether that many bytes are in the buffer, after reading if need be. */
static bool fill(struct chunks *chunks, size_t wanted)
{
    while (available(chunks) < wanted && !chunks->at_end) {
        if (chunks->position > available(chunks)) {
            memmove(chunks->buffer.items, here(chunks), available(chunks));
            chunks->buffer.count = available(chunks);
            chunks->position = 0;
        }
        if (!sym_vector_reserve(&chunks->buffer, READ_SIZE))
            return fail_for_memory(chunks);
        ssize_t length =
            source_read(chunks->source, chunks->buffer.items + chunks->buffer.count, READ_SIZE);
        chunks->at_end = length <= 0;
        chunks->failed = length < 0;
        chunks->buffer.count += (size_t)SYM_MAX(length, 0);
    }
    return available(chunks) >= wanted;
}

static void take(struct chunks *chunks, size_t length)
{
    chunks->position += length;
    chunks->offset += length;
    chunks->in_damage = false;
}

static void skip_damage(struct chunks *chunks, size_t length)
{
    if (!chunks->damaged_places)
        chunks->first_damage = chunks->offset;
    chunks->damaged_places += !chunks->in_damage;
    chunks->damaged_bytes += length;
    take(chunks, length);
    chunks->in_damage = true;
}

static void take_start(struct chunks *chunks)
{
    struct sym_cursor cursor = sym_cursor_of(here(chunks), available(chunks));
    sym_cursor_seek(&cursor, SYMREC_MAGIC_SIZE);
    uint32_t version = sym_cursor_u32(&cursor);
    take(chunks, SYMREC_START_SIZE);
    if (version <= SYMREC_VERSION)
        return;
    message_error("%s is a recording in format version %" PRIu32 ", which is newer than this "
                  "symtool's version %d; read it with a newer symtool",
                  source_name(chunks->source), version, SYMREC_VERSION);
    chunks->failed = true;
}

static bool decompress(struct chunks *chunks, const struct chunk_header *header,
                       const uint8_t *stored)
{
    if ((!chunks->decompressor && !(chunks->decompressor = ZSTD_createDCtx())) ||
        !sym_vector_reserve(&chunks->plain, header->size + 1))
        return fail_for_memory(chunks);
    size_t size = ZSTD_decompressDCtx(chunks->decompressor, chunks->plain.items, header->size,
                                      stored, header->stored_size);
    chunks->records = sym_cursor_of(chunks->plain.items, header->size);
    return size == header->size;
}

static bool holds_another_chunk(const struct chunks *chunks)
{
    struct chunk_header header;
    for (size_t i = 1; i < available(chunks); i++)
        if (chunk_header_read(here(chunks) + i, available(chunks) - i, &header))
            return true;
    return false;
}

static void take_cut_end(struct chunks *chunks)
{
    chunks->was_cut = true;
    take(chunks, available(chunks));
}

static bool take_chunk(struct chunks *chunks, const struct chunk_header *header)
{
    size_t size = sizeof *header + header->stored_size;
    bool whole = fill(chunks, size);
    const uint8_t *stored = here(chunks) + sizeof *header;
    if (whole && chunk_is_intact(header, stored) && decompress(chunks, header, stored)) {
        chunks->header = *header;
        take(chunks, size);
        return true;
    }
    if (!whole && !holds_another_chunk(chunks))
        take_cut_end(chunks);
    else
        skip_damage(chunks, whole && chunks->failures++ >= MOST_SEARCHED ? size : 1);
    return false;
}

static bool starts_with(const struct chunks *chunks, const char *bytes, size_t length)
{
    return !memcmp(here(chunks), bytes, SYM_MIN(length, available(chunks)));
}

int chunks_next(struct chunks *chunks)
{
    struct chunk_header header;
    for (;;) {
        bool is_long = fill(chunks, sizeof header);
        if (chunks->failed)
            return -1;
        if (!available(chunks))
            return 0;
        bool is_start = starts_with(chunks, SYMREC_MAGIC, SYMREC_MAGIC_SIZE);
        if (is_start && available(chunks) >= SYMREC_START_SIZE)
            take_start(chunks);
        else if (!is_long && !chunks->in_damage &&
                 (is_start || starts_with(chunks, CHUNK_MARKER, CHUNK_MARKER_SIZE)))
            take_cut_end(chunks);
        else if (!chunk_header_read(here(chunks), available(chunks), &header))
            skip_damage(chunks, 1);
        else if (take_chunk(chunks, &header))
            return 1;
    }
}

void chunks_free(struct chunks *chunks)
{
    ZSTD_freeDCtx(chunks->decompressor);
    sym_vector_free(&chunks->buffer);
    sym_vector_free(&chunks->plain);
}
