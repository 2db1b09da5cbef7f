#include "spans/stage.h"

#include "cli/messages.h"
#include "profile/sink.h"
#include "spans/filter.h"
#include "spans/placing.h"
#include "spans/traces.h"

#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>

#define FIELD(name) offsetof(struct stage_options, name)
#define MOST_LISTED 12
#define FEW_SAMPLES 10 /* as areFew() in web/src/model/tally.js */

const struct option_spec stage_option_specs[] = {
    {0, "spans", "FILE", OPTION_STRINGS, FIELD(files),
     "add the spans of this OTLP JSON or SkyWalking JSON"},
    {0, "span", "NAME", OPTION_STRINGS, FIELD(names),
     "keep what happened during such spans: a name, or a pattern"},
    {0, "trace", "ID", OPTION_STRINGS, FIELD(traces),
     "keep what happened during this trace; these three may be repeated"},
    {0},
};

struct stage {
    struct sink sink;
    const struct stage_options *options;
    struct profile_options filters;
    struct profile *profile;
    struct traces traces;
    struct tables census;
    bool is_placing, failed;
};

/* One delivery. */
struct passage {
    const struct stage_options *options;
    const struct tables *tables;
    struct profile *profile;
    struct span_filter filter;
    struct sym_map stacks; /* the stage's numbers -> the profile's, plus 1 */
    struct sym_map pids;   /* of the samples that passed */
    SYM_VECTOR(uint32_t) frames;
    uint64_t cpu_samples;
    int error;
};

static bool admit_sample(void *user, struct sample *sample)
{
    struct stage *stage = user;
    if (stage->options->files.count)
        stage->failed |= tables_add_origin(&stage->census, &sample->origin) == NO_ID;
    return !stage->filters.filter || stage->filters.filter(stage->filters.filter_user, sample);
}

static bool admit_span(void *user, const struct origin *scope, const struct span *span)
{
    const struct stage *stage = user;
    return stage->is_placing || !stage->filters.span_filter ||
           stage->filters.span_filter(stage->filters.filter_user, scope, span);
}

int stage_create(const struct stage_options *options, struct profile_options *profile_options,
                 sym_context *context, struct stage **made)
{
    *made = NULL;
    if (!options->files.count && !options->names.count && !options->traces.count)
        return STATUS_OK;
    struct stage *stage = *made = malloc(sizeof *stage);
    if (!stage)
        return message_out_of_memory();
    *stage = (struct stage){{.wants_timeline = true}, options, *profile_options};
    struct profile_options own = *profile_options;
    own.filter = admit_sample;
    own.span_filter = admit_span;
    own.filter_user = stage;
    profile_options->filter = NULL;
    profile_options->span_filter = NULL;
    stage->profile = profile_create(context, &own, &stage->sink);
    int status = stage->profile ? STATUS_OK : message_out_of_memory();
    for (size_t i = 0; !status && i < options->files.count; i++)
        status = traces_read(options->files.items[i], &stage->traces);
    return status;
}

void stage_destroy(struct stage *stage)
{
    if (!stage)
        return;
    profile_discard(stage->profile);
    traces_free(&stage->traces);
    tables_free(&stage->census);
    free(stage);
}

struct profile *stage_entrance(struct stage *stage, struct profile *profile)
{
    return stage ? stage->profile : profile;
}

/* ---- Choosing -------------------------------------------------------------------------------- */

/* Of the traces, or else of the names within the chosen traces. */
static void list_some(const struct passage *passage, bool lists_traces, struct sym_text *list)
{
    const char *listed[MOST_LISTED];
    size_t count = 0;
    for (size_t i = 0; i < passage->tables->spans.count; i++) {
        const struct span *span = &passage->tables->spans.items[i].span;
        const char *text = lists_traces ? span->trace : span->name;
        bool is_new = text && (lists_traces || span_filter_takes_trace(&passage->filter, span));
        for (size_t j = 0; is_new && j < count; j++)
            is_new = listed[j] != text;
        if (!is_new)
            continue;
        sym_text_printf(list, "%s%s", count ? ", " : "", count < MOST_LISTED ? text : "...");
        if (count == MOST_LISTED)
            return;
        listed[count++] = text;
    }
}

static int fail_unmatched(const struct passage *passage)
{
    const struct stage_options *options = passage->options;
    if (!passage->tables->spans.count)
        return message_error("these samples have no spans; record with --control, or give --spans "
                             "FILE");
    char buffer[1024];
    struct sym_text known = sym_text_in(buffer, sizeof buffer);
    list_some(passage, false, &known);
    if (known.length)
        return message_error("no span matches --span %s; the %s has: %s", options->names.items[0],
                             options->traces.count ? "trace" : "input", buffer);
    list_some(passage, true, &known);
    return message_error("no span matches --trace %s; the input has: %s", options->traces.items[0],
                         known.length ? buffer : "no trace IDs");
}

static int open_window(struct passage *passage)
{
    size_t count = 0;
    for (size_t i = 0; i < passage->tables->spans.count; i++) {
        const struct scoped_span *scoped = &passage->tables->spans.items[i];
        if (span_filter_chooses(&passage->filter, &scoped->span)) {
            window_add(&passage->filter.window, scoped);
            count++;
        }
    }
    if (!count)
        return fail_unmatched(passage);
    window_seal(&passage->filter.window);
    uint64_t covered_ns = 0;
    for (size_t i = 0; i < passage->filter.window.any.count; i++)
        covered_ns += passage->filter.window.any.items[i].end_ns -
                      passage->filter.window.any.items[i].begin_ns;
    message_info("showing %zu span%s, over %.3f s", count, count == 1 ? "" : "s",
                 (double)covered_ns / SYM_SECOND_NS);
    return STATUS_OK;
}

/* ---- Delivering ------------------------------------------------------------------------------ */

static uint32_t pass_stack(struct passage *passage, uint32_t id)
{
    uint64_t known = sym_map_get(&passage->stacks, id);
    if (known)
        return (uint32_t)(known - 1);
    struct frame_list stack = tables_stack(passage->tables, id);
    passage->frames.count = 0;
    for (size_t i = 0; i < stack.count; i++) {
        uint32_t frame =
            profile_add_frame(passage->profile, tables_frame(passage->tables, stack.ids[i]));
        if (frame == NO_ID || !sym_vector_push(&passage->frames, frame))
            return NO_ID;
    }
    stack.ids = passage->frames.items;
    uint32_t passed = profile_add_stack(passage->profile, stack);
    return sym_map_put(&passage->stacks, id, (uint64_t)passed + 1) ? passed : NO_ID;
}

static void pass_sample(struct passage *passage, const struct sample *sample, uint32_t stack)
{
    if (sample->weight_ns && origin_is_on_cpu(&sample->origin))
        passage->cpu_samples += sample->count;
    passage->error =
        sym_map_put(&passage->pids, (uint32_t)sample->origin.pid, 1)
            ? profile_add_numbered(passage->profile, sample, pass_stack(passage, stack))
            : SYM_ENOMEM;
}

static void pass_entry(struct passage *passage, const struct entry *entry)
{
    struct sample sample = tables_sample(passage->tables, entry), piece;
    for (uint64_t cursor = 0;
         !passage->error &&
         span_filter_next_piece(&passage->filter, entry->origin, &sample, &cursor, &piece);)
        pass_sample(passage, &piece, entry->stack);
}

static void pass_span(struct passage *passage, const struct scoped_span *scoped)
{
    if (span_filter_keeps(&passage->filter, scoped->scope, &scoped->span))
        passage->error = profile_add_span(
            passage->profile, tables_origin(passage->tables, scoped->scope), &scoped->span);
}

static void pass_usage(struct passage *passage, const struct measurement *measurement)
{
    const struct origin *process = tables_origin(passage->tables, measurement->origin);
    const struct usage *usage = &measurement->usage;
    const struct period *period = periods_find(
        &passage->filter.window.any, usage->time_ns - SYM_MIN(usage->interval_ns, usage->time_ns));
    if (sym_map_get(&passage->pids, (uint32_t)process->pid) &&
        (!span_filter_is_used(&passage->filter) || (period && period->begin_ns < usage->time_ns)))
        passage->error = profile_add_usage(passage->profile, process, usage);
}

/* An error of the output is left for profile_finish() to explain. */
static int pass_all(struct passage *passage)
{
    const struct tables *tables = passage->tables;
    profile_set_epoch(passage->profile, tables->epoch_ns);
    profile_add_losses(passage->profile, tables->lost);
    for (size_t i = 0; !passage->error && i < tables->timeline.count; i++)
        pass_entry(passage, &tables->timeline.items[i]);
    for (size_t i = 0; !passage->error && i < tables->spans.count; i++)
        pass_span(passage, &tables->spans.items[i]);
    for (size_t i = 0; !passage->error && i < tables->measurements.count; i++)
        pass_usage(passage, &tables->measurements.items[i]);
    profile_end_input(passage->profile);
    if (passage->error == SYM_ENOMEM || passage->filter.window.failed)
        return message_out_of_memory();
    if (span_filter_is_used(&passage->filter) && passage->cpu_samples &&
        passage->cpu_samples < FEW_SAMPLES)
        message_info("their CPU time is a rough estimate: it rests on %" PRIu64
                     " sample%s, and each counts for a whole period",
                     passage->cpu_samples, passage->cpu_samples == 1 ? "" : "s");
    return passage->pids.count
               ? STATUS_OK
               : message_error("no sample lies within those spans, on their threads; record with a "
                               "higher -F, or with --mode wall to see waits");
}

int stage_deliver(struct stage *stage, struct profile *profile)
{
    if (!stage)
        return STATUS_OK;
    const struct tables *tables = profile_tables(stage->profile);
    if (stage->failed || profile_flush(stage->profile))
        return message_out_of_memory();
    if (!tables->samples)
        return STATUS_OK; /* the profile says why it is empty */
    profile_add_losses(profile, stage->traces.tables.lost);
    stage->is_placing = true;
    int status = stage->traces.tables.spans.count
                     ? place_spans(&stage->traces, &stage->census, stage->profile)
                     : STATUS_OK;
    if (!status && profile_end_input(stage->profile))
        status = message_out_of_memory();
    struct passage passage = {stage->options,
                              tables,
                              profile,
                              {&stage->options->names, &stage->options->traces, {tables}}};
    if (!status && span_filter_is_used(&passage.filter))
        status = open_window(&passage);
    status = status ? status : pass_all(&passage);
    window_free(&passage.filter.window);
    sym_map_free(&passage.stacks);
    sym_map_free(&passage.pids);
    sym_vector_free(&passage.frames);
    return status;
}
