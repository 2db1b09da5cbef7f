#include "tracker/perf_format.h"

#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>
#include <stdio.h>
#include <xxhash.h>

#define USUAL_CHAIN_LIMIT 127
#define WORD sizeof(uint64_t)

/* A sample begins with the first fields, and any other record ends with the second. */
#define BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define AFTER_TIME                                                                                 \
    (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static struct perf_layout layout_of(const struct perf_event_attr *theirs)
{
    /* The caller's headers may be older than ours. As for the kernel, no size is the first. */
    struct perf_event_attr older;
    const struct perf_event_attr *attributes = theirs;
    if (theirs->size < PERF_ATTR_SIZE_VER5) {
        memset(&older, 0, sizeof older);
        attributes = memcpy(&older, theirs, SYM_MAX(theirs->size, PERF_ATTR_SIZE_VER0));
    }
    return (struct perf_layout){
        .sample_type = attributes->sample_type,
        .read_format = attributes->read_format,
        .branch_type = attributes->branch_sample_type,
        .user_registers = attributes->sample_regs_user,
        .config = attributes->config,
        .rate = attributes->sample_period,
        .type = attributes->type,
        .longest_chain = attributes->sample_max_stack ?: USUAL_CHAIN_LIMIT,
        .by_frequency = attributes->freq,
        .monotonic = attributes->use_clockid && attributes->clockid == CLOCK_MONOTONIC,
        .times_all_records = attributes->sample_id_all,
        .omits_user_chain = attributes->exclude_callchain_user,
        .reports_processes =
            attributes->mmap || attributes->mmap2 || attributes->comm || attributes->task,
    };
}

static void describe(struct perf_format *format)
{
    static const char *const names[][7] = {
        [PERF_TYPE_HARDWARE] = {"cycles", "instructions", "cache-references", "cache-misses",
                                "branches", "branch-misses", "bus-cycles"},
        [PERF_TYPE_SOFTWARE] = {"cpu-clock", "task-clock", "page-faults", "context-switches",
                                "cpu-migrations", "minor-faults", "major-faults"},
    };
    const struct perf_layout *layout = &format->layout;
    if (layout->type < SYM_COUNT(names) && layout->config < SYM_COUNT(names[0]))
        snprintf(format->name, sizeof format->name, "%s", names[layout->type][layout->config]);
    else
        snprintf(format->name, sizeof format->name, "event-%" PRIu32 "-0x%" PRIx64, layout->type,
                 layout->config);
    format->is_clock =
        layout->type == PERF_TYPE_SOFTWARE &&
        (layout->config == PERF_COUNT_SW_CPU_CLOCK || layout->config == PERF_COUNT_SW_TASK_CLOCK);
    /* The kernel varies any other event's period to reach a frequency. */
    if (!layout->by_frequency)
        format->period = layout->rate;
    else if (format->is_clock && layout->rate)
        format->period = SYM_SECOND_NS / layout->rate;
}

const struct perf_format *perf_format_of(struct sym_map *formats,
                                         const struct perf_event_attr *attributes)
{
    struct perf_layout layout = layout_of(attributes);
    uint64_t key = XXH3_64bits(&layout, sizeof layout);
    struct perf_format *format = sym_map_get_pointer(formats, key);
    if (format)
        return format;
    if (!(format = calloc(1, sizeof *format)) || !sym_map_put_pointer(formats, key, format)) {
        free(format);
        return NULL;
    }
    format->layout = layout;
    describe(format);
    return format;
}

uint64_t perf_record_time(const struct perf_format *format, const struct perf_bytes *record)
{
    uint64_t fields = format->layout.sample_type;
    bool is_sample = record->header.type == PERF_RECORD_SAMPLE;
    if (!(fields & PERF_SAMPLE_TIME) || !(is_sample || format->layout.times_all_records))
        return 0;
    struct sym_cursor body = perf_body(record);
    sym_cursor_seek(&body, is_sample
                               ? perf_words_in(fields & BEFORE_TIME) * WORD
                               : body.length - (perf_words_in(fields & AFTER_TIME) + 1) * WORD);
    uint64_t time_ns = sym_cursor_u64(&body);
    return time_ns == UINT64_MAX ? 0 : time_ns;
}
