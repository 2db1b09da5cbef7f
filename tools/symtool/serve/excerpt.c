#include "serve/excerpt.h"

#include "serve/inputs.h"
#include "serve/sieve.h"

#include <libsym/kit/clock.h>

#define MOST_TABLE_BYTES (512U << 20)
#define MOST_SPANS 100000
#define USAGE_POINTS 1000 /* for each process; a longer range has its measurements joined */
#define SAME_CLOCK_NS SYM_MILLISECOND_NS
#define SPAN_DELAY_MS 60000 /* a span is written when it ends, so later files may hold it */

struct gathering;
typedef bool file_visitor(struct gathering *gathering);

struct gathering {
    struct excerpt *excerpt;
    struct filter *filter;
    struct sieve sieve;
    struct inputs inputs;
    file_visitor *visitor;

    /* Of the file in hand. */
    const struct stored_file *file;
    const struct tables *from;
    uint64_t begin_ns, end_ns; /* the range, on its clock */
    uint64_t shift_ns;         /* what puts its times on the excerpt's clock */
    struct copier copier;
    SYM_VECTOR(bool) admitted; /* whether each origin passes the exact filter */

    uint64_t matching, in_range, usage_step_ns, random;
    struct sym_map processes;  /* the PIDs that have samples */
    struct sym_map last_usage; /* origin -> index of its latest measurement + 1 */
};

static uint64_t on_clock(uint64_t ns, uint64_t epoch_ns)
{
    return ns - SYM_MIN(ns, epoch_ns);
}

/* After a reboot the monotonic clock starts again, so each file has its own epoch. */
static bool visit(void *user, const struct stored_file *file, const struct tables *from)
{
    struct gathering *gathering = user;
    struct excerpt *excerpt = gathering->excerpt;
    gathering->file = file;
    gathering->from = from;
    gathering->begin_ns = gathering->end_ns = gathering->shift_ns = 0;
    if (!from->epoch_ns) /* nothing in it has a time of day, but its losses count */
        return gathering->visitor(gathering);
    if (!excerpt->tables.epoch_ns)
        excerpt->tables.epoch_ns = from->epoch_ns;
    gathering->begin_ns = on_clock(excerpt->range.from_ns, from->epoch_ns);
    gathering->end_ns = on_clock(excerpt->range.to_ns, from->epoch_ns);
    gathering->shift_ns = from->epoch_ns - excerpt->tables.epoch_ns;
    if (llabs((int64_t)gathering->shift_ns) < (int64_t)SAME_CLOCK_NS)
        gathering->shift_ns = 0;
    return gathering->visitor(gathering);
}

static bool visit_all(struct gathering *gathering, file_visitor *visitor)
{
    gathering->visitor = visitor;
    return inputs_visit(&gathering->inputs, visit, gathering);
}

/* A time from before the excerpt's clock began, which only a clock that was set back can give,
 * becomes its first. */
static uint64_t shifted(const struct gathering *gathering, uint64_t time_ns)
{
    return (uint64_t)SYM_MAX((int64_t)(time_ns + gathering->shift_ns), 1);
}

/* False if it lies outside the range. */
static bool find_span(const struct gathering *gathering, size_t index, struct span *span)
{
    *span = gathering->from->spans.items[index].span;
    bool is_inside = span->end_ns >= gathering->begin_ns && span->begin_ns < gathering->end_ns;
    span->begin_ns = shifted(gathering, span->begin_ns);
    span->end_ns = shifted(gathering, span->end_ns);
    return is_inside;
}

static bool collect_spans(struct gathering *gathering)
{
    const struct tables *from = gathering->from;
    struct span span;
    for (size_t i = 0; i < from->spans.count; i++)
        if (find_span(gathering, i, &span) &&
            !sieve_collect(&gathering->sieve, tables_origin(from, from->spans.items[i].scope),
                           &span))
            return false;
    return true;
}

static bool focus_sieve(struct gathering *gathering)
{
    const struct tables *from = gathering->from;
    uint64_t first_ns = from->first_ns, last_ns = 0;
    for (size_t i = 0; i < from->timeline.count; i++) {
        struct sample sample = tables_sample(from, &from->timeline.items[i]);
        last_ns = SYM_MAX(last_ns, sample.time_ns + sample_length(&sample));
    }
    for (size_t i = 0; i < from->spans.count; i++) {
        first_ns = SYM_MIN(first_ns, from->spans.items[i].span.end_ns);
        last_ns = SYM_MAX(last_ns, from->spans.items[i].span.end_ns);
    }
    return sieve_focus(&gathering->sieve, from,
                       (struct period){shifted(gathering, first_ns), shifted(gathering, last_ns)});
}

static bool judge_origins(struct gathering *gathering)
{
    gathering->admitted.count = 0;
    for (uint32_t id = 0; id < gathering->from->origins.entries.count; id++)
        if (!sym_vector_push(&gathering->admitted,
                             exact_filter_admits(&gathering->excerpt->query->exact,
                                                 tables_origin(gathering->from, id))))
            return false;
    return true;
}

/* Calls `take`, if there is one, with each sample of the file in hand that passes. */
static bool sift(struct gathering *gathering,
                 bool (*take)(struct gathering *, const struct sample *, uint32_t stack))
{
    const struct tables *from = gathering->from;
    if (!judge_origins(gathering) ||
        (span_filter_is_used(&gathering->sieve.filter) && !focus_sieve(gathering)))
        return false;
    for (size_t i = 0; i < from->timeline.count; i++) {
        const struct entry *entry = &from->timeline.items[i];
        struct sample sample = tables_sample(from, entry), piece;
        if (!sample_clip(&sample, gathering->begin_ns, gathering->end_ns))
            continue;
        gathering->in_range++;
        sample.time_ns = shifted(gathering, sample.time_ns);
        if (!gathering->admitted.items[entry->origin] || !filter_admits(gathering->filter, &sample))
            continue;
        for (uint64_t cursor = 0; span_filter_next_piece(&gathering->sieve.filter, entry->origin,
                                                         &sample, &cursor, &piece);) {
            gathering->matching++;
            if (take && !take(gathering, &piece, entry->stack))
                return false;
        }
    }
    return !gathering->sieve.filter.window.failed;
}

static bool count_samples(struct gathering *gathering)
{
    return sift(gathering, NULL);
}

/* The sequence is fixed, so that a query gives the same answer each time. */
static bool is_drawn(struct gathering *gathering)
{
    gathering->random = gathering->random * UINT64_C(6364136223846793005) + 1;
    return (gathering->random >> 32) * gathering->excerpt->thinning >> 32 == 0;
}

static bool take_sample(struct gathering *gathering, const struct sample *sample, uint32_t stack)
{
    struct excerpt *excerpt = gathering->excerpt;
    struct tables *to = &excerpt->tables;
    if (!is_drawn(gathering))
        return true;
    struct origin origin = sample->origin;
    origin.flags |= excerpt->thinning > 1 ? ORIGIN_ESTIMATED : 0;
    if (excerpt->query->exact.measure == WANTS_CPU && !excerpt->drain)
        origin.labels[LABEL_STATE] = NULL; /* so that a view is that of a CPU recording */
    struct entry entry = {tables_add_origin(to, &origin),
                          copier_copy_stack(&gathering->copier, stack),
                          sample->time_ns,
                          sample->count * excerpt->thinning,
                          sample->weight_ns * excerpt->thinning,
                          sample->weight * excerpt->thinning};
    return entry.origin != NO_ID && entry.stack != NO_ID && tables_add_to_total(to, &entry) &&
           sym_map_put(&gathering->processes, (uint32_t)sample->origin.pid, 1) &&
           (!excerpt->keeps_timeline || sym_vector_push(&to->timeline, entry));
}

static bool join_usage(struct usage *last, const struct usage *next, uint64_t longest_ns)
{
    uint64_t interval_ns = next->time_ns - last->time_ns + last->interval_ns;
    if (interval_ns > longest_ns)
        return false;
    *last = (struct usage){next->time_ns, interval_ns, last->cpu_ns + next->cpu_ns,
                           SYM_MAX(last->memory_bytes, next->memory_bytes)};
    return true;
}

static bool take_usage(struct gathering *gathering, const struct measurement *original)
{
    struct tables *to = &gathering->excerpt->tables;
    const struct origin *process = tables_origin(gathering->from, original->origin);
    struct usage usage = original->usage;
    if (usage.time_ns < gathering->begin_ns || usage.time_ns >= gathering->end_ns ||
        !sym_map_get(&gathering->processes, (uint32_t)process->pid))
        return true;
    usage.time_ns = shifted(gathering, usage.time_ns);
    uint32_t origin = tables_add_origin(to, process);
    uint64_t place = sym_map_get(&gathering->last_usage, origin);
    if (place &&
        join_usage(&to->measurements.items[place - 1].usage, &usage, gathering->usage_step_ns))
        return true;
    return origin != NO_ID &&
           sym_vector_push(&to->measurements, (struct measurement){usage, origin}) &&
           sym_map_put(&gathering->last_usage, origin, to->measurements.count);
}

static int compare_slowest_first(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    uint64_t first = a->end_ns - a->begin_ns, second = b->end_ns - b->begin_ns;
    return (second > first) - (second < first);
}

static void keep_slowest_spans(struct tables *tables)
{
    if (tables->spans.count > MOST_SPANS) {
        sym_vector_sort(&tables->spans, compare_slowest_first);
        tables->spans.count = MOST_SPANS;
    }
}

static bool take_span(struct gathering *gathering, size_t index)
{
    uint32_t id = gathering->from->spans.items[index].scope;
    const struct origin *scope = tables_origin(gathering->from, id);
    struct span span;
    return !find_span(gathering, index, &span) ||
           !span_filter_keeps(&gathering->sieve.filter, id, &span) ||
           !filter_admits_span(gathering->filter, scope, &span) ||
           !exact_filter_admits_scope(&gathering->excerpt->query->exact, scope) ||
           tables_add_span(&gathering->excerpt->tables, scope, span);
}

static bool drain(struct gathering *gathering)
{
    struct excerpt *excerpt = gathering->excerpt;
    bool done = excerpt->drain(excerpt);
    uint64_t epoch_ns = excerpt->tables.epoch_ns;
    tables_free(&excerpt->tables);
    excerpt->tables = (struct tables){.epoch_ns = epoch_ns};
    sym_map_free(&gathering->last_usage);
    return done;
}

/* Rounded up, so that a loss never vanishes. */
static uint64_t part_of(uint64_t count, uint64_t part, uint64_t whole)
{
    return part >= whole ? count
                         : (uint64_t)(((unsigned __int128)count * part + whole - 1) / whole);
}

/* What is lost has no times, so a range that holds part of a file gets its share of it. `found` of
 * the file's samples lie in the range. Its name tells how many samples a damaged file should have,
 * and a range with fewer than its share of those is where they are missing. */
static void take_losses(struct gathering *gathering, uint64_t found)
{
    struct excerpt *excerpt = gathering->excerpt;
    const struct stored_file *file = gathering->file;
    uint64_t readable = gathering->from->timeline.count;
    uint64_t ms = file_overlap_ms(file, excerpt->range.from_ms, excerpt->range.to_ms);
    uint64_t missing = file->samples - SYM_MIN(file->samples, readable);
    uint64_t expected = part_of(file->samples, ms, file->length_ms);
    uint64_t damaged =
        SYM_MAX(expected - SYM_MIN(expected, found), part_of(missing, ms, file->length_ms));
    damaged = SYM_MIN(damaged, missing);
    uint64_t part = readable ? found : ms, whole = readable ? readable : file->length_ms;
    struct losses all = gathering->from->lost;
    struct losses lost = {part_of(all.samples, part, whole) + damaged,
                          part_of(all.throttled, part, whole), part_of(all.spans, part, whole)};
    losses_add(&excerpt->tables.lost, lost);
    losses_add(&excerpt->lost, lost);
    excerpt->damaged += damaged;
}

static bool take_file(struct gathering *gathering)
{
    struct excerpt *excerpt = gathering->excerpt;
    const struct tables *from = gathering->from;
    uint64_t earlier = gathering->in_range;
    gathering->copier = (struct copier){from, &excerpt->tables, excerpt->detail};
    bool done = sift(gathering, take_sample);
    copier_free(&gathering->copier);
    take_losses(gathering, gathering->in_range - earlier);
    for (size_t i = 0; done && excerpt->keeps_timeline && i < from->measurements.count; i++)
        done = take_usage(gathering, &from->measurements.items[i]);
    for (size_t i = 0; done && excerpt->keeps_timeline && i < from->spans.count; i++)
        done = take_span(gathering, i);
    if (excerpt->drain)
        return done && drain(gathering);
    keep_slowest_spans(&excerpt->tables);
    return done && tables_bytes(&excerpt->tables) < MOST_TABLE_BYTES;
}

/* The files' names tell how many samples there are, but only reading them how many pass a filter.
 */
static bool plan(struct gathering *gathering)
{
    struct excerpt *excerpt = gathering->excerpt;
    double samples = 0;
    uint64_t recorded_ms = 0;
    excerpt->thinning = 1;
    if (!excerpt->most_samples)
        return true;
    for (size_t i = 0; i < gathering->inputs.files.count; i++) {
        const struct stored_file *file = &gathering->inputs.files.items[i];
        uint64_t ms = file_overlap_ms(file, excerpt->range.from_ms, excerpt->range.to_ms);
        samples += (double)file->samples * (double)ms / (double)file->length_ms;
        recorded_ms += ms;
    }
    gathering->usage_step_ns = recorded_ms * SYM_MILLISECOND_NS / USAGE_POINTS;
    if (samples > (double)excerpt->most_samples && excerpt->query->is_filtered) {
        if (!visit_all(gathering, count_samples))
            return false;
        samples = (double)gathering->matching;
    }
    excerpt->thinning += (uint32_t)SYM_MIN(samples / (double)excerpt->most_samples, 1e9);
    return true;
}

static bool gather(struct gathering *gathering, struct outcome *outcome)
{
    struct excerpt *excerpt = gathering->excerpt;
    int error = inputs_find(&gathering->inputs, excerpt->range.from_ms,
                            excerpt->range.to_ms + SPAN_DELAY_MS, &outcome->snapshot);
    if (error)
        return outcome_fail(outcome, HTTP_BROKEN, "Cannot read the recordings: %s.",
                            strerror(error));
    if ((span_filter_is_used(&gathering->sieve.filter) && !visit_all(gathering, collect_spans)) ||
        !plan(gathering) || !visit_all(gathering, take_file))
        return outcome_fail(outcome, HTTP_TOO_MUCH,
                            "That needs too much memory. Pick a shorter time range.");
    outcome->lost += excerpt->lost.samples;
    outcome->damaged += excerpt->damaged;
    struct coverage coverage = inputs_coverage(&gathering->inputs, excerpt->range);
    uint64_t epoch_ns = excerpt->tables.epoch_ns;
    excerpt->tables.coverage =
        (struct coverage){on_clock(coverage.begin_ns, epoch_ns),
                          on_clock(coverage.end_ns, epoch_ns), coverage.length_ns};
    if (gathering->processes.count || excerpt->may_be_empty)
        return true;
    char losses[LOSSES_TEXT_SIZE];
    return outcome_fail(outcome, HTTP_NOT_FOUND, "%s%s.",
                        gathering->in_range ? "No sample of that time range passes the filters"
                                            : "There are no samples in that time range",
                        outcome_describe_losses(outcome, losses));
}

bool excerpt_gather(struct excerpt *excerpt, struct outcome *outcome)
{
    struct gathering gathering = {
        .excerpt = excerpt,
        .inputs.live = excerpt->query->current,
        .sieve.filter = {&excerpt->query->spans, &excerpt->query->traces}};
    bool done = filter_create(&excerpt->query->filter, &gathering.filter)
                    ? outcome_fail(outcome, HTTP_BAD_REQUEST, "The filters are not valid.")
                    : gather(&gathering, outcome);
    filter_destroy(gathering.filter);
    sieve_free(&gathering.sieve);
    inputs_free(&gathering.inputs);
    sym_vector_free(&gathering.admitted);
    sym_map_free(&gathering.processes);
    sym_map_free(&gathering.last_usage);
    return done;
}

void excerpt_free(struct excerpt *excerpt)
{
    tables_free(&excerpt->tables);
}
