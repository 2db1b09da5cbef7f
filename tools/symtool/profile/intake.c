/* What samplers and readers add to a profile, and which of it is kept. */
#include "profile/state.h"

#define MOST_REMEDIES 8

static void add_common_labels(const struct profile *profile, struct origin *origin)
{
    for (size_t i = 0; profile->has_common_labels && i < LABEL_COUNT; i++)
        if (profile->options.labels[i])
            origin->labels[i] = profile->options.labels[i];
}

/* Fills in the defaults, and says whether the sample is wanted. */
static bool admit(const struct profile *profile, struct sample *sample)
{
    const struct profile_options *options = &profile->options;
    sample->count = sample->count ? sample->count : 1;
    add_common_labels(profile, &sample->origin);
    return !options->filter || options->filter(options->filter_user, sample);
}

int profile_add(struct profile *profile, const struct sample *sample,
                const struct sym_location *locations, size_t count)
{
    struct sample admitted = *sample;
    if (!admit(profile, &admitted))
        return profile->error;
    profile_start_thread(profile);
    if (!profile->backlog)
        deliver_locations(profile, &admitted, locations, count);
    else if (!backlog_push(profile->backlog, &admitted, locations, count))
        profile_add_lost(profile, admitted.count);
    return profile->error;
}

struct sample profile_note_trace(struct profile *profile, const struct sym_stack_trace *trace)
{
    if (trace->remedy && profile->remedies.entries.count < MOST_REMEDIES)
        intern(&profile->remedies, trace->remedy, strlen(trace->remedy));
    return (struct sample){
        .origin = {.labels = {[LABEL_CONTAINER] = trace->container,
                              [LABEL_POD] = trace->pod,
                              [LABEL_NAMESPACE] = trace->pod_namespace,
                              [LABEL_POD_NAME] = trace->pod_name,
                              [LABEL_CONTAINER_NAME] = trace->container_name,
                              [LABEL_SYSTEMD_UNIT] = trace->systemd_unit,
                              [LABEL_SERVICE] = trace->service,
                              [LABEL_EXECUTABLE] = trace->executable,
                              [LABEL_PROCESS] = trace->process,
                              [LABEL_THREAD] = trace->thread,
                              [LABEL_AWAITED_BY] = trace->awaited_by,
                              [LABEL_VIRTUAL_THREAD] = trace->virtual_thread,
                              [LABEL_EVENT] = trace->event_name,
                              [LABEL_STATE] = trace->state,
                              [LABEL_UNIT] = trace->unit},
                   .pid = trace->pid,
                   .tid = trace->tid,
                   .flags = (trace->flags & SYM_TRACE_HOLDS_LOCK ? ORIGIN_HOLDS_LOCK : 0) |
                            (trace->flags & SYM_TRACE_ESTIMATED ? ORIGIN_ESTIMATED : 0)},
        .time_ns = trace->time_ns,
        .count = trace->count,
        .weight_ns = trace->weight_ns,
        .weight = trace->weight,
    };
}

int profile_add_frames(struct profile *profile, const struct sample *sample,
                       const struct sym_frame *frames, size_t count)
{
    struct sample admitted = *sample;
    if (admit(profile, &admitted)) {
        profile_settle(profile);
        deliver_sample(profile, &admitted, namer_add_frames(&profile->namer, frames, count));
    }
    return profile->error;
}

uint32_t profile_add_frame(struct profile *profile, const struct sym_frame *frame)
{
    profile_settle(profile);
    return tables_add_frame(&profile->tables, frame);
}

int profile_add_joined(struct profile *profile, const struct sample *sample,
                       struct frame_list leaves, const struct sym_location *locations, size_t count)
{
    struct sample admitted = *sample;
    if (admit(profile, &admitted)) {
        profile_settle(profile);
        deliver_sample(profile, &admitted,
                       namer_add_locations(&profile->namer, leaves, locations, count));
    }
    return profile->error;
}

uint32_t profile_add_stack(struct profile *profile, struct frame_list frames)
{
    profile_settle(profile);
    return tables_add_stack(&profile->tables, frames);
}

int profile_add_numbered(struct profile *profile, const struct sample *sample, uint32_t stack)
{
    struct sample admitted = *sample;
    if (admit(profile, &admitted)) {
        profile_settle(profile);
        deliver_sample(profile, &admitted, stack);
    }
    return profile->error;
}

/* A filter judges samples, so it is shown one that it kept, as if taken at this time. */
static bool admit_usage(struct profile *profile, uint32_t process, uint64_t time_ns)
{
    if (!profile->options.filter)
        return true;
    uint64_t kept = sym_map_get(&profile->kept_processes, process_key(&profile->tables, process));
    return kept && time_ns &&
           admit(profile,
                 &(struct sample){*tables_origin(&profile->tables, (uint32_t)(kept - 1)), time_ns});
}

int profile_add_usage(struct profile *profile, const struct origin *process,
                      const struct usage *usage)
{
    struct tables *tables = &profile->tables;
    profile_settle(profile);
    struct measurement measurement = {*usage, tables_add_process(tables, process)};
    if (measurement.origin == NO_ID)
        profile->error = SYM_ENOMEM;
    if (profile->error || !admit_usage(profile, measurement.origin, usage->time_ns))
        return profile->error;
    measurement.usage.time_ns = deliver_time(profile, usage->time_ns);
    if (!sym_vector_push(&tables->measurements, measurement))
        profile->error = SYM_ENOMEM;
    if (!profile->sink->wants_timeline && tables->measurements.count >= MOST_UNFLUSHED)
        deliver_flush(profile);
    return profile->error;
}

/* The tables own its text, but don't list it yet. */
static bool offer_span(struct profile *profile, const struct origin *scope, const struct span *span)
{
    struct tables *tables = &profile->tables;
    if (!tables_add_span(tables, scope, *span))
        return false;
    struct offered_span offered = {tables->spans.items[--tables->spans.count],
                                   profile->input_epoch_ns};
    return sym_vector_push(&profile->offered_spans, offered);
}

int profile_add_span(struct profile *profile, const struct origin *scope, const struct span *span)
{
    struct origin labelled = *scope;
    add_common_labels(profile, &labelled);
    profile_start_thread(profile);
    if (profile->backlog)
        profile->lost_spans += !backlog_push_span(profile->backlog, &labelled, span);
    else if (!profile->options.span_filter)
        deliver_span(profile, &labelled, span);
    else if (!offer_span(profile, &labelled, span))
        profile->error = SYM_ENOMEM;
    return profile->error;
}

int profile_end_input(struct profile *profile)
{
    const struct profile_options *options = &profile->options;
    for (size_t i = 0; i < profile->offered_spans.count && !profile->error; i++) {
        const struct offered_span *offered = &profile->offered_spans.items[i];
        const struct origin *scope = tables_origin(&profile->tables, offered->scoped.scope);
        profile->input_epoch_ns = offered->epoch_ns;
        if (options->span_filter(options->filter_user, scope, &offered->scoped.span))
            deliver_span(profile, scope, &offered->scoped.span);
    }
    profile->offered_spans.count = profile->input_epoch_ns = 0;
    return profile->error;
}

void profile_set_epoch(struct profile *profile, uint64_t epoch_ns)
{
    profile_settle(profile);
    profile->input_epoch_ns = epoch_ns;
    if (!profile->tables.epoch_ns)
        profile->tables.epoch_ns = epoch_ns;
}

void profile_prefer_event(struct profile *profile, const char *event)
{
    struct tables *tables = &profile->tables;
    profile_settle(profile);
    if (!event || tables->preferred_event)
        return;
    uint32_t id = intern(&tables->strings, event, strlen(event));
    if (id == NO_ID)
        profile->error = SYM_ENOMEM;
    else
        tables->preferred_event = tables->strings.entries.items[id].bytes;
}

void profile_set_coverage(struct profile *profile, struct coverage coverage)
{
    profile_settle(profile);
    profile->tables.coverage = coverage;
}

void profile_keep(struct profile *profile, origin_test *wanted, const void *user)
{
    profile_settle(profile);
    if (!tables_keep(&profile->tables, wanted, user))
        profile->error = SYM_ENOMEM;
}

void profile_add_lost(struct profile *profile, uint64_t count)
{
    profile->lost += count;
}

void profile_add_losses(struct profile *profile, struct losses losses)
{
    profile->lost += losses.samples;
    profile->throttled += losses.throttled;
    profile->lost_spans += losses.spans;
}
