#include "profile/profile.h"

#include "cli/clock.h"
#include "cli/messages.h"
#include "profile/backlog.h"
#include "profile/meter.h"
#include "profile/namer.h"
#include "profile/sink.h"
#include "profile/summary.h"

#include <libsym/kit/text.h>
#include <stdatomic.h>

#define TRIM_PATIENCE_NS (10 * MILLISECOND_NS)
#define SAME_CLOCK_NS MILLISECOND_NS /* two readings of one clock's epoch differ by less */
#define MOST_REMEDIES 8
#define MOST_UNFLUSHED 1024 /* measurements, or spans */

/* One that waits for the span filter. */
struct offered_span {
    struct scoped_span scoped; /* on its input's clock */
    uint64_t epoch_ns;
};

/* While the backlog holds samples, the tables, the namer, the meter and the sink are its thread's.
 */
struct profile {
    struct profile_options options;
    struct tables tables;
    struct namer namer;
    struct meter meter;
    bool measuring;
    struct running_summary summary;
    struct intern_table remedies;
    struct sym_map kept_processes; /* of a filtered input: host and PID -> an origin + 1 */
    SYM_VECTOR(struct offered_span) offered_spans;
    uint64_t input_epoch_ns;
    struct sink *sink;
    struct backlog *backlog;
    atomic_int error;
    _Atomic uint64_t lost, throttled, lost_spans; /* since the last call of collect_losses() */
};

static void collect_losses(struct profile *profile)
{
    /* In this order, so that a throttled sample is never counted before it is a lost one. */
    uint64_t throttled = atomic_exchange(&profile->throttled, 0);
    losses_add(&profile->tables.lost, (struct losses){atomic_exchange(&profile->lost, 0), throttled,
                                                      atomic_exchange(&profile->lost_spans, 0)});
}

struct profile *profile_create(sym_context *context, const struct profile_options *options,
                               struct sink *sink)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile) {
        if (sink->discard)
            sink->discard(sink);
        return NULL;
    }
    profile->options = *options;
    profile->namer = (struct namer){.context = context, .tables = &profile->tables};
    profile->sink = sink;
    return profile;
}

static void destroy(struct profile *profile)
{
    namer_clear(&profile->namer);
    meter_free(&profile->meter);
    sym_map_free(&profile->kept_processes);
    sym_vector_free(&profile->offered_spans);
    intern_table_free(&profile->remedies);
    tables_free(&profile->tables);
    free(profile);
}

/* Puts the tables on a clock that started earlier. */
static void move_clock(struct tables *tables, uint64_t epoch_ns)
{
    uint64_t shift_ns = tables->epoch_ns - epoch_ns;
    for (size_t i = 0; i < tables->timeline.count; i++)
        if (tables->timeline.items[i].time_ns)
            tables->timeline.items[i].time_ns += shift_ns;
    for (size_t i = 0; i < tables->measurements.count; i++)
        tables->measurements.items[i].usage.time_ns += shift_ns;
    for (size_t i = 0; i < tables->spans.count; i++) {
        tables->spans.items[i].span.begin_ns += shift_ns;
        tables->spans.items[i].span.end_ns += shift_ns;
    }
    tables->first_ns += tables->first_ns ? shift_ns : 0;
    tables->last_ns += tables->last_ns ? shift_ns : 0;
    tables->epoch_ns = epoch_ns;
}

static uint64_t on_one_clock(struct profile *profile, uint64_t time_ns)
{
    uint64_t ours = profile->tables.epoch_ns, theirs = profile->input_epoch_ns;
    if (!time_ns || !theirs || SYM_MAX(ours, theirs) - SYM_MIN(ours, theirs) < SAME_CLOCK_NS)
        return time_ns;
    if (theirs > ours || time_ns > ours - theirs)
        return time_ns + theirs - ours;
    move_clock(&profile->tables, theirs);
    return time_ns;
}

static uint64_t process_key(const struct tables *tables, uint32_t origin_id)
{
    const struct origin *origin = tables_origin(tables, origin_id);
    return (uintptr_t)origin->labels[LABEL_HOST] << 22 ^ (uint32_t)origin->pid;
}

static bool note_process(struct profile *profile, uint32_t origin)
{
    if (profile->measuring)
        return meter_watch(&profile->meter, &profile->tables, origin);
    return !profile->options.filter ||
           sym_map_put(&profile->kept_processes, process_key(&profile->tables, origin), origin + 1);
}

static void deliver(struct profile *profile, const struct sample *sample, uint32_t stack)
{
    struct tables *tables = &profile->tables;
    struct sink *sink = profile->sink;
    struct entry entry = {tables_add_origin(tables, &sample->origin),
                          stack,
                          on_one_clock(profile, sample->time_ns),
                          sample->count,
                          sample->weight_ns,
                          sample->weight};
    if (entry.origin == NO_ID || stack == NO_ID || !tables_add_to_total(tables, &entry) ||
        !note_process(profile, entry.origin) ||
        (sink->wants_timeline && !sym_vector_push(&tables->timeline, entry)))
        profile->error = SYM_ENOMEM;
    else if (sink->add && !sink->add(sink, tables, &entry))
        profile->error = SYM_EIO;
}

static void name_and_deliver(void *user, const struct sample *sample,
                             const struct sym_location *locations, size_t count)
{
    struct profile *profile = user;
    deliver(profile, sample,
            namer_add_locations(&profile->namer, (struct frame_list){0}, locations, count));
}

static void flush_sink(struct profile *profile)
{
    collect_losses(profile);
    if (profile->sink->flush && !profile->sink->flush(profile->sink, &profile->tables))
        profile->error = SYM_EIO;
    if (!profile->sink->wants_timeline)
        profile->tables.measurements.count = profile->tables.spans.count = 0;
}

static void deliver_span(void *user, const struct origin *scope, const struct span *span)
{
    struct profile *profile = user;
    struct span moved = *span;
    moved.begin_ns = on_one_clock(profile, span->begin_ns);
    moved.end_ns = moved.begin_ns + (span->end_ns - span->begin_ns);
    if (!tables_add_span(&profile->tables, scope, moved))
        profile->error = SYM_ENOMEM;
    if (!profile->sink->wants_timeline && profile->tables.spans.count >= MOST_UNFLUSHED)
        flush_sink(profile);
}

static uint64_t epoch_now(void)
{
    return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
}

static void forget(struct profile *profile)
{
    struct tables fresh = {.epoch_ns = profile->tables.epoch_ns ? epoch_now() : 0};
    summary_add(&profile->summary, &profile->tables);
    meter_move(&profile->meter, &profile->tables, &fresh);
    namer_clear(&profile->namer);
    sym_map_free(&profile->kept_processes);
    tables_free(&profile->tables);
    profile->tables = fresh;
}

static void end_batch(void *user)
{
    struct profile *profile = user;
    if (profile->measuring && !meter_tick(&profile->meter, &profile->tables, false))
        profile->error = SYM_ENOMEM;
    flush_sink(profile);
    if (profile->sink->forgets && profile->sink->forgets(profile->sink, &profile->tables))
        forget(profile);
}

static void start_thread(struct profile *profile)
{
    if (profile->options.kind == PROFILE_LIVE && !profile->backlog)
        profile->backlog = backlog_create(
            (struct backlog_consumer){name_and_deliver, deliver_span, end_batch, profile});
}

void profile_start(struct profile *profile)
{
    if (profile->sink->start)
        profile->sink->start(profile->sink);
    profile->measuring = true;
    profile->tables.epoch_ns = epoch_now();
    start_thread(profile);
}

/* Makes the tables, the namer and the sink the calling thread's. */
static void settle(struct profile *profile)
{
    if (profile->backlog)
        backlog_drain(profile->backlog, 0);
    collect_losses(profile);
}

static void add_default_labels(const struct profile *profile, struct origin *origin)
{
    for (size_t i = 0; i < LABEL_COUNT; i++)
        if (!origin->labels[i])
            origin->labels[i] = profile->options.labels[i];
}

/* Fills in the defaults, and says whether the sample is wanted. */
static bool admit(const struct profile *profile, struct sample *sample)
{
    const struct profile_options *options = &profile->options;
    sample->count = sample->count ? sample->count : 1;
    add_default_labels(profile, &sample->origin);
    return !options->filter || options->filter(options->filter_user, sample);
}

int profile_add(struct profile *profile, const struct sample *sample,
                const struct sym_location *locations, size_t count)
{
    struct sample admitted = *sample;
    if (!admit(profile, &admitted))
        return profile->error;
    start_thread(profile);
    if (!profile->backlog)
        name_and_deliver(profile, &admitted, locations, count);
    else if (!backlog_push(profile->backlog, &admitted, locations, count))
        profile_add_lost(profile, admitted.count);
    return profile->error;
}

int profile_add_frames(struct profile *profile, const struct sample *sample,
                       const struct sym_frame *frames, size_t count)
{
    struct sample admitted = *sample;
    if (admit(profile, &admitted)) {
        settle(profile);
        deliver(profile, &admitted, namer_add_frames(&profile->namer, frames, count));
    }
    return profile->error;
}

uint32_t profile_add_frame(struct profile *profile, const struct sym_frame *frame)
{
    settle(profile);
    return tables_add_frame(&profile->tables, frame);
}

int profile_add_joined(struct profile *profile, const struct sample *sample,
                       struct frame_list leaves, const struct sym_location *locations, size_t count)
{
    struct sample admitted = *sample;
    if (admit(profile, &admitted)) {
        settle(profile);
        deliver(profile, &admitted, namer_add_locations(&profile->namer, leaves, locations, count));
    }
    return profile->error;
}

uint32_t profile_add_stack(struct profile *profile, struct frame_list frames)
{
    settle(profile);
    return tables_add_stack(&profile->tables, frames);
}

int profile_add_numbered(struct profile *profile, const struct sample *sample, uint32_t stack)
{
    struct sample admitted = *sample;
    if (admit(profile, &admitted)) {
        settle(profile);
        deliver(profile, &admitted, stack);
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
    settle(profile);
    struct measurement measurement = {*usage, tables_add_process(tables, process)};
    if (measurement.origin == NO_ID)
        profile->error = SYM_ENOMEM;
    if (profile->error || !admit_usage(profile, measurement.origin, usage->time_ns))
        return profile->error;
    measurement.usage.time_ns = on_one_clock(profile, usage->time_ns);
    if (!sym_vector_push(&tables->measurements, measurement))
        profile->error = SYM_ENOMEM;
    if (!profile->sink->wants_timeline && tables->measurements.count >= MOST_UNFLUSHED)
        flush_sink(profile);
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
    add_default_labels(profile, &labelled);
    start_thread(profile);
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
    settle(profile);
    profile->input_epoch_ns = epoch_ns;
    if (!profile->tables.epoch_ns)
        profile->tables.epoch_ns = epoch_ns;
}

void profile_keep(struct profile *profile, origin_test *wanted, const void *user)
{
    settle(profile);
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

/* "NAME VERSION (PATH): REMARK", of which any part may be missing. */
static int add_note(struct profile *profile, int32_t pid, const char *topic, const char *name,
                    const char *version, const char *path, const char *remark)
{
    char buffer[4096];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    sym_text_add(&text, name ? name : path ? sym_base_name(path) : "?");
    if (version)
        sym_text_printf(&text, " %s", version);
    if (path)
        sym_text_printf(&text, " (%s)", path);
    if (remark)
        sym_text_printf(&text, ": %s", remark);
    settle(profile);
    if (!tables_add_note(&profile->tables, (struct note){topic, buffer, pid}))
        profile->error = SYM_ENOMEM;
    return profile->error;
}

int profile_add_runtime(struct profile *profile, int32_t pid, const struct sym_runtime *runtime)
{
    const char *state = runtime->state == SYM_RUNTIME_STARTING      ? "still starting"
                        : runtime->state == SYM_RUNTIME_UNSUPPORTED ? "not supported"
                                                                    : NULL;
    return add_note(profile, pid, "runtime", runtime->name, runtime->version, runtime->module,
                    runtime->remedy ? runtime->remedy : state);
}

int profile_add_module(struct profile *profile, int32_t pid, const struct sym_module *module)
{
    return add_note(profile, pid, "module", module->name, module->version, module->path,
                    module->reason ? sym_reason_name(module->reason) : NULL);
}

void profile_add_remedy(struct profile *profile, const struct sym_runtime *runtime)
{
    char buffer[2048];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    if (!runtime->remedy || profile->remedies.entries.count == MOST_REMEDIES)
        return;
    sym_text_printf(&text, "%s: %s", runtime->module ? runtime->module : runtime->name,
                    runtime->remedy);
    intern(&profile->remedies, buffer, text.length);
}

int profile_error(const struct profile *profile)
{
    return profile->error;
}

int profile_flush(struct profile *profile)
{
    settle(profile);
    flush_sink(profile);
    return profile->error;
}

const struct tables *profile_tables(struct profile *profile)
{
    settle(profile);
    return &profile->tables;
}

/* Without a budget, only the functions go. */
static bool trim(struct profile *profile, const uint64_t *budget)
{
    bool drained = !profile->backlog || backlog_drain(profile->backlog, TRIM_PATIENCE_NS);
    if (drained) {
        /* Locations in evicted objects never come again. */
        namer_clear(&profile->namer);
        if (budget)
            sym_context_trim(profile->namer.context, *budget);
        else
            sym_context_trim_functions(profile->namer.context);
    }
    if (profile->backlog)
        backlog_resume(profile->backlog);
    return drained;
}

bool profile_trim(struct profile *profile, uint64_t budget)
{
    return trim(profile, &budget);
}

bool profile_trim_functions(struct profile *profile)
{
    return trim(profile, NULL);
}

static int fail_empty(const struct profile *profile)
{
    if (profile->error == SYM_ENOMEM)
        return message_out_of_memory();
    if (profile->summary.sum.lost.samples)
        return message_error("no samples were recorded: all %llu were lost; " LOST_REMEDY,
                             (unsigned long long)profile->summary.sum.lost.samples);
    return message_error("no samples were recorded: %s",
                         profile->options.why_empty
                             ? profile->options.why_empty
                             : "the target used no CPU time; record for longer, or raise -F");
}

int profile_finish(struct profile *profile)
{
    settle(profile);
    bool is_view = profile->sink->is_view;
    summary_add(&profile->summary, &profile->tables);
    if (!is_view && !profile->summary.sum.samples) {
        int status = fail_empty(profile);
        profile_discard(profile);
        return status;
    }
    backlog_destroy(profile->backlog);
    if (profile->measuring && !meter_tick(&profile->meter, &profile->tables, true))
        profile->error = SYM_ENOMEM;
    int status = profile->sink->finish(profile->sink, &profile->tables);
    if (profile->error == SYM_ENOMEM)
        status = message_out_of_memory();
    if (!status && !is_view && profile->options.kind != PROFILE_SNAPSHOT) {
        summary_print(&profile->summary.sum);
        for (size_t i = 0; i < profile->remedies.entries.count; i++)
            message_info("  %s", (const char *)profile->remedies.entries.items[i].bytes);
    }
    destroy(profile);
    return status;
}

void profile_discard(struct profile *profile)
{
    if (!profile)
        return;
    backlog_destroy(profile->backlog);
    if (profile->sink->discard)
        profile->sink->discard(profile->sink);
    destroy(profile);
}
