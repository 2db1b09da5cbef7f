/* Cuts a recording into the profiles that Pyroscope's ingest API takes. */
#ifndef SYMTOOL_PUSH_SERIES_H
#define SYMTOOL_PUSH_SERIES_H

#include "cli/writer.h"
#include "profile/tables.h"

/* One request. */
struct piece {
    uint32_t name;       /* in `names` */
    uint32_t part;       /* how many earlier pieces have that name */
    size_t first, count; /* in `members` */
};

struct series {
    struct tables tables;            /* with less detail than the recording has */
    struct intern_table names;       /* such as "shop{host=web-3,container=0a1b}" */
    SYM_VECTOR(uint64_t) members;    /* a name's number << 32 | an index in the totals */
    SYM_VECTOR(struct piece) pieces; /* the same for the same recording */
};

/* False when memory ran out. series_free() follows in either case. */
bool series_divide(struct series *series, const struct tables *recording);
void series_free(struct series *series);

static inline const char *series_name(const struct series *series, const struct piece *piece)
{
    return series->names.entries.items[piece->name].bytes;
}

/* Writes gzipped pprof, and flushes it. False after any error. */
bool series_write(const struct series *series, const struct piece *piece, uint64_t start_ms,
                  uint64_t length_ms, struct writer *body);

#endif
