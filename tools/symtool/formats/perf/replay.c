#include "formats/perf/replay.h"

#include "cli/messages.h"
#include "formats/read/tracking.h"

#include <inttypes.h>

void replay_init(struct replay *replay, struct import *import)
{
    *replay = (struct replay){
        .import = import,
        .embedded = {.stack = &replay->stack},
        .trust = {import, &replay->header},
        .kernel = {.stack = &replay->stack, .header = &replay->header},
        .stack = {.import = import},
    };
    import->reader = replay;
}

void replay_deinit(struct replay *replay)
{
    tracking_end(replay->import, replay->tracker);
    recorded_kernel_free(&replay->kernel);
    embedded_free(&replay->embedded);
    trust_free(&replay->trust);
    perf_header_free(&replay->header);
    printed_gaps_free(&replay->gaps);
    printed_stack_free(&replay->stack);
}

static void pass_on(struct replay *replay, const struct sym_event *event)
{
    if (!replay->import->error)
        replay->import->error = sym_tracker_event(replay->tracker, event, SYM_FEED_NOW);
}

static void on_mapping(struct replay *replay, const struct sym_perf_record *record)
{
    struct sym_event event = *record->event;
    struct sym_mapping mapping = *event.mapping;
    char vdso[BUILD_ID_TEXT_SIZE];
    /* A live process shows which file it has mapped. */
    if (mapping.path && !mapping.build_id && !replay->is_live)
        mapping.build_id = perf_header_build_id(&replay->header, mapping.path);
    if (replay->embedded.present)
        embedded_map(&replay->embedded, record, &mapping);
    if (record->flags & SYM_PERF_KERNEL) {
        recorded_kernel_map(&replay->kernel, &mapping);
        return;
    }
    if (!replay->is_live)
        trust_judge_mapping(&replay->trust, record, &mapping);
    if (!mapping.build_id && mapping.path && !strcmp(mapping.path, "[vdso]") &&
        mapping.start > UINT32_MAX && here_runs_kernel(&replay->header) && here_vdso_build_id(vdso))
        mapping.build_id = vdso;
    event.mapping = &mapping;
    pass_on(replay, &event);
}

static void on_start(struct replay *replay, const struct sym_event *event)
{
    if (event->type == SYM_EVENT_FORK && replay->embedded.present)
        embedded_fork(&replay->embedded, event->parent_pid, event->pid);
    pass_on(replay, event);
    if (event->type == SYM_EVENT_EXEC || event->pid != event->parent_pid)
        trust_date_process(&replay->trust, replay->tracker, event);
}

/* perf ends with each event's total of losses, which has no time, and of which the rings' reports
 * are part. */
static void on_loss(struct replay *replay, const struct sym_perf_record *record)
{
    struct sym_event event = *record->event;
    if (record->type == PERF_RECORD_LOST)
        replay->lost += event.count;
    else if (event.time_ns)
        profile_add_lost(replay->import->profile, event.count);
    else
        replay->lost_by_perfs_count += event.count;
    event.count = 0;
    if (event.type == SYM_EVENT_OVERFLOW)
        pass_on(replay, &event);
}

static void name_guest_frames(struct replay *replay, const struct sym_perf_record *record)
{
    const char *module = record->flags & SYM_PERF_HYPERVISOR ? "[hypervisor]" : "[guest]";
    for (size_t i = 0; i < record->guest_count; i++)
        printed_push(&replay->stack, &(struct sym_frame){.module = module,
                                                         .address = record->guest_chain[i],
                                                         .reason = SYM_REASON_NO_MAPPING});
}

/* These two name a part of the sample, and take it out. */
static void name_kernel_frames(struct replay *replay, struct sym_sample *sample)
{
    for (size_t i = 0; i < sample->kernel_count; i++) {
        uint64_t address = sample->kernel_chain[i];
        if (!replay->embedded.present || !embedded_push_kernel(&replay->embedded, address))
            recorded_kernel_push(&replay->kernel, address, replay->stack.frames.count);
    }
    sample->kernel_count = 0;
}

static void name_embedded_frames(struct replay *replay, const struct sym_event *event,
                                 struct sym_sample *sample)
{
    for (size_t i = 0; i < sample->user_count; i++)
        embedded_push(&replay->embedded, event->pid, sample->user_chain[i]);
    if (!event->gap)
        printed_gaps_insert(&replay->gaps, &replay->stack);
    sample->user_count = 0;
}

static void on_sample(struct replay *replay, const struct sym_perf_record *record)
{
    const struct perf_header *header = &replay->header;
    struct sym_event event = *record->event;
    struct sym_sample sample = *event.sample;
    const struct perf_event *source = &header->events.items[(uintptr_t)event.cookie - 1];
    event.event_name = source->name ?: event.event_name;
    event.unit = event.unit && source->unit ? source->unit : event.unit;
    /* simpleperf unwinds as it records, and has no limit on depth. */
    if (header->by_simpleperf) {
        sample.flags &= ~(uint32_t)SYM_SAMPLE_FRAME_POINTERS;
        event.gap = event.gap == SYM_REASON_TOO_DEEP ? 0 : event.gap;
    }
    replay->not_unwound += (record->flags & SYM_PERF_NOT_UNWOUND) != 0;

    replay->stack.frames.count = 0;
    name_guest_frames(replay, record);
    if (!replay->is_live)
        name_kernel_frames(replay, &sample);
    if (replay->embedded.present)
        name_embedded_frames(replay, &event, &sample);
    struct sample_extras extras = {{replay->stack.frames.items, replay->stack.frames.count},
                                   header->host};
    event.sample = &sample;
    event.cookie = &extras;
    profile_set_epoch(replay->import->profile, header->epoch_ns);
    trust_date_process(&replay->trust, replay->tracker, &event);
    pass_on(replay, &event);
}

static int on_record(void *import, const struct sym_perf_record *record)
{
    struct replay *replay = ((struct import *)import)->reader;
    uint32_t type = record->event->type;
    if (replay->import->error)
        return 0;
    if (record->flags & SYM_PERF_DAMAGED)
        replay->undecoded++;
    else if (type == SYM_EVENT_SAMPLE)
        on_sample(replay, record);
    else if (type == SYM_EVENT_MAP || (record->flags & SYM_PERF_KERNEL))
        on_mapping(replay, record);
    else if (type == SYM_EVENT_FORK || type == SYM_EVENT_EXEC)
        on_start(replay, record->event);
    else if (type == SYM_EVENT_LOST || type == SYM_EVENT_OVERFLOW)
        on_loss(replay, record);
    else if (record->type == PERF_RECORD_KSYMBOL)
        recorded_kernel_change(&replay->kernel, record);
    else
        pass_on(replay, record->event);
    import_show_progress(replay->import);
    return 0;
}

/* --sysroot and --perf-map say that the files here are not the processes' own. */
static bool start_tracker(struct replay *replay)
{
    struct import *import = replay->import;
    replay->is_live = replay->is_stream && !import->symbols->sysroot && !import->perf_map &&
                      here_is_recording(&replay->header);
    replay->tracker = tracking_begin(import, replay->is_live ? 0 : SYM_TRACKER_OFFLINE,
                                     perf_header_arch(&replay->header), on_record);
    pass_on(replay,
            &(struct sym_event){sizeof(struct sym_event), SYM_EVENT_NAME, .name = "swapper"});
    return !import->error;
}

static bool note_result(struct replay *replay, int result)
{
    replay->import->error = replay->import->error ?: result;
    return !replay->import->error;
}

bool replay_record(struct replay *replay, const struct perf_record *record)
{
    static const struct perf_event_attr unknown;
    if (replay->import->error || (!replay->tracker && !start_tracker(replay)))
        return false;
    size_t number = perf_header_find_event(&replay->header, record);
    /* simpleperf has sorted its own, and put its JIT mappings where they belong. */
    int result =
        !number && record->type == PERF_RECORD_SAMPLE
            ? SYM_ETRUNCATED
            : sym_tracker_perf(
                  replay->tracker,
                  number ? &replay->header.events.items[number - 1].attributes : &unknown,
                  record->body.bytes - RECORD_HEADER_SIZE, RECORD_HEADER_SIZE + record->body.length,
                  replay->header.by_simpleperf ? SYM_FEED_NOW : SYM_FEED_BORROWED, (void *)number);
    replay->undecoded += result == SYM_ETRUNCATED;
    return note_result(replay, result == SYM_ETRUNCATED ? 0 : result);
}

bool replay_flush(struct replay *replay, uint64_t until_ns)
{
    return note_result(replay, replay->tracker ? sym_tracker_flush(replay->tracker, until_ns) : 0);
}

struct sym_tracker_stats replay_stats(const struct replay *replay)
{
    struct sym_tracker_stats stats = {.size = sizeof stats};
    if (replay->tracker)
        sym_tracker_stats(replay->tracker, &stats);
    return stats;
}

void replay_conclude(struct replay *replay)
{
    const char *name = replay->import->name;
    profile_add_lost(replay->import->profile, SYM_MAX(replay->lost, replay->lost_by_perfs_count));
    if (replay->undecoded)
        message_warning("skipped %" PRIu64 " damaged record%s of %s", replay->undecoded,
                        replay->undecoded == 1 ? "" : "s", name);
    if (replay->not_unwound)
        message_warning("%" PRIu64 " stack copies in %s are not of x86-64 or arm64 code, and were "
                        "not unwound; record with --call-graph fp",
                        replay->not_unwound, name);
    trust_conclude(&replay->trust);
}
