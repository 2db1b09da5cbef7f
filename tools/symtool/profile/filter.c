#include "profile/filter.h"

#include "cli/messages.h"
#include "profile/custom_labels.h"
#include "profile/event_names.h"
#include "profile/tables.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>

#define FIELD(name) offsetof(struct filter_options, name)
#define MOST_LISTED 12

const struct option_spec filter_option_specs[] = {
    {0, "process", "NAME", OPTION_STRINGS, FIELD(processes),
     "keep this process: a name, a pattern such as 'py*', or a PID"},
    {0, "thread", "NAME", OPTION_STRINGS, FIELD(threads), "keep this thread, likewise"},
    {0, "host", "NAME", OPTION_STRINGS, FIELD(hosts), "keep this host"},
    {0, "service", "NAME", OPTION_STRINGS, FIELD(services), "keep this service"},
    {0, "container", "ID", OPTION_STRINGS, FIELD(containers),
     "keep the container whose ID begins so"},
    {0, "label", "KEY=VALUE", OPTION_STRINGS, FIELD(labels),
     "keep the samples with this label, such as namespace=shop"},
    {0, "event", "NAME", OPTION_STRINGS, FIELD(events),
     "keep this event; each of these seven may be repeated"},
    {0, "from", "T", OPTION_STRING, FIELD(from),
     "skip what came before T: 1.5, 200ms or 2m after the first sample"},
    {0, "to", "T", OPTION_STRING, FIELD(to), "skip what came from T on"},
    {0},
};

static const struct {
    const char *noun;
    size_t offset;
    enum label label;
} subjects[] = {
    {"process", FIELD(processes), LABEL_PROCESS},
    {"thread", FIELD(threads), LABEL_THREAD},
    {"host", FIELD(hosts), LABEL_HOST},
    {"service", FIELD(services), LABEL_SERVICE},
    {"container", FIELD(containers), LABEL_CONTAINER},
    {"label", FIELD(labels), LABEL_CUSTOM},
    {"event", FIELD(events), LABEL_EVENT},
};

struct criterion {
    const struct option_strings *wanted;
    bool matched;
    struct sym_map ids;       /* the PIDs or TIDs of the samples that matched */
    struct intern_table seen; /* a few of the other values, for the message if none matches */
};

struct bound {
    uint64_t ns;
    bool absolute; /* on the recording's clock, not from its first sample */
};

/* Of all timed samples, before they are filtered. */
struct extent {
    uint64_t first_ns, last_ns, samples;
    uint64_t period_ns; /* of the latest sample on a CPU */
    uint64_t waits_end_ns;
};

struct filter {
    const struct filter_options *options;
    struct criterion criteria[SYM_COUNT(subjects)];
    struct bound from, to;
    bool offered, kept, in_range;
    uint64_t longest_ns;
    struct coverage coverage;
    bool lacks_coverage; /* some input's is unknown */
    /* Of the input in hand. */
    uint64_t first_ns, untimed;
    struct extent extent;
};

static bool parse_bound(const char *option, const char *text, struct bound *bound)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"m", 60e9}, {"h", 3600e9}};
    if (!text)
        return true;
    bound->absolute = *text == '@';
    const char *number = text + bound->absolute;
    char *unit;
    long double value = strtold(number, &unit);
    for (size_t i = 0; unit > number && value >= 0 && i < SYM_COUNT(units); i++) {
        if (!strcmp(unit, units[i].name) && value * units[i].ns < 1e19) {
            bound->ns = (uint64_t)(value * units[i].ns + 0.5);
            return true;
        }
    }
    message_error("--%s takes a time after the first sample, such as 1.5, 200ms or 2m, or @SECONDS "
                  "on the recording's clock, not '%s'",
                  option, text);
    return false;
}

int filter_create(const struct filter_options *options, struct filter **filter)
{
    struct filter made = {.options = options, .to = {UINT64_MAX, true}};
    *filter = NULL;
    if (!parse_bound("from", options->from, &made.from) ||
        !parse_bound("to", options->to, &made.to))
        return STATUS_USAGE;
    if (made.from.absolute == made.to.absolute && made.from.ns >= made.to.ns) {
        message_error("--to %s leaves no time; give a --to that is later than --from", options->to);
        return STATUS_USAGE;
    }
    for (size_t i = 0; i < options->labels.count; i++) {
        if (!strchr(options->labels.items[i], '=')) {
            message_error("--label takes KEY=VALUE, not '%s'", options->labels.items[i]);
            return STATUS_USAGE;
        }
    }
    for (size_t i = 0; i < SYM_COUNT(subjects); i++)
        made.criteria[i].wanted = (const void *)((const char *)options + subjects[i].offset);
    if (!(*filter = malloc(sizeof made)))
        return message_out_of_memory();
    **filter = made;
    return STATUS_OK;
}

void filter_destroy(struct filter *filter)
{
    for (size_t i = 0; filter && i < SYM_COUNT(subjects); i++) {
        intern_table_free(&filter->criteria[i].seen);
        sym_map_free(&filter->criteria[i].ids);
    }
    free(filter);
}

/* 0 for a label that goes with no ID. */
static int32_t id_of(enum label label, const struct origin *origin)
{
    return label == LABEL_PROCESS ? origin->pid : label == LABEL_THREAD ? origin->tid : 0;
}

static bool matches(const char *wanted, enum label label, const struct origin *origin)
{
    const char *value = origin->labels[label];
    if (value && (!strcmp(wanted, value) || !fnmatch(wanted, value, 0)))
        return true;
    if (label == LABEL_PROCESS || label == LABEL_THREAD) {
        char *end;
        long id = strtol(wanted, &end, 10);
        return id && !*end && id == id_of(label, origin);
    }
    if (!value || !*wanted)
        return false;
    return label == LABEL_CONTAINER ? sym_starts_with(value, wanted)
                                    : label == LABEL_EVENT && event_is_kind_of(value, wanted);
}

/* The origin's value for the key of a KEY=VALUE, or NULL. */
static const char *value_for(const char *pair, const struct origin *origin,
                             struct custom_label *custom)
{
    size_t length = strcspn(pair, "=");
    for (size_t i = 0; i < LABEL_COUNT; i++)
        if (i != LABEL_CUSTOM && !strncmp(pair, label_name(i), length) && !label_name(i)[length])
            return origin->labels[i];
    for (const char *text = origin->labels[LABEL_CUSTOM]; custom_labels_next(&text, custom);)
        if (!strncmp(pair, custom->key, length) && !custom->key[length])
            return custom->value;
    return NULL;
}

/* Each key must match, in any of the values that are given for it. Returns a pair whose key
 * doesn't, or NULL. A span's scope need not have a key. */
static const char *unmatched_pair(const struct option_strings *pairs, const struct origin *origin,
                                  bool is_scope)
{
    for (size_t i = 0; i < pairs->count; i++) {
        struct custom_label custom;
        const char *value = value_for(pairs->items[i], origin, &custom);
        size_t skip = strcspn(pairs->items[i], "=") + 1;
        bool found = !value && is_scope;
        for (size_t j = 0; value && j < pairs->count; j++)
            found |= !strncmp(pairs->items[i], pairs->items[j], skip) &&
                     (!strcmp(pairs->items[j] + skip, value) ||
                      !fnmatch(pairs->items[j] + skip, value, 0));
        if (!found)
            return pairs->items[i];
    }
    return NULL;
}

static bool meets_pairs(struct criterion *criterion, const struct origin *origin)
{
    const char *pair = unmatched_pair(criterion->wanted, origin, false);
    if (!pair)
        return criterion->matched = true;
    struct custom_label custom;
    const char *value = criterion->matched ? NULL : value_for(pair, origin, &custom);
    if (value && criterion->seen.entries.count <= MOST_LISTED) {
        char own[sizeof custom];
        snprintf(own, sizeof own, "%.*s=%s", (int)strcspn(pair, "="), pair, value);
        intern(&criterion->seen, own, strlen(own));
    }
    return false;
}

static bool matches_any(const struct criterion *criterion, enum label label,
                        const struct origin *origin)
{
    for (size_t i = 0; i < criterion->wanted->count; i++)
        if (matches(criterion->wanted->items[i], label, origin))
            return true;
    return false;
}

static bool meets(struct criterion *criterion, enum label label, const struct origin *origin)
{
    if (label == LABEL_CUSTOM)
        return meets_pairs(criterion, origin);
    if (matches_any(criterion, label, origin)) {
        sym_map_put(&criterion->ids, (uint32_t)id_of(label, origin), 1);
        return criterion->matched = true;
    }
    const char *value = origin->labels[label];
    if (value && !criterion->matched && criterion->seen.entries.count <= MOST_LISTED)
        intern(&criterion->seen, value, strlen(value));
    return false;
}

static bool has_range(const struct filter *filter)
{
    return filter->options->from || filter->options->to;
}

/* A wait is written when it ends, so it may have begun before the first sample. 0 includes it. */
static uint64_t time_of(const struct filter *filter, struct bound bound)
{
    if (bound.absolute || !bound.ns)
        return bound.ns;
    return filter->first_ns + SYM_MIN(bound.ns, UINT64_MAX - filter->first_ns);
}

static bool clip_to_range(struct filter *filter, struct sample *sample)
{
    uint64_t time_ns = sample->time_ns;
    if (!time_ns) {
        filter->untimed++;
        return false;
    }
    if (!filter->first_ns)
        filter->first_ns = time_ns;
    uint64_t since_ns = time_ns - SYM_MIN(time_ns, filter->first_ns);
    filter->longest_ns = SYM_MAX(filter->longest_ns, since_ns + sample_length(sample));
    bool inside = sample_clip(sample, time_of(filter, filter->from), time_of(filter, filter->to));
    filter->in_range |= inside;
    return inside;
}

static void extend(struct extent *extent, const struct sample *sample)
{
    if (!extent->samples++ || sample->time_ns < extent->first_ns)
        extent->first_ns = sample->time_ns;
    uint64_t length_ns = sample_length(sample);
    if (length_ns) {
        extent->waits_end_ns = SYM_MAX(extent->waits_end_ns, sample->time_ns + length_ns);
    } else if (sample->time_ns >= extent->last_ns) {
        extent->last_ns = sample->time_ns;
        extent->period_ns =
            sample->count > 1 ? sample->weight_ns / sample->count : sample->weight_ns;
    }
}

/* N samples have only N - 1 intervals between them, so one more is added. One moment alone says
 * nothing of how long the recording ran. */
static struct coverage estimate_coverage(const struct extent *extent)
{
    uint64_t end_ns = extent->waits_end_ns;
    if (extent->last_ns > extent->first_ns) {
        uint64_t interval_ns = (extent->last_ns - extent->first_ns) / (extent->samples - 1);
        end_ns = SYM_MAX(end_ns, extent->last_ns + SYM_MAX(interval_ns, extent->period_ns));
    }
    return end_ns > extent->first_ns
               ? (struct coverage){extent->first_ns, end_ns, end_ns - extent->first_ns}
               : (struct coverage){0};
}

bool filter_admits(void *user, struct sample *sample)
{
    struct filter *filter = user;
    if (sample->time_ns)
        extend(&filter->extent, sample);
    bool admitted = !has_range(filter) || clip_to_range(filter, sample);
    for (size_t i = 0; i < SYM_COUNT(subjects); i++)
        if (filter->criteria[i].wanted->count)
            admitted &= meets(&filter->criteria[i], subjects[i].label, &sample->origin);
    filter->offered = true;
    filter->kept |= admitted;
    return admitted;
}

/* A span keeps its whole length, which says how slow it was. */
bool filter_admits_span(void *user, const struct origin *scope, const struct span *span)
{
    const struct filter *filter = user;
    for (size_t i = 0; i < SYM_COUNT(subjects); i++) {
        const struct criterion *criterion = &filter->criteria[i];
        enum label label = subjects[i].label;
        int32_t id = id_of(label, scope);
        if (label != LABEL_CUSTOM && criterion->wanted->count && (id || scope->labels[label]) &&
            !matches_any(criterion, label, scope) &&
            !(id && sym_map_get(&criterion->ids, (uint32_t)id)))
            return false;
    }
    return !unmatched_pair(&filter->options->labels, scope, true) &&
           span->end_ns >= time_of(filter, filter->from) &&
           span->begin_ns < time_of(filter, filter->to);
}

/* Where recordings were joined and one was cut short, the stated coverage leaves its samples out.
 */
static void add_coverage(struct filter *filter, struct coverage stated)
{
    const struct extent *extent = &filter->extent;
    bool holds_samples = !extent->samples || (extent->first_ns + SYM_SECOND_NS >= stated.begin_ns &&
                                              extent->last_ns <= stated.end_ns + SYM_SECOND_NS);
    struct coverage own = stated.length_ns && holds_samples ? stated : estimate_coverage(extent);
    own = coverage_clip(own, time_of(filter, filter->from), time_of(filter, filter->to));
    filter->lacks_coverage |= !own.length_ns;
    filter->coverage = coverage_join(filter->coverage, own);
    filter->extent = (struct extent){0};
}

struct coverage filter_coverage(const struct filter *filter)
{
    return filter->lacks_coverage ? (struct coverage){0} : filter->coverage;
}

int filter_end_input(struct filter *filter, const char *name, struct coverage stated)
{
    add_coverage(filter, stated);
    if (filter->untimed && !filter->first_ns)
        return message_error("%s holds no times; leave out --from and --to", name);
    if (filter->untimed)
        message_warning("left out %" PRIu64 " samples of %s that have no time", filter->untimed,
                        name);
    filter->first_ns = filter->untimed = 0;
    return STATUS_OK;
}

static int fail_unmatched(const struct criterion *criterion, const char *noun)
{
    const struct intern_table *seen = &criterion->seen;
    if (!seen->entries.count && !strcmp(noun, "label"))
        return message_error(
            "the input has no label with a key that --label names; see its labels with -f json");
    if (!seen->entries.count)
        return message_error("the input does not name any %s; leave out --%s", noun, noun);
    char buffer[1024];
    struct sym_text known = sym_text_in(buffer, sizeof buffer);
    for (size_t i = 0; i < seen->entries.count; i++)
        sym_text_printf(&known, "%s%s", i ? ", " : "",
                        i < MOST_LISTED ? (const char *)seen->entries.items[i].bytes : "...");
    return message_error("no sample matches --%s %s; the input has: %s", noun,
                         criterion->wanted->items[0], buffer);
}

int filter_judge(const struct filter *filter)
{
    if (filter->kept || !filter->offered)
        return STATUS_OK;
    for (size_t i = 0; i < SYM_COUNT(subjects); i++)
        if (filter->criteria[i].wanted->count && !filter->criteria[i].matched)
            return fail_unmatched(&filter->criteria[i], subjects[i].noun);
    if (has_range(filter) && !filter->in_range)
        return message_error("no sample lies in that time; the samples span %.3f s, and --from and "
                             "--to count from the first",
                             (double)filter->longest_ns / SYM_SECOND_NS);
    return message_error("each filter matches some samples, but none passes them all; drop one");
}

struct event_total {
    const char *name;
    bool is_preferred;
    uint64_t samples;
};

/* A processor with two kinds of core counts each event on two units. */
static bool same_event(const char *a, const char *b)
{
    static const char *const units[] = {"cpu_core/", "cpu_atom/"};
    for (size_t i = 0; i < SYM_COUNT(units); i++)
        if (sym_starts_with(a, units[i]) && sym_starts_with(b, units[!i]))
            return !strcmp(a + strlen(units[i]), b + strlen(units[!i]));
    return a == b;
}

static int compare_merit(const void *left, const void *right)
{
    const struct event_total *a = left, *b = right;
    int order = b->is_preferred - a->is_preferred;
    if (!order)
        order = event_is_cpu_time(b->name) - event_is_cpu_time(a->name);
    if (!order)
        order = (b->samples > a->samples) - (b->samples < a->samples);
    return order ? order : strcmp(a->name, b->name);
}

static bool is_of_event(const void *event, const struct origin *origin)
{
    return !origin->labels[LABEL_EVENT] || same_event(origin->labels[LABEL_EVENT], event);
}

int filter_keep_one_event(const struct filter *filter, struct profile *profile)
{
    if (filter->options->events.count > 1)
        return STATUS_OK;
    const struct tables *tables = profile_tables(profile);
    SYM_VECTOR(struct event_total) events = {0};
    for (size_t i = 0; i < tables->totals.count; i++) {
        const struct entry *total = &tables->totals.items[i];
        const char *name = tables_origin(tables, total->origin)->labels[LABEL_EVENT];
        if (!name)
            continue;
        size_t place = 0;
        while (place < events.count && !same_event(events.items[place].name, name))
            place++;
        if (place == events.count &&
            !sym_vector_push(&events,
                             (struct event_total){name, name == tables->preferred_event})) {
            sym_vector_free(&events);
            return message_out_of_memory();
        }
        events.items[place].samples += total->count;
    }
    if (events.count > 1) {
        sym_vector_sort(&events, compare_merit);
        char buffer[1024];
        struct sym_text others = sym_text_in(buffer, sizeof buffer);
        for (size_t i = 1; i < events.count && i <= MOST_LISTED; i++)
            sym_text_printf(&others, "%s%s (%" PRIu64 ")", i > 1 ? ", " : "", events.items[i].name,
                            events.items[i].samples);
        message_info("showing the event %s (%" PRIu64 " samples); --event picks another: %s",
                     events.items[0].name, events.items[0].samples, buffer);
        profile_keep(profile, is_of_event, events.items[0].name);
    }
    sym_vector_free(&events);
    return STATUS_OK;
}
