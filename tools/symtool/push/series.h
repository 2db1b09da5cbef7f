/* Cuts a recording into the profiles that Pyroscope's ingest API takes. */
#ifndef SYMTOOL_PUSH_SERIES_H
#define SYMTOOL_PUSH_SERIES_H

#include "cli/writer.h"
#include "profile/tables.h"
#include "store/files.h"

/* One request: members of one series. */
struct piece {
    size_t first, count;
    uint32_t part;  /* how many earlier pieces that series has */
    uint64_t bytes; /* before compression */
};

struct series {
    struct tables tables;      /* with less detail than the recording has */
    struct intern_table names; /* such as "shop{host=web-3,container=0a1b}" */
    /* A name's number << 32 | an index in the totals. Sorted, and the same for the same recording.
     */
    SYM_VECTOR(uint64_t) members;
    size_t named_end; /* of the last series whose functions were told apart as a whole */
};

/* False when memory ran out. series_free() follows in either case. */
bool series_divide(struct series *series, const struct tables *recording);
void series_free(struct series *series);

static inline const char *series_name(const struct series *series, size_t member)
{
    return series->names.entries.items[series->members.items[member] >> 32].bytes;
}

/* The first later member that has another name, or the count of them all. */
size_t series_end(const struct series *series, size_t member);

/* Writes gzipped pprof to an empty file, of as many members from `piece->first` on as fit in
 * `most_bytes`, but at least one. Sets the piece's count and bytes. False after any error. */
bool series_write(struct series *series, struct piece *piece, const struct stored_file *file,
                  uint64_t most_bytes, struct writer *body);

#endif
