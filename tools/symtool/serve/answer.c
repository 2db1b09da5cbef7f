#include "serve/answer.h"

#include "formats/write/diff.h"
#include "serve/excerpt.h"
#include "store/load.h"

#include <errno.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <sys/utsname.h>

/* What a browser handles with ease, and what fits in memory if every stack differs. */
#define MOST_PAGE_SAMPLES 250000
#define MOST_SUMMED_SAMPLES 2000000

/* The part of the range that has samples. */
static void describe_range(struct sym_text *title, const struct tables *tables)
{
    char texts[2][32];
    if (!tables->totals.count) {
        sym_text_add(title, tables->coverage.length_ns ? "no samples" : "not recorded");
        return;
    }
    for (size_t i = 0; i < 2; i++) {
        struct tm utc;
        uint64_t ns = tables->epoch_ns + (i ? tables->last_ns + SYM_SECOND_NS : tables->first_ns);
        gmtime_r(&(time_t){(time_t)(ns / SYM_SECOND_NS)}, &utc);
        strftime(texts[i], sizeof texts[i], "%F %T", &utc);
    }
    size_t day = strlen("2000-01-01 ");
    sym_text_printf(title, "%s to %s UTC", texts[0],
                    texts[1] + (strncmp(texts[0], texts[1], day) ? 0 : day));
}

static void describe(const struct tables *before, const struct tables *after,
                     const struct outcome *outcome, struct sym_text *title)
{
    struct utsname system;
    if (!uname(&system))
        sym_text_printf(title, "%s, ", system.nodename);
    if (before) {
        describe_range(title, before);
        sym_text_add(title, " \u2192 ");
    }
    describe_range(title, after);
    if (outcome->thinning > 1)
        sym_text_printf(title, ", from 1 in %u samples", outcome->thinning);
    char losses[LOSSES_TEXT_SIZE];
    sym_text_add(title, outcome_describe_losses(outcome, losses));
}

static bool gather(struct excerpt *excerpt, const struct query *query, struct time_range range,
                   struct outcome *outcome)
{
    const struct format *format = query->format;
    excerpt->query = query;
    excerpt->range = range;
    excerpt->detail = format->add || format == &pprof_format ? FRAMES_WHOLE : FRAMES_BY_LINE;
    excerpt->keeps_timeline = format->add || (format->wants_timeline && !query->compares);
    if (!format->add)
        excerpt->most_samples = format->wants_timeline ? MOST_PAGE_SAMPLES : MOST_SUMMED_SAMPLES;
    if (!excerpt_gather(excerpt, outcome))
        return false;
    outcome->thinning = SYM_MAX(outcome->thinning, excerpt->thinning);
    return true;
}

static struct view view_of(const struct query *query, const struct tables *tables,
                           struct writer *out)
{
    return (struct view){out,
                         tables,
                         .show_internal = query->show_internal,
                         .languages = query->languages.count ? &query->languages : NULL,
                         .grouping = query->format->has_table ? query->grouping : BY_FUNCTION,
                         .basis = query->basis};
}

/* For a format that takes samples as they come, so that only one file's are ever in memory. */
struct stream {
    struct excerpt excerpt;
    struct view view;
};

static bool drain(struct excerpt *excerpt)
{
    struct view *view = &((struct stream *)excerpt)->view;
    const struct format *format = excerpt->query->format;
    bool done = true;
    for (size_t i = 0; done && i < excerpt->tables.timeline.count; i++)
        done = format->add(view, &excerpt->tables.timeline.items[i]) &&
               writer_flush_if_full(view->out);
    return done && (!format->flush || format->flush(view)) && format->forget(view);
}

static void answer_as_stream(const struct query *query, struct writer *out, struct outcome *outcome)
{
    const struct format *format = query->format;
    struct stream stream = {.excerpt.drain = drain};
    stream.view = view_of(query, &stream.excerpt.tables, out);
    stream.view.state = calloc(1, format->state_size);
    if (!stream.view.state) {
        out->error = ENOMEM;
        return;
    }
    if (gather(&stream.excerpt, query, query->range, outcome) && format->finish &&
        !format->finish(&stream.view))
        out->error = ENOMEM;
    format->free_state(stream.view.state);
    free(stream.view.state);
    excerpt_free(&stream.excerpt);
}

/* `before` is NULL unless `shown` is the comparison of the two. */
static void render(const struct query *query, const struct tables *shown,
                   const struct tables *before, const struct tables *after, struct writer *out,
                   const struct outcome *outcome)
{
    char buffer[384];
    struct sym_text title = sym_text_in(buffer, sizeof buffer);
    describe(before, after, outcome, &title);
    struct view view = view_of(query, shown, out);
    view.title = buffer;
    if (!render_tables(query->format, view))
        out->error = out->error ? out->error : ENOMEM;
}

static void answer_whole(const struct query *query, struct writer *out, struct outcome *outcome)
{
    struct excerpt excerpt = {0};
    if (gather(&excerpt, query, query->range, outcome))
        render(query, &excerpt.tables, NULL, &excerpt.tables, out, outcome);
    excerpt_free(&excerpt);
}

/* One side may be idle, or not recorded. The two are periods of one machine, so processes of
 * different names are never taken for the same. False if the sides measure different things. */
static bool answer_if_alike(const struct query *query, struct writer *out, struct outcome *outcome)
{
    struct excerpt before = {.may_be_empty = true}, after = {0};
    struct tables merged = {0};
    bool are_alike = true, has_before = gather(&before, query, query->before, outcome);
    after.may_be_empty = before.tables.totals.count;
    if (has_before && gather(&after, query, query->range, outcome)) {
        if (!diff_merge(&merged, &before.tables, &after.tables, false))
            out->error = ENOMEM;
        else if ((are_alike = diff_sides_are_alike(&merged)))
            render(query, &merged, &before.tables, &after.tables, out, outcome);
    }
    tables_free(&merged);
    excerpt_free(&before);
    excerpt_free(&after);
    return are_alike;
}

/* If only one side was recorded with --mode wall, what they have in common is the CPU time. */
static void answer_comparison(const struct query *query, struct writer *out,
                              struct outcome *outcome)
{
    if (answer_if_alike(query, out, outcome))
        return;
    struct query on_cpu = *query;
    on_cpu.exact.measure = WANTS_CPU;
    outcome->lost = outcome->damaged = 0;
    if (!answer_if_alike(&on_cpu, out, outcome))
        outcome_fail(outcome, HTTP_BAD_REQUEST, "The two ranges do not measure the same thing.");
}

void answer_query(const struct query *query, struct writer *out, struct outcome *outcome)
{
    outcome->snapshot = query->snapshot;
    if (query->compares)
        answer_comparison(query, out, outcome);
    else if (query->format->add)
        answer_as_stream(query, out, outcome);
    else
        answer_whole(query, out, outcome);
    if (!writer_flush(out))
        outcome_fail(outcome, HTTP_TOO_MUCH,
                     "The answer is too large. Pick a shorter time range, or copy the files.");
}
