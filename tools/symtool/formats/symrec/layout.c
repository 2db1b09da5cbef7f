#include "formats/symrec/layout.h"

#include <string.h>
#include <xxhash.h>

static uint64_t checksum_of(const struct chunk_header *header)
{
    return XXH3_64bits(header, offsetof(struct chunk_header, header_checksum));
}

void chunk_header_seal(struct chunk_header *header, const void *stored)
{
    memcpy(header->marker, CHUNK_MARKER, sizeof header->marker);
    header->checksum = XXH3_64bits(stored, header->stored_size);
    header->header_checksum = checksum_of(header);
}

bool chunk_header_read(const void *bytes, size_t length, struct chunk_header *header)
{
    if (length < sizeof *header || memcmp(bytes, CHUNK_MARKER, CHUNK_MARKER_SIZE) != 0)
        return false;
    memcpy(header, bytes, sizeof *header);
    return header->header_checksum == checksum_of(header) &&
           header->stored_size <= CHUNK_MAX_SIZE && header->size <= CHUNK_MAX_SIZE;
}

bool chunk_is_intact(const struct chunk_header *header, const void *stored)
{
    return header->checksum == XXH3_64bits(stored, header->stored_size);
}
