/* The tracker: scripts of events beside the model, and raw records. */
#include "../fuzz.h"
#include "tracker/model.h"

#include <linux/perf_event.h>

static sym_context *create_context(void)
{
    struct sym_context_options options = {.size = sizeof options, .flags = SYM_CONTEXT_NO_PLUGINS};
    sym_context *context;
    REQUIRE(!sym_context_create(&options, &context));
    return context;
}

/* The first byte chooses the mishaps. */
static bool run_events(const uint8_t *data, size_t size)
{
    if (!size)
        return false;
    struct play play = {create_context(), data[0] & MISHAPS_ALL};
    struct verdict verdict = model_play(&play, data + 1, size - 1);
    if (*verdict.problem)
        fuzz_fail(__FILE__, __LINE__, verdict.problem);
    sym_context_destroy(play.context);
    return verdict.stacks;
}

static int touch_trace(void *count, const struct sym_stack_trace *trace)
{
    const char *labels[] = {trace->unit, trace->event_name, trace->process, trace->thread,
                            trace->kernel_name};
    for (size_t i = 0; i < SYM_COUNT(labels); i++)
        fuzz_touch(labels[i]);
    REQUIRE(trace->count);
    ++*(size_t *)count;
    return 0;
}

/* A perf.data in the form of a pipe. Its first record holds the attributes. Records of a tool's
 * types stand for a flush, and every other record is fed as one of eBPF's too. */
static bool run_records(const uint8_t *data, size_t size)
{
    enum { PIPE_HEADER_SIZE = 16, FIRST_TOOL_TYPE = 64 };
    struct perf_event_attr attributes = {0};
    struct perf_event_header header;
    size_t at = PIPE_HEADER_SIZE, stacks = 0;
    if (size > at + sizeof header)
        memcpy(&attributes, data + at + sizeof header,
               SYM_MIN(size - at - sizeof header, sizeof attributes));
    attributes.size = SYM_MIN(attributes.size, sizeof attributes);
    sym_context *context = create_context();
    struct sym_tracker_options options = {
        sizeof options,     SYM_TRACKER_OFFLINE, SYM_ARCH_X86_64,        fuzz_root,
        .memory_budget = 1, .user = &stacks,     .on_stack = touch_trace};
    sym_tracker *tracker;
    REQUIRE(!sym_tracker_create(context, &options, &tracker));
    for (; at + sizeof header <= size; at += SYM_MAX(header.size, sizeof header)) {
        memcpy(&header, data + at, sizeof header);
        size_t length = SYM_MIN(header.size, size - at);
        char *record = malloc(length); /* aligned, and with an end to overrun */
        REQUIRE(record);
        memcpy(record, data + at, length);
        if (header.type >= FIRST_TOOL_TYPE)
            REQUIRE(!sym_tracker_flush(tracker, header.misc ? UINT64_MAX : 0));
        else
            sym_tracker_perf(tracker, &attributes, record, length, 0, NULL);
        if (length > sizeof header)
            sym_tracker_bpf(tracker, record + sizeof header, length - sizeof header, 1, 0, NULL);
        free(record);
    }
    REQUIRE(!sym_tracker_flush(tracker, UINT64_MAX));
    sym_tracker_destroy(tracker);
    sym_context_destroy(context);
    return stacks;
}

const struct fuzz_target fuzz_targets[] = {
    {"tracker-events", run_events},
    {"tracker-records", run_records},
    {0},
};
