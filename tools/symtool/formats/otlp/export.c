/* Adds samples up into rows, and says which profile each belongs to. A profile has one sample type.
 */
#include "formats/otlp/export.h"

#include "formats/otlp/conventions.h"
#include "formats/otlp/links.h"

/* With more distinct ones, as where perf tunes its period, a value is a time and not a count. */
#define MOST_PERIODS 16

struct builder {
    struct otlp_export *export;
    const struct tables *tables;
    const struct entry *entries;
    size_t entry_count;
    struct links links;
    bool counts_cpu_time;
    struct sym_map resources; /* an origin -> its resource + 1 */
    struct sym_map amounts;   /* a profile -> how many samples it has */
    struct intern_table keys; /* of the rows */
};

static bool has_few_periods(const struct builder *builder)
{
    uint64_t periods[MOST_PERIODS];
    size_t count = 0;
    for (size_t i = 0; i < builder->entry_count; i++) {
        const struct entry *entry = &builder->entries[i];
        if (!entry->weight_ns || !origin_is_on_cpu(tables_origin(builder->tables, entry->origin)))
            continue;
        uint64_t period = entry->weight_ns / SYM_MAX(entry->count, 1);
        size_t known = 0;
        while (known < count && periods[known] != period)
            known++;
        if (known == MOST_PERIODS || !period)
            return false;
        periods[known] = period;
        count += known == count;
    }
    return true;
}

static uint32_t resource_of(struct builder *builder, uint32_t id)
{
    uint64_t known = sym_map_get(&builder->resources, id);
    if (known)
        return (uint32_t)(known - 1);
    const struct origin *origin = tables_origin(builder->tables, id);
    struct origin own = {.pid = builder->export->merges_processes ? 0 : origin->pid};
    memcpy(own.labels, origin->labels, (LABEL_PROCESS + 1) * sizeof *own.labels);
    uint32_t resource = intern(&builder->export->resources, &own, sizeof own);
    return resource != NO_ID && sym_map_put(&builder->resources, id, resource + 1) ? resource
                                                                                   : NO_ID;
}

/* The first two types are those of OpenTelemetry's own eBPF profiler, which stores know. */
static struct otlp_profile classify(const struct builder *builder, const struct sample *sample,
                                    uint64_t *value)
{
    const char *event = sample->origin.labels[LABEL_EVENT];
    const char *unit = sample->origin.labels[LABEL_UNIT];
    *value = sample->weight_ns ?: sample->weight ?: sample->count;
    if (sample->weight_ns && !origin_is_on_cpu(&sample->origin))
        return (struct otlp_profile){TYPE_WAITS, "nanoseconds"};
    if (sample->weight_ns && builder->counts_cpu_time) {
        *value = sample->count;
        return (struct otlp_profile){"samples", "count", "cpu", "nanoseconds",
                                     sample->weight_ns / SYM_MAX(sample->count, 1)};
    }
    if (sample->weight_ns)
        return (struct otlp_profile){"cpu", "nanoseconds", "cpu", "nanoseconds"};
    if (!sample->weight)
        return (struct otlp_profile){"samples", "count"};
    if (unit && !strcmp(unit, "bytes"))
        return (struct otlp_profile){event ?: "space", unit, event ?: "space", unit};
    return (struct otlp_profile){unit ?: "events", "count", unit ?: "events", "count"};
}

static bool add_row(struct builder *builder, const struct entry *entry, const struct sample *sample,
                    uint32_t span)
{
    struct otlp_export *export = builder->export;
    struct otlp_row row = {resource_of(builder, entry->origin), NO_ID, entry->origin, entry->stack,
                           span};
    uint64_t value;
    struct otlp_profile profile = classify(builder, sample, &value);
    profile.resource = row.resource;
    row.profile = intern(&export->profiles, &profile, sizeof profile);
    uint32_t key[] = {row.profile, row.origin, row.stack, row.span};
    uint32_t index = intern(&builder->keys, key, sizeof key);
    if (row.resource == NO_ID || row.profile == NO_ID || index == NO_ID ||
        (index == export->rows.count && !sym_vector_push(&export->rows, row)))
        return false;
    uint64_t *sum = &export->rows.items[index].value;
    *sum += SYM_MIN(value, INT64_MAX - *sum);
    return !profile.period_type || profile.period ||
           sym_map_put(&builder->amounts, row.profile,
                       sym_map_get(&builder->amounts, row.profile) + sample->count ?: 1);
}

/* A wait is cut where its link changes. */
static bool add_entry(struct builder *builder, const struct entry *entry)
{
    struct sample sample = tables_sample(builder->tables, entry);
    if (!sample.time_ns)
        return add_row(builder, entry, &sample, NO_ID);
    uint64_t length = SYM_MIN(sample_length(&sample), UINT64_MAX - sample.time_ns);
    for (uint64_t from = sample.time_ns, until;; from = until) {
        uint32_t span = links_find(&builder->links, entry->origin, from, &until);
        struct sample piece = sample;
        if (length)
            sample_clip(&piece, from, until);
        if (!add_row(builder, entry, &piece, span))
            return false;
        if (until >= sample.time_ns + length)
            return true;
    }
}

/* Where values are weights, the period is their mean, by which a reader knows the count. */
static bool set_mean_periods(struct builder *builder)
{
    struct otlp_export *export = builder->export;
    const struct otlp_row *rows = export->rows.items;
    for (size_t first = 0, end; first < export->rows.count; first = end) {
        double sum = 0;
        for (end = first; end < export->rows.count && rows[end].profile == rows[first].profile;
             end++)
            sum += (double)rows[end].value;
        uint64_t samples = sym_map_get(&builder->amounts, rows[first].profile);
        if (!samples)
            continue;
        struct otlp_profile profile =
            *(const struct otlp_profile *)export->profiles.entries.items[rows[first].profile].bytes;
        profile.period = (uint64_t)SYM_MIN(SYM_MAX(sum / (double)samples, 1.0), 1e18);
        uint32_t id = intern(&export->profiles, &profile, sizeof profile);
        if (id == NO_ID)
            return false;
        for (size_t i = first; i < end; i++)
            export->rows.items[i].profile = id;
    }
    return true;
}

static int compare_rows(const void *left, const void *right)
{
    const struct otlp_row *a = left, *b = right;
    uint32_t first[] = {a->resource, a->profile, a->origin, a->stack, a->span};
    uint32_t second[] = {b->resource, b->profile, b->origin, b->stack, b->span};
    for (size_t i = 0; i < SYM_COUNT(first); i++)
        if (first[i] != second[i])
            return first[i] < second[i] ? -1 : 1;
    return 0;
}

bool otlp_export_build(struct otlp_export *export)
{
    const struct tables *tables = export->view.tables;
    bool is_timed = tables->timeline.count;
    struct builder builder = {export, tables,
                              is_timed ? tables->timeline.items : tables->totals.items,
                              is_timed ? tables->timeline.count : tables->totals.count};
    builder.counts_cpu_time = has_few_periods(&builder);
    bool done = links_build(&builder.links, tables) &&
                names_build_for(&export->names, &export->view, otlp_frame_type);
    uint64_t end_ns = tables->last_ns;
    for (size_t i = 0; done && i < builder.entry_count; i++) {
        struct sample sample = tables_sample(tables, &builder.entries[i]);
        end_ns = SYM_MAX(end_ns, sample.time_ns ? sample.time_ns + sample_length(&sample) : 0);
        done = add_entry(&builder, &builder.entries[i]);
    }
    export->time_ns =
        tables->epoch_ns && tables->first_ns ? tables->epoch_ns + tables->first_ns : 0;
    export->duration_ns = end_ns - tables->first_ns;
    sym_vector_sort(&export->rows, compare_rows);
    done = done && !builder.links.window.failed && set_mean_periods(&builder);
    links_free(&builder.links);
    sym_map_free(&builder.resources);
    sym_map_free(&builder.amounts);
    intern_table_free(&builder.keys);
    return done;
}

void otlp_export_free(struct otlp_export *export)
{
    names_free(&export->names);
    intern_table_free(&export->resources);
    intern_table_free(&export->profiles);
    sym_vector_free(&export->rows);
}

static bool finish(struct view *view)
{
    struct otlp_export export = {*view};
    size_t count;
    bool done =
        otlp_export_build(&export) && otlp_export_write(&export, 0, UINT64_MAX, &count, view->out);
    otlp_export_free(&export);
    return done;
}

const struct format otlp_format = {
    .name = "otlp",
    .suffix = ".otlp",
    .wants_timeline = true, /* for links */
    .is_binary = true,
    .finish = finish,
};
