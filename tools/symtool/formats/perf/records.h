/* The records of a perf.data, with compression undone. */
#ifndef SYMTOOL_FORMATS_PERF_RECORDS_H
#define SYMTOOL_FORMATS_PERF_RECORDS_H

#include "formats/perf/replay.h"

#include <sys/types.h>

struct file_span {
    int fd;
    uint64_t position, end;
};

struct record_source {
    struct file_span *file; /* mapped where that is possible; or NULL */
    /* As source_read(). For a file, it reads from the span's position and moves that on. */
    ssize_t (*read)(void *user, void *buffer, size_t capacity);
    void *user;
};

enum records_end {
    RECORDS_COMPLETE,
    RECORDS_CUT,     /* in the middle of a record */
    RECORDS_DAMAGED, /* nothing after the damage can be found */
    RECORDS_STOPPED, /* by the import's error */
    RECORDS_UNREADABLE,
    RECORDS_NO_MEMORY,
};

struct records_outcome {
    enum records_end end;
    uint64_t misplaced; /* records that came too late for their turn in the memory allowed */
};

/* Every whole record is played, even if the end is cut or damaged. */
struct records_outcome perf_records_read(struct replay *replay, struct record_source source);

#endif
