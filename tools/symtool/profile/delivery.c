/* From the backlog into the tables, and on to the sink. */
#include "profile/conditions.h"
#include "profile/state.h"

#include <libsym/kit/clock.h>

#define SAME_CLOCK_NS SYM_MILLISECOND_NS /* two readings of one clock's epoch differ by less */

static void collect_losses(struct profile *profile)
{
    /* In this order, so that a throttled sample is never counted before it is a lost one. */
    uint64_t throttled = atomic_exchange(&profile->throttled, 0);
    losses_add(&profile->tables.lost, (struct losses){atomic_exchange(&profile->lost, 0), throttled,
                                                      atomic_exchange(&profile->lost_spans, 0)});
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

uint64_t deliver_time(struct profile *profile, uint64_t time_ns)
{
    uint64_t ours = profile->tables.epoch_ns, theirs = profile->input_epoch_ns;
    if (!time_ns || !theirs || SYM_MAX(ours, theirs) - SYM_MIN(ours, theirs) < SAME_CLOCK_NS)
        return time_ns;
    if (theirs > ours || time_ns > ours - theirs)
        return time_ns + theirs - ours;
    move_clock(&profile->tables, theirs);
    return time_ns;
}

static bool note_process(struct profile *profile, uint32_t origin)
{
    if (profile->measuring)
        return meter_watch(&profile->meter, &profile->tables, origin);
    return !profile->options.filter ||
           sym_map_put(&profile->kept_processes, process_key(&profile->tables, origin), origin + 1);
}

static uint32_t add_origin(struct profile *profile, const struct origin *origin, uint32_t stack)
{
    const char *state = origin->labels[LABEL_STATE];
    if (!state || stack == NO_ID || strcmp(state, "lock") != 0 || origin->labels[LABEL_WAIT])
        return tables_add_origin(&profile->tables, origin);
    uint64_t known = sym_map_get(&profile->conditions, stack);
    if (!known) {
        known = 1 + stack_awaits_condition(&profile->tables, stack);
        if (!sym_map_put(&profile->conditions, stack, known))
            return NO_ID;
    }
    struct origin labelled = *origin;
    labelled.labels[LABEL_WAIT] = known > 1 ? "condition" : NULL;
    return tables_add_origin(&profile->tables, &labelled);
}

void deliver_sample(struct profile *profile, const struct sample *sample, uint32_t stack)
{
    struct tables *tables = &profile->tables;
    struct sink *sink = profile->sink;
    struct entry entry = {add_origin(profile, &sample->origin, stack),
                          stack,
                          deliver_time(profile, sample->time_ns),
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

void deliver_locations(void *user, const struct sample *sample,
                       const struct sym_location *locations, size_t count)
{
    struct profile *profile = user;
    deliver_sample(profile, sample,
                   namer_add_locations(&profile->namer, (struct frame_list){0}, locations, count));
}

void deliver_flush(struct profile *profile)
{
    collect_losses(profile);
    if (profile->sink->flush && !profile->sink->flush(profile->sink, &profile->tables))
        profile->error = SYM_EIO;
    if (!profile->sink->wants_timeline)
        profile->tables.measurements.count = profile->tables.spans.count = 0;
}

void deliver_span(void *user, const struct origin *scope, const struct span *span)
{
    struct profile *profile = user;
    struct span moved = *span;
    moved.begin_ns = deliver_time(profile, span->begin_ns);
    moved.end_ns = moved.begin_ns + (span->end_ns - span->begin_ns);
    if (!tables_add_span(&profile->tables, scope, moved))
        profile->error = SYM_ENOMEM;
    if (!profile->sink->wants_timeline && profile->tables.spans.count >= MOST_UNFLUSHED)
        deliver_flush(profile);
}

static uint64_t epoch_now(void)
{
    return sym_clock_ns(CLOCK_REALTIME) - sym_now_ns();
}

static void forget(struct profile *profile)
{
    struct tables fresh = {.epoch_ns = profile->tables.epoch_ns ? epoch_now() : 0};
    summary_add(&profile->summary, &profile->tables);
    meter_move(&profile->meter, &profile->tables, &fresh);
    namer_clear(&profile->namer);
    sym_map_free(&profile->kept_processes);
    sym_map_free(&profile->conditions);
    tables_free(&profile->tables);
    profile->tables = fresh;
}

/* Whether a file may have better names by now. */
static bool names_are_outdated(const struct profile *profile)
{
    atomic_bool *file_came = profile->options.debug_file_came;
    uint64_t stalled_ns = profile->namer.stalled_ns;
    return (file_came && atomic_exchange(file_came, false)) ||
           (stalled_ns && sym_now_ns() > stalled_ns + SYM_SECOND_NS);
}

static void end_batch(void *user)
{
    struct profile *profile = user;
    if (names_are_outdated(profile))
        namer_clear(&profile->namer);
    if (profile->measuring && !meter_tick(&profile->meter, &profile->tables, false))
        profile->error = SYM_ENOMEM;
    deliver_flush(profile);
    if (profile->sink->forgets && profile->sink->forgets(profile->sink, &profile->tables))
        forget(profile);
}

void profile_start_thread(struct profile *profile)
{
    if (profile->options.kind == PROFILE_LIVE && !profile->backlog)
        profile->backlog = backlog_create(
            (struct backlog_consumer){deliver_locations, deliver_span, end_batch, profile});
}

void profile_start(struct profile *profile)
{
    if (profile->sink->start)
        profile->sink->start(profile->sink);
    profile->measuring = true;
    profile->tables.epoch_ns = epoch_now();
    profile_start_thread(profile);
}

void profile_settle(struct profile *profile)
{
    if (profile->backlog)
        backlog_drain(profile->backlog, 0);
    collect_losses(profile);
}
