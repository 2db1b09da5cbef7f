/* The bytes of a .symrec recording, which docs/formats.md specifies. */
#ifndef SYMTOOL_FORMATS_SYMREC_LAYOUT_H
#define SYMTOOL_FORMATS_SYMREC_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SYMREC_MAGIC "\x89SYMREC\n"
#define SYMREC_MAGIC_SIZE 8
#define SYMREC_VERSION 1
#define SYMREC_START_SIZE 12 /* the magic and the version */

#define CHUNK_MARKER "\xf5SRC"
#define CHUNK_MARKER_SIZE 4
#define CHUNK_MAX_SIZE (64U << 20) /* of its records, compressed or not */

enum chunk_flags { CHUNK_LAST = 1 << 0 };

/* As in the file: symtool runs only on little-endian machines. */
struct chunk_header {
    char marker[CHUNK_MARKER_SIZE];
    uint32_t flags;
    uint32_t stored_size, size;
    uint64_t segment;                 /* chunks with the same one share their definitions */
    uint64_t samples_before, samples; /* in the segment's earlier chunks, and in this one */
    uint64_t first_ns, last_ns;       /* the earliest and latest time in it, or 0 */
    uint64_t epoch_ns;                /* as in struct tables */
    uint64_t checksum;                /* of the stored bytes */
    uint64_t header_checksum;         /* of the fields above */
};

_Static_assert(sizeof(struct chunk_header) == 80, "padding in a chunk's header");

/* The first four define things that others refer to by number. */
enum record_type {
    RECORD_STRING,
    RECORD_FRAME,
    RECORD_STACK,
    RECORD_ORIGIN,
    RECORD_SAMPLE,
    RECORD_USAGE,
    RECORD_LOST,
    RECORD_SPAN,
    RECORD_COVERAGE,
};

#define DEFINITION_TYPES RECORD_SAMPLE

/* Fills in the marker and the checksums. */
void chunk_header_seal(struct chunk_header *header, const void *stored);
/* Whether a sound header stands at `bytes`. If so, it is copied. */
bool chunk_header_read(const void *bytes, size_t length, struct chunk_header *header);
bool chunk_is_intact(const struct chunk_header *header, const void *stored);

#endif
