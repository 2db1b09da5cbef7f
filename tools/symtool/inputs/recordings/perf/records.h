/* The records of a perf.data, with compression undone, in the order of their times. */
#ifndef SYMTOOL_INPUTS_RECORDINGS_PERF_RECORDS_H
#define SYMTOOL_INPUTS_RECORDINGS_PERF_RECORDS_H

#include "inputs/recordings/perf/header.h"

#include <sys/types.h>

struct file_span {
    int fd;
    uint64_t position, end;
};

struct record_source {
    struct file_span *file; /* mapped where that is possible; or NULL */
    /* As source_read(). For a file, it reads from the span's position and moves that on. */
    ssize_t (*read)(void *user, void *buffer, size_t capacity);
    /* Gets the kernel's records, each valid during the call. False stops the reading. */
    bool (*take)(void *user, const struct perf_record *record);
    void *user;
};

enum records_end {
    RECORDS_COMPLETE,
    RECORDS_CUT,     /* in the middle of a record */
    RECORDS_DAMAGED, /* nothing after the damage can be found */
    RECORDS_STOPPED, /* by `take` */
    RECORDS_UNREADABLE,
    RECORDS_NO_MEMORY,
};

struct records_outcome {
    enum records_end end;
    uint64_t misplaced; /* records that came too late for their turn in the memory allowed */
};

/* The records that tools write go to `header`. Every whole record is delivered, even if the end is
 * cut or damaged. */
struct records_outcome perf_records_read(struct perf_header *header, struct record_source source);

#endif
