#include "records.h"

#include <string.h>
#include <sys/mman.h>
#include <time.h>

const struct perf_event_attr record_attributes = {
    .size = sizeof record_attributes,
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_CPU_CLOCK,
    .sample_period = 1000,
    .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
    .sample_id_all = 1,
    .mmap2 = 1,
    .comm = 1,
    .task = 1,
    .use_clockid = 1,
    .clockid = CLOCK_MONOTONIC,
};

static void begin(struct record *record, uint32_t type, uint16_t misc)
{
    record->header = (struct perf_event_header){type, misc, sizeof record->header};
}

static void add_word(struct record *record, uint64_t word)
{
    record->words[record->header.size / sizeof word] = word;
    record->header.size += sizeof word;
}

static void add_pair(struct record *record, int32_t first, int32_t second)
{
    add_word(record, (uint64_t)(uint32_t)second << 32 | (uint32_t)first);
}

static void add_string(struct record *record, const char *string)
{
    size_t size = (strlen(string) + 8) & ~(size_t)7;
    char *end = memset((char *)record + record->header.size, 0, size);
    stpcpy(end, string);
    record->header.size += size;
}

static void add_chain(struct record *record, uint64_t context, const uint64_t *chain, size_t count)
{
    if (count)
        add_word(record, context);
    for (size_t i = 0; i < count; i++)
        add_word(record, chain[i]);
}

static void write_sample(struct record *record, const struct sym_event *event)
{
    const struct sym_sample *sample = event->sample;
    begin(record, PERF_RECORD_SAMPLE,
          sample->kernel_count ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
    add_pair(record, event->pid, event->tid);
    add_word(record, event->time_ns);
    add_word(record, sample->kernel_count + !!sample->kernel_count + sample->user_count +
                         !!sample->user_count);
    add_chain(record, PERF_CONTEXT_KERNEL, sample->kernel_chain, sample->kernel_count);
    add_chain(record, PERF_CONTEXT_USER, sample->user_chain, sample->user_count);
}

static void write_mapping(struct record *record, const struct sym_event *event)
{
    const struct sym_mapping *mapping = event->mapping;
    begin(record, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER);
    add_pair(record, event->pid, event->tid);
    add_word(record, mapping->start);
    add_word(record, mapping->end - mapping->start);
    add_word(record, mapping->offset);
    add_pair(record, 0, 0);
    add_word(record, mapping->inode);
    add_word(record, 0);
    add_pair(record, PROT_READ | PROT_EXEC, MAP_PRIVATE);
    add_string(record, mapping->path);
}

void record_of_event(struct record *record, const struct sym_event *event)
{
    if (event->type == SYM_EVENT_SAMPLE) {
        write_sample(record, event);
        return;
    }
    if (event->type == SYM_EVENT_MAP) {
        write_mapping(record, event);
    } else if (event->type == SYM_EVENT_OVERFLOW) {
        begin(record, PERF_RECORD_LOST, 0);
        add_word(record, 0);
        add_word(record, event->count);
    } else if (event->type == SYM_EVENT_EXEC || event->type == SYM_EVENT_NAME) {
        begin(record, PERF_RECORD_COMM,
              event->type == SYM_EVENT_EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0);
        add_pair(record, event->pid, event->tid);
        add_string(record, event->name);
    } else {
        begin(record, event->type == SYM_EVENT_FORK ? PERF_RECORD_FORK : PERF_RECORD_EXIT, 0);
        add_pair(record, event->pid, event->parent_pid);
        add_pair(record, event->tid, event->parent_tid);
        add_word(record, event->time_ns);
    }
    add_pair(record, event->pid, event->tid);
    add_word(record, event->time_ns);
}

void record_of_throttle(struct record *record, uint32_t type, int32_t pid, uint64_t stream,
                        uint64_t time_ns)
{
    begin(record, type, 0);
    add_word(record, time_ns);
    add_word(record, 1);
    add_word(record, stream);
    add_pair(record, pid, pid);
    add_word(record, time_ns);
}
