/* What perf.data holds besides the kernel's own records, which are the tracker's to decode. */
#ifndef SYMTOOL_FORMATS_PERF_FORMAT_H
#define SYMTOOL_FORMATS_PERF_FORMAT_H

#include <libsym/kit/cursor.h>
#include <linux/perf_event.h>

#define PERF_MAGIC "PERFILE2"
#define PIPE_HEADER_SIZE 16
#define RECORD_HEADER_SIZE 8

enum {
    RECORD_ATTRIBUTES = 64, /* the first of the types that tools write */
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    RECORD_SIMPLEPERF = 32768, /* from here on, `misc` is the upper half of the size */
    RECORD_SIMPLEPERF_EVENT_IDS = 32774,
};

enum {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_RELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENTS = 12,
    FEATURE_CLOCK = 29,
    FEATURE_SIMPLEPERF_FILES = 128,
    FEATURE_SIMPLEPERF_INFO = 129,
    FEATURE_SIMPLEPERF_FILES2 = 132,
    FEATURE_COUNT = 256,
};

#define MISC_BUILD_ID_SIZE (1U << 15)

#define BUILD_ID_BYTES 20
#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_BYTES + 1)

struct perf_record {
    uint32_t type;
    uint16_t misc;
    struct sym_cursor body; /* after the header */
};

#endif
