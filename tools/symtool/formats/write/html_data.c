#include "formats/write/diff.h"
#include "formats/write/frames.h"
#include "formats/write/groups.h"
#include "formats/write/html.h"
#include "formats/write/html_columns.h"
#include "formats/write/html_origins.h"
#include "formats/write/html_sources.h"
#include "profile/summary.h"

#include <inttypes.h>

/* As FRAME in web/src/model/profile.js. */
enum page_frame_flags {
    PAGE_INLINED = 1 << 0,
    PAGE_LATE = 1 << 1,
    PAGE_GUESSED = 1 << 2,
    PAGE_FOLDABLE = 1 << 3,
    PAGE_UNNAMED = 1 << 4,
    PAGE_GAP = 1 << 5,
    PAGE_APPROXIMATE = 1 << 6,
    PAGE_AMBIGUOUS = 1 << 7,
};

#define GAP_COLOR 0xf6cfc8

struct document {
    struct writer *out;
    const struct tables *tables;
    struct page_origins origins;
    struct intern_table strings;
    struct sym_map starts; /* clock -> the time of its first sample */
    struct sym_map cells;  /* origin and stack -> index in the totals */
    struct writer scratch;
    bool failed;
};

static int64_t string_number(struct document *document, const char *text)
{
    uint32_t id = intern(&document->strings, text ? text : "", text ? strlen(text) : 0);
    document->failed |= id == NO_ID;
    return id;
}

static const char *file_of(struct document *document, const struct sym_frame *frame)
{
    if (!frame->file || !frame->raw)
        return frame->file;
    document->scratch.length = 0;
    frame_write_file(&document->scratch, frame);
    write_char(&document->scratch, '\0');
    document->failed |= document->scratch.error != 0;
    return document->failed ? NULL : document->scratch.bytes;
}

/* A runtime's name for a function has its package or namespace. The linker's is mangled. */
static const char *full_name(const struct sym_frame *frame)
{
    return frame->kind == SYM_KIND_INTERPRETED || frame->kind == SYM_KIND_JIT ? frame->raw : NULL;
}

static void write_shortfall(struct writer *out, const char *name, struct shortfall shortfall,
                            uint64_t whole, const char *remedy)
{
    char buffer[512] = "";
    struct sym_text cause = sym_text_in(buffer, sizeof buffer);
    if (!remedy)
        sym_text_add(&cause, sym_reason_name(shortfall.reason));
    if (shortfall.module)
        sym_text_printf(&cause, " in %s", shortfall.module);
    write_char(out, '{');
    page_write_member(out, "name", name);
    page_write_member(out, "cause", buffer);
    page_write_member(out, "remedy", remedy ? remedy : sym_reason_remedy(shortfall.reason));
    write_format(out, "\"samples\":%" PRIu64 ",\"whole\":%" PRIu64 "}", shortfall.samples, whole);
}

/* For a shortfall that the page names only where there is some. */
static void write_if_any(struct writer *out, const char *name, uint64_t samples, uint64_t whole,
                         const char *remedy)
{
    if (!samples)
        return;
    write_char(out, ',');
    write_shortfall(out, name, (struct shortfall){samples}, whole, remedy);
}

static void write_quality(struct writer *out, const struct tables *tables)
{
    struct summary summary = summary_of(tables);
    struct losses lost = summary.lost;
    uint64_t due = summary.samples + lost.samples;
    write_string(out, "\"quality\":[");
    write_shortfall(out, "lost", (struct shortfall){lost.samples}, due,
                    lost.samples > lost.throttled ? LOST_REMEDY "." : "all were throttled.");
    write_if_any(out, "throttled", lost.throttled, due,
                 "the kernel withheld these, which count as lost too; " THROTTLED_REMEDY ".");
    write_char(out, ',');
    write_shortfall(out, "incomplete", summary.incomplete, summary.samples, NULL);
    write_char(out, ',');
    write_shortfall(out, "unnamed", summary.unnamed, summary.samples, NULL);
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        write_if_any(out, summary_marks[mark].share, summary.marked.parts[mark], summary.samples,
                     summary_marks[mark].of_profile);
    write_format(out, "],\"lostSpans\":%" PRIu64, lost.spans);
}

static int page_flags(const struct sym_frame *frame)
{
    return (frame->flags & SYM_FRAME_INLINED ? PAGE_INLINED : 0) |
           (frame->flags & SYM_FRAME_LATE ? PAGE_LATE : 0) |
           (frame->flags & SYM_FRAME_GUESSED ? PAGE_GUESSED : 0) |
           (frame->flags & SYM_FRAME_APPROXIMATE ? PAGE_APPROXIMATE : 0) |
           (frame->flags & SYM_FRAME_AMBIGUOUS ? PAGE_AMBIGUOUS : 0) |
           (frame_is_shown(frame, true) ? 0 : PAGE_FOLDABLE) |
           (frame->function ? 0 : PAGE_UNNAMED) | (frame->kind == SYM_KIND_GAP ? PAGE_GAP : 0);
}

static void write_functions(struct document *document, const struct names *names)
{
    enum { NAME, FULL_NAME, LANGUAGE, COLOR, HASH, MORE_HASH };
    struct column columns[] = {{"name"}, {"fullName"}, {"language"}, {"color"},
                               {"hash"}, {"moreHash"}, {0}};
    for (size_t i = 0; i < names->functions.count; i++) {
        const struct named_function *function = &names->functions.items[i];
        const struct sym_frame *frame = function->frame;
        bool is_gap = frame->kind == SYM_KIND_GAP;
        uint64_t hash = names_fingerprint(function);
        column_add(&columns[NAME], string_number(document, function->label));
        column_add(&columns[FULL_NAME], string_number(document, full_name(frame)));
        column_add(&columns[LANGUAGE], string_number(document, is_gap ? "gap" : frame->language));
        column_add(&columns[COLOR], is_gap ? GAP_COLOR : frame->color & 0xffffff);
        column_add(&columns[HASH], (int64_t)(hash & INT32_MAX));
        column_add(&columns[MORE_HASH], (int64_t)(hash >> 33));
    }
    page_write_table(document->out, "functions", columns);
}

static void write_frames(struct document *document)
{
    enum { MODULE, SOURCE, REMEDY, FUNCTION, LINE, FLAGS };
    struct column columns[] = {{"module"}, {"file"},  {"remedy"}, {"function"},
                               {"line"},   {"flags"}, {0}};
    struct names names = {0};
    document->failed |= !names_build(&names, document->tables);
    for (uint32_t id = 0; !document->failed && id < document->tables->frames.entries.count; id++) {
        const struct sym_frame *frame = tables_frame(document->tables, id);
        const char *texts[] = {
            [MODULE] = frame->module,
            [SOURCE] = file_of(document, frame),
            [REMEDY] = frame->function || !frame->reason ? NULL : sym_reason_remedy(frame->reason),
        };
        for (size_t i = 0; i < SYM_COUNT(texts); i++)
            column_add(&columns[i], string_number(document, texts[i]));
        column_add(&columns[FUNCTION], names_function(&names, id));
        column_add(&columns[LINE], frame->line);
        column_add(&columns[FLAGS], page_flags(frame));
    }
    page_write_table(document->out, "frames", columns);
    if (!document->failed)
        write_functions(document, &names);
    names_free(&names);
}

static void write_stacks(struct document *document)
{
    enum { END, FOLDS, FRAMES };
    struct column columns[] = {{"end"}, {"folds"}, {"frames"}, {0}};
    struct view folding = {.tables = document->tables};
    for (uint32_t id = 0; id < document->tables->stacks.entries.count; id++) {
        struct frame_list stack = tables_stack(document->tables, id);
        for (size_t i = stack.count; i--;)
            column_add(&columns[FRAMES], stack.ids[i]);
        column_add(&columns[END], (int64_t)columns[FRAMES].count);
        column_add(&columns[FOLDS], view_folds(&folding, stack));
    }
    page_write_table(document->out, "stacks", columns);
}

static uint64_t cell_key(const struct entry *entry)
{
    return (uint64_t)entry->origin << 32 | entry->stack;
}

static void write_cells(struct document *document)
{
    enum { ORIGIN, STACK };
    struct column columns[] = {{"origin"}, {"stack"}, {0}};
    for (size_t i = 0; i < document->tables->totals.count; i++) {
        const struct entry *total = &document->tables->totals.items[i];
        uint32_t origin = page_origins_add(&document->origins, total);
        document->failed |= origin == NO_ID;
        column_add(&columns[ORIGIN], origin);
        column_add(&columns[STACK], total->stack);
        document->failed |= !sym_map_put(&document->cells, cell_key(total), i + 1);
    }
    page_write_table(document->out, "cells", columns);
}

/* Without the time of day, hosts' clocks have nothing in common, so each host's time counts from
 * its own first sample. */
static uint64_t clock_key(const struct document *document, uint32_t origin)
{
    if (document->tables->epoch_ns)
        return 0;
    return (uintptr_t)tables_origin(document->tables, origin)->labels[LABEL_HOST];
}

/* Says whether every sample has a time. */
static bool find_starts(struct document *document)
{
    for (size_t i = 0; i < document->tables->timeline.count; i++) {
        const struct entry *sample = &document->tables->timeline.items[i];
        uint64_t clock = clock_key(document, sample->origin);
        uint64_t start = sym_map_get(&document->starts, clock);
        if (!sample->time_ns)
            return false;
        if (!start || sample->time_ns < start)
            document->failed |= !sym_map_put(&document->starts, clock, sample->time_ns);
    }
    return document->tables->timeline.count;
}

static int64_t microseconds_from_start(const struct document *document, uint32_t origin,
                                       uint64_t time_ns)
{
    /* Each time of day is rounded down by itself, so that a range of whole microseconds holds the
     * same samples in the page as in a server's query. */
    uint64_t fraction_ns = document->tables->epoch_ns % 1000;
    uint64_t start_ns = sym_map_get(&document->starts, clock_key(document, origin));
    return (int64_t)((time_ns + fraction_ns) / 1000 - (start_ns + fraction_ns) / 1000);
}

static bool has_weights(const struct tables *tables)
{
    for (size_t i = 0; i < tables->totals.count; i++)
        if (tables->totals.items[i].weight)
            return true;
    return false;
}

static void write_samples(struct document *document)
{
    enum { CELL, AT, COUNT, TIME, WEIGHT };
    struct column columns[] = {{"cell"}, {"at"}, {"count"}, {"time"}, {"weight"}, {0}};
    const struct tables *tables = document->tables;
    bool timed = find_starts(document), weighed = has_weights(tables);
    const struct entry *samples = timed ? tables->timeline.items : tables->totals.items;
    for (size_t i = 0; i < (timed ? tables->timeline.count : tables->totals.count); i++) {
        const struct entry *sample = &samples[i];
        struct entry filled;
        if (!sample->weight_ns && !sample->weight) {
            filled = page_origins_weigh(&document->origins, sample);
            sample = &filled;
        }
        column_add(&columns[CELL], (int64_t)sym_map_get(&document->cells, cell_key(sample)) - 1);
        column_add(&columns[AT],
                   timed ? microseconds_from_start(document, sample->origin, sample->time_ns) : -1);
        column_add(&columns[COUNT], (int64_t)sample->count);
        column_add(&columns[TIME], (int64_t)sample->weight_ns);
        if (weighed)
            column_add(&columns[WEIGHT], (int64_t)sample->weight);
    }
    page_write_table(document->out, "samples", columns);
    uint64_t start_ns = tables->epoch_ns + sym_map_get(&document->starts, 0);
    uint64_t start_us = timed && tables->epoch_ns ? start_ns / 1000 : 0;
    write_format(document->out, ",\n\"started\":%" PRIu64 ".%03" PRIu64, start_us / 1000,
                 start_us % 1000);
}

static void write_usage(struct document *document)
{
    enum { ORIGIN, AT, SPAN, CPU, MEMORY };
    struct column columns[] = {{"origin"}, {"at"}, {"span"}, {"cpu"}, {"memory"}, {0}};
    for (size_t i = 0; i < document->tables->measurements.count; i++) {
        uint32_t origin = document->tables->measurements.items[i].origin;
        const struct usage *usage = &document->tables->measurements.items[i].usage;
        if (!sym_map_get(&document->starts, clock_key(document, origin)))
            continue;
        column_add(&columns[ORIGIN], origin);
        column_add(&columns[AT], microseconds_from_start(document, origin, usage->time_ns));
        column_add(&columns[SPAN], (int64_t)(usage->interval_ns / 1000));
        column_add(&columns[CPU], (int64_t)(usage->cpu_ns / 1000));
        column_add(&columns[MEMORY], (int64_t)usage->memory_bytes);
    }
    page_write_table(document->out, "usage", columns);
}

/* The origin whose clock a span is on, or NO_ID. One that names no host needs there to be only one
 * clock. */
static uint32_t clock_of_span(const struct document *document, uint32_t scope)
{
    const struct tables *tables = document->tables;
    if (sym_map_get(&document->starts, clock_key(document, scope)))
        return scope;
    bool is_anywhere = !tables_origin(tables, scope)->labels[LABEL_HOST];
    return is_anywhere && document->starts.count == 1 ? tables->timeline.items[0].origin : NO_ID;
}

static void write_spans(struct document *document)
{
    enum { NAME, TRACE, SCOPE, AT, LENGTH, UNENDED };
    struct column columns[] = {{"name"},   {"trace"},   {"scope"}, {"at"},
                               {"length"}, {"unended"}, {0}};
    struct writer *out = document->out;
    struct sym_map scopes = {0}; /* origin -> its place in the list + 1 */
    write_string(out, ",\n\"scopes\":[");
    for (size_t i = 0; i < document->tables->spans.count && writer_flush_if_full(out); i++) {
        const struct span *span = &document->tables->spans.items[i].span;
        uint32_t scope = document->tables->spans.items[i].scope;
        uint32_t clock = clock_of_span(document, scope);
        if (clock == NO_ID)
            continue;
        if (!sym_map_get(&scopes, scope)) {
            write_string(out, scopes.count ? "," : "");
            page_write_scope(out, tables_origin(document->tables, scope));
            document->failed |= !sym_map_put(&scopes, scope, scopes.count + 1);
        }
        column_add(&columns[NAME], string_number(document, span->name));
        column_add(&columns[TRACE], string_number(document, span->trace));
        column_add(&columns[SCOPE], (int64_t)sym_map_get(&scopes, scope) - 1);
        column_add(&columns[AT], microseconds_from_start(document, clock, span->begin_ns));
        column_add(&columns[LENGTH], (int64_t)((span->end_ns - span->begin_ns) / 1000));
        column_add(&columns[UNENDED], (span->flags & SPAN_UNENDED) != 0);
    }
    write_char(out, ']');
    page_write_table(out, "spans", columns);
    sym_map_free(&scopes);
}

static void write_strings(struct document *document)
{
    struct writer *out = document->out;
    write_string(out, ",\n\"strings\":[");
    for (size_t i = 0; i < document->strings.entries.count && writer_flush_if_full(out); i++) {
        write_string(out, i ? "," : "");
        page_write_text(out, document->strings.entries.items[i].bytes);
    }
    write_char(out, ']');
}

/* What the page shows until its reader chooses otherwise. */
static void write_defaults(const struct view *view)
{
    static const char *const groupings[] = {
        [BY_FUNCTION] = "function", [BY_LINE] = "line", [BY_FILE] = "file", [BY_MODULE] = "module"};
    static const char *const bases[] = {
        [BASIS_RATE] = "rate", [BASIS_TOTAL] = "total", [BASIS_SHARE] = "share"};
    struct writer *out = view->out;
    write_format(out, "\"showInternal\":%s,\"languages\":[",
                 view->show_internal ? "true" : "false");
    for (size_t i = 0; view->languages && i < view->languages->count; i++) {
        write_string(out, i ? "," : "");
        page_write_text(out, view->languages->items[i]);
    }
    write_string(out, "],");
    page_write_member(out, "grouping", groupings[view->grouping]);
    page_write_member(out, "basis", bases[view->basis]);
}

bool html_write_data(const struct view *view)
{
    struct writer *out = view->out;
    struct document document = {out, view->tables};
    if (!page_origins_init(&document.origins, view->tables)) {
        page_origins_free(&document.origins);
        return false;
    }
    string_number(&document, NULL); /* so that 0 is the empty string */
    write_char(out, '{');
    write_defaults(view);
    write_format(out, "\"isComparison\":%s,", diff_is_comparison(view->tables) ? "true" : "false");
    write_format(out, "\"recorded\":{\"before\":%" PRIu64 ",\"after\":%" PRIu64 "},",
                 diff_recorded_ns(view->tables, true), diff_recorded_ns(view->tables, false));
    page_write_member(out, "title", view->title ? view->title : "Profile");
    write_quality(out, view->tables);
    write_frames(&document);
    write_stacks(&document);
    write_cells(&document);
    page_write_origins(out, &document.origins);
    write_samples(&document);
    write_usage(&document);
    write_spans(&document);
    document.failed |= !page_write_sources(view);
    write_strings(&document);
    write_char(out, '}');
    page_origins_free(&document.origins);
    intern_table_free(&document.strings);
    sym_map_free(&document.starts);
    sym_map_free(&document.cells);
    writer_free(&document.scratch);
    return !document.failed;
}
