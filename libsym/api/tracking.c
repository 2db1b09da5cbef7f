/* The entry points of tracker.h. */
#include "arch/machine.h"
#include "base/errors.h"
#include "host/context.h"
#include "tracker/feed.h"

#define TRACKER_FLAGS (2 * SYM_TRACKER_WHOLE_PROCESS - 1)
#define FEED_FLAGS (SYM_FEED_NOW | SYM_FEED_BORROWED)

static bool own_string(const char **string, const char *original)
{
    *string = original ? strdup(original) : NULL;
    return *string || !original;
}

/* What would fail for every process fails here instead. */
static int try_options(sym_context *context, const struct sym_tracker_options *tracking)
{
    struct sym_process_options options = {sizeof options, .flags = SYM_PROCESS_OFFLINE,
                                          .arch = tracking->arch, .root = tracking->root,
                                          .perf_map = tracking->perf_map};
    sym_process *process;
    int error = sym_process_create(context, &options, &process);
    sym_process_destroy(process);
    return error;
}

int sym_tracker_create(sym_context *context, const struct sym_tracker_options *theirs,
                       sym_tracker **tracker)
{
    *tracker = NULL;
    struct sym_tracker_options options;
    int error = sized_copy_in(&options, sizeof options, theirs);
    if (error)
        return error;
    if ((options.flags & ~(uint32_t)TRACKER_FLAGS) || options.reserved)
        return SYM_EUNSUPPORTED;
    if (options.on_plan && !options.plan_format)
        return SYM_EINVAL;
    if ((error = try_options(context, &options)))
        return error;
    if (options.spill_dir && options.memory_budget &&
        (error =
             module_store_spill(context->modules, options.spill_dir, options.memory_budget / 4)))
        return error;
    options.spill_dir = NULL;
    sym_tracker *made = calloc(1, sizeof *made);
    if (!made)
        return SYM_ENOMEM;
    made->options = options;
    made->processes = (struct process_table){context, &made->options};
    made->decoder.arch = options.arch == SYM_ARCH_HOST ? SYM_ARCH_NATIVE : options.arch;
    made->decoder.sample_flags =
        options.flags & SYM_TRACKER_LATE_READS ? 0 : SYM_SAMPLE_NO_LATE_READS;
    made->budget = (struct budget){options.memory_budget, options.flags & SYM_TRACKER_ENDLESS};
    bool has_root = own_string(&made->options.root, options.root);
    if (!own_string(&made->options.perf_map, options.perf_map) || !has_root ||
        sym_stack_create(&made->stack)) {
        sym_tracker_destroy(made);
        return SYM_ENOMEM;
    }
    if (options.flags & SYM_TRACKER_THREADS) {
        made->guard = module_store_guard(context->modules);
        made->ahead = ahead_create(&made->processes, &made->decoder);
        if ((error = made->ahead ? guard_enable(made->guard) : SYM_ENOMEM)) {
            sym_tracker_destroy(made);
            return error;
        }
    }
    *tracker = made;
    return 0;
}

void sym_tracker_destroy(sym_tracker *tracker)
{
    if (!tracker)
        return;
    ahead_destroy(tracker->ahead);
    queue_deinit(&tracker->queue);
    processes_deinit(&tracker->processes);
    perf_decoder_deinit(&tracker->decoder);
    sym_map_free_with(&tracker->formats, free);
    sym_vector_free(&tracker->plans.items);
    sym_vector_free(&tracker->windows);
    sym_stack_destroy(tracker->stack);
    free((void *)tracker->options.root);
    free((void *)tracker->options.perf_map);
    free(tracker);
}

int sym_tracker_attach(sym_tracker *tracker, int32_t pid)
{
    guard_hurry(tracker->guard);
    return processes_are_live(&tracker->processes) ? tracker_attach(tracker, pid) : SYM_EINVAL;
}

void sym_tracker_detach(sym_tracker *tracker, int32_t pid)
{
    struct tracked_process *process = processes_find(&tracker->processes, pid);
    if (process)
        processes_end(&tracker->processes, process);
}

/* Points the event at a copy of its sample that is of this version, unless it is so already. */
static int take_sample(struct sym_event *event, struct sym_sample *copy)
{
    if (!event->sample)
        return SYM_EINVAL;
    if (event->sample->size != sizeof *copy) {
        int error = sized_copy_in(copy, sizeof *copy, event->sample);
        if (error)
            return error;
        event->sample = copy;
    }
    const struct sym_sample *sample = event->sample;
    event->tid = event->tid ?: sample->tid;
    return (sample->window_count && !sample->windows) ||
                   (sample->kernel_count && !sample->kernel_chain) ||
                   (sample->user_count && !sample->user_chain)
               ? SYM_EINVAL
               : 0;
}

int sym_tracker_event(sym_tracker *tracker, const struct sym_event *theirs, uint32_t flags)
{
    struct sym_event event;
    struct sym_mapping mapping;
    struct sym_sample sample;
    int error = theirs ? sized_copy_in(&event, sizeof event, theirs) : SYM_EINVAL;
    if (error)
        return error;
    if ((flags & ~(uint32_t)FEED_FLAGS) || event.type > SYM_EVENT_TASKS)
        return SYM_EUNSUPPORTED;
    if (event.type == SYM_EVENT_MAP) {
        error = event.mapping ? sized_copy_in(&mapping, sizeof mapping, event.mapping) : SYM_EINVAL;
        event.mapping = &mapping;
    } else if (event.type == SYM_EVENT_SAMPLE) {
        error = take_sample(&event, &sample);
    }
    if (event.type != SYM_EVENT_SAMPLE)
        event.tid = event.tid ?: event.pid;
    return error ?: tracker_feed_event(tracker, &event, flags);
}

int sym_tracker_perf(sym_tracker *tracker, const struct perf_event_attr *attributes,
                     const void *record, size_t length, uint32_t flags, void *cookie)
{
    if (!attributes || !record || tracker->in_turn)
        return SYM_EINVAL;
    if (flags & ~(uint32_t)FEED_FLAGS)
        return SYM_EUNSUPPORTED;
    struct perf_bytes bytes = {.bytes = record};
    if (length >= sizeof bytes.header)
        memcpy(&bytes.header, record, sizeof bytes.header);
    if (bytes.header.size < sizeof bytes.header || bytes.header.size > length)
        return SYM_ETRUNCATED;
    return tracker_feed_perf(tracker, attributes, &bytes, flags, cookie);
}

int sym_tracker_bpf(sym_tracker *tracker, const void *record, size_t length, uint64_t weight_ns,
                    uint32_t flags, void *cookie)
{
    int error = flags & ~(uint32_t)(FEED_FLAGS | SYM_FEED_AHEAD | SYM_FEED_UNMAPPED)
                    ? SYM_EUNSUPPORTED
                    : record_check(record, length);
    return error ?: tracker_feed_bpf(tracker, record, weight_ns, flags, cookie);
}

int sym_tracker_flush(sym_tracker *tracker, uint64_t until_ns)
{
    return tracker->in_turn ? SYM_EINVAL : tracker_flush(tracker, until_ns);
}

int sym_tracker_stats(const sym_tracker *tracker, struct sym_tracker_stats *theirs)
{
    struct sym_tracker_stats stats = tracker->stats;
    stats.processes = tracker->processes.by_pid.count;
    stats.waiting = queue_length(&tracker->queue);
    stats.flush_by_ns = plan_requests_next_due(&tracker->plans);
    return sized_copy_out(theirs, &stats, sizeof stats);
}

uint32_t sym_tracker_find(sym_tracker *tracker, int32_t pid, sym_process **handle)
{
    const struct tracked_process *process = processes_find(&tracker->processes, pid);
    if (handle)
        *handle = process ? process->handle : NULL;
    return !process          ? SYM_TRACKED_UNKNOWN
           : process->exited ? SYM_TRACKED_EXITED
           : process->stale  ? SYM_TRACKED_STALE
                             : SYM_TRACKED_RUNNING;
}

int sym_tracker_label(sym_tracker *tracker, struct sym_stack_trace *theirs)
{
    struct sym_stack_trace trace;
    int error = theirs ? sized_copy_in(&trace, sizeof trace, theirs) : SYM_EINVAL;
    error = error ?: tracker_label(tracker, &trace);
    return error ?: sized_copy_out(theirs, &trace, sizeof trace);
}
