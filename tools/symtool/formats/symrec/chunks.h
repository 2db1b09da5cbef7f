/* Finds the intact chunks of a .symrec recording, whatever lies between them. */
#ifndef SYMTOOL_FORMATS_SYMREC_CHUNKS_H
#define SYMTOOL_FORMATS_SYMREC_CHUNKS_H

#include "formats/symrec/layout.h"
#include "formats/text/source.h"

#include <libsym/kit/cursor.h>
#include <libsym/kit/vector.h>
#include <zstd.h>

/* Set `source`, and zero the rest. */
struct chunks {
    struct source *source;
    struct chunk_header header; /* of the chunk in hand */
    struct sym_cursor records;

    uint64_t damaged_places, damaged_bytes, first_damage; /* the last is an offset */
    bool was_cut;                                         /* the input ends within a chunk */

    SYM_VECTOR(uint8_t) buffer, plain;
    size_t position;   /* in the buffer */
    uint64_t offset;   /* of that in the input */
    uint64_t failures; /* sound headers whose chunks were not */
    bool at_end, failed, in_damage;
    ZSTD_DCtx *decompressor;
};

/* 1 with the next chunk in hand, 0 at the end, or -1 after saying what is wrong. */
int chunks_next(struct chunks *chunks);
void chunks_free(struct chunks *chunks);

#endif
