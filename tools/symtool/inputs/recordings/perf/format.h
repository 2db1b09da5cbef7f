/* What perf.data holds besides the kernel's own records, and what older kernel headers lack. */
#ifndef SYMTOOL_INPUTS_RECORDINGS_PERF_FORMAT_H
#define SYMTOOL_INPUTS_RECORDINGS_PERF_FORMAT_H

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
    FEATURE_EVENTS = 12,
    FEATURE_CLOCK = 29,
    FEATURE_SIMPLEPERF_FILES = 128,
    FEATURE_SIMPLEPERF_INFO = 129,
    FEATURE_SIMPLEPERF_FILES2 = 132,
    FEATURE_COUNT = 256,
};

#define MISC_MMAP_BUILD_ID (1U << 14)
#define MISC_BUILD_ID_SIZE (1U << 15)
#define MISC_LOST_BY_FILTER (1U << 15)
#define READ_FORMAT_LOST (1U << 4)
#define BRANCH_HW_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

#define BUILD_ID_BYTES 20
#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_BYTES + 1)

struct perf_record {
    uint32_t type;
    uint16_t misc;
    uint64_t time_ns;       /* 0 if unknown */
    struct sym_cursor body; /* after the header */
};

static inline bool record_is_kernels(const struct perf_record *record)
{
    return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

static inline bool record_is_guests(const struct perf_record *record)
{
    return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) > PERF_RECORD_MISC_USER;
}

/* An MMAP or MMAP2 record. */
struct perf_mapping {
    int32_t pid;
    uint32_t protection;
    uint64_t start, end, offset;
    uint64_t inode, generation; /* 0 if unknown */
    const char *path;
    const char *build_id; /* or NULL */
};

#endif
