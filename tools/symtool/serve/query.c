#include "serve/query.h"

#include "cli/units.h"
#include "formats/write/diff.h"
#include "formats/write/html.h"

#include <ctype.h>
#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>

#define DEFAULT_RANGE_NS (300 * SYM_SECOND_NS)
#define PLAIN_TEXT "text/plain; charset=utf-8"
#define BYTES "application/octet-stream"

static bool write_page_data(struct view *view)
{
    return html_write_data(view);
}

static const struct format page_format = {.wants_timeline = true, .finish = write_page_data};

static const struct {
    const char *name, *media_type;
    const struct format *of_profile, *of_diff;
} formats[] = {
    {"page", "application/json", &page_format, &page_format},
    {"html", "text/html; charset=utf-8", &html_format, &html_format},
    {"svg", "image/svg+xml", &svg_format, &svg_format},
    {"table", PLAIN_TEXT, &table_format, &diff_table_format},
    {"json", "application/jsonl", &json_format, &diff_json_format},
    {"text", PLAIN_TEXT, &text_format},
    {"folded", PLAIN_TEXT, &folded_format},
    {"pprof", BYTES, &pprof_format},
    {"otlp", BYTES, &otlp_format},
    {"speedscope", "application/json", &speedscope_format},
    {"symrec", BYTES, &symrec_format},
};

bool outcome_fail(struct outcome *outcome, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(outcome->error, sizeof outcome->error, format, arguments);
    va_end(arguments);
    outcome->status = status;
    return false;
}

const char *outcome_describe_losses(const struct outcome *outcome,
                                    char text[static LOSSES_TEXT_SIZE])
{
    struct sym_text out = sym_text_in(text, LOSSES_TEXT_SIZE);
    if (outcome->lost)
        sym_text_printf(&out, "; %llu sample%s lost", (unsigned long long)outcome->lost,
                        outcome->lost == 1 ? "" : "s");
    if (outcome->damaged)
        sym_text_printf(&out, ", %llu in damaged files", (unsigned long long)outcome->damaged);
    return text;
}

/* Milliseconds may have up to six decimals, since the page picks ranges by the microsecond. */
static bool parse_precise_moment(const char *text, uint64_t now, uint64_t *ns)
{
    char whole[32];
    const char *point = isdigit((unsigned char)*text) ? strchr(text, '.') : NULL;
    size_t decimals = point ? strspn(point + 1, "0123456789") : 0;
    if (point && (!decimals || decimals > 6 || point[1 + decimals]))
        return false;
    if (point)
        snprintf(whole, sizeof whole, "%.*s", (int)(point - text), text);
    uint64_t ms;
    if (!parse_moment(point ? whole : text, now, &ms))
        return false;
    *ns = ms * SYM_MILLISECOND_NS;
    for (uint64_t i = 1, unit = SYM_MILLISECOND_NS / 10; i <= decimals; i++, unit /= 10)
        *ns += (uint64_t)(point[i] - '0') * unit;
    return true;
}

static bool take_moment(const char *text, uint64_t now, uint64_t *ns, struct outcome *outcome)
{
    return !text || parse_precise_moment(text, now, ns) ||
           outcome_fail(outcome, HTTP_BAD_REQUEST,
                        "A time is milliseconds since 1970, now, or such as now-15m; not '%.80s'.",
                        text);
}

bool time_range_parse(struct time_range *range, const char *from, const char *to, uint64_t now,
                      struct outcome *outcome)
{
    range->to_ns = (now + 1) * SYM_MILLISECOND_NS; /* so that a range may begin now */
    if (!take_moment(to, now, &range->to_ns, outcome))
        return false;
    range->from_ns = range->to_ns - SYM_MIN(range->to_ns, DEFAULT_RANGE_NS);
    if (!take_moment(from, now, &range->from_ns, outcome))
        return false;
    range->from_ms = range->from_ns / SYM_MILLISECOND_NS;
    range->to_ms = (range->to_ns + SYM_MILLISECOND_NS - 1) / SYM_MILLISECOND_NS;
    return range->from_ns < range->to_ns ||
           outcome_fail(outcome, HTTP_BAD_REQUEST, "A time range must end after it begins.");
}

const char *parameter_value(const char *word, const char *key)
{
    size_t length = strlen(key);
    return !strncmp(word, key, length) && word[length] == '=' ? word + length + 1 : NULL;
}

static bool choose_format(struct query *query, const char *name, struct outcome *outcome)
{
    char buffer[128];
    struct sym_text known = sym_text_in(buffer, sizeof buffer);
    for (size_t i = 0; i < SYM_COUNT(formats); i++) {
        query->format = query->compares ? formats[i].of_diff : formats[i].of_profile;
        if (!query->format)
            continue;
        sym_text_printf(&known, "%s%s", i ? ", " : "", formats[i].name);
        if (strcmp(name, formats[i].name) != 0)
            continue;
        snprintf(outcome->media_type, sizeof outcome->media_type, "%s", formats[i].media_type);
        if (query->format == &page_format)
            return true;
        char stamp[32];
        struct tm utc;
        gmtime_r(&(time_t){(time_t)(query->range.from_ms / 1000)}, &utc);
        strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", &utc);
        snprintf(outcome->file_name, sizeof outcome->file_name, "%s-%s%s",
                 query->compares ? "diff" : "profile", stamp, formats[i].of_profile->suffix);
        return true;
    }
    return outcome_fail(outcome, HTTP_BAD_REQUEST, "The format is one of %s; not '%.80s'.", buffer,
                        name);
}

struct texts {
    const char *from, *to, *before_from, *before_to, *format, *internals, *measure, *snapshot;
    const char *by, *compare;
};

static bool take_word(struct query *query, struct texts *texts, const char *word,
                      struct outcome *outcome)
{
    const struct {
        const char *key;
        const char **text;
        struct option_strings *list;
    } parameters[] = {
        {"from", &texts->from},
        {"to", &texts->to},
        {"before_from", query->compares ? &texts->before_from : NULL},
        {"before_to", query->compares ? &texts->before_to : NULL},
        {"format", &texts->format},
        {"internals", &texts->internals},
        {"measure", &texts->measure},
        {"snapshot", &texts->snapshot},
        {"by", &texts->by},
        {"compare", query->compares ? &texts->compare : NULL},
        {"language", .list = &query->languages},
        {"exact", .list = &query->exact.conditions},
        {"process", .list = &query->filter.processes},
        {"thread", .list = &query->filter.threads},
        {"host", .list = &query->filter.hosts},
        {"service", .list = &query->filter.services},
        {"label", .list = &query->filter.labels},
        {"container", .list = &query->filter.containers},
        {"span", .list = &query->spans},
        {"trace", .list = &query->traces},
    };
    for (size_t i = 0; i < SYM_COUNT(parameters); i++) {
        const char *value = parameter_value(word, parameters[i].key);
        struct option_strings *list = parameters[i].list;
        if (!value || !(list || parameters[i].text))
            continue;
        if (list ? list->count == OPTION_MAX_REPEATS : *parameters[i].text != NULL)
            return outcome_fail(outcome, HTTP_BAD_REQUEST, "'%s' is given too often.",
                                parameters[i].key);
        query->is_filtered |= list && list != &query->languages && *value;
        if (*value)
            *(list ? &list->items[list->count++] : parameters[i].text) = value;
        return true;
    }
    return outcome_fail(outcome, HTTP_BAD_REQUEST, "There is no parameter '%.*s'.",
                        (int)SYM_MIN(strcspn(word, "="), 80), word);
}

/* `names` are separated by bars. With no text, the choice is the first. */
static bool take_choice(const char *key, const char *text, const char *names, int *choice,
                        struct outcome *outcome)
{
    const char *name = names;
    for (*choice = 0; text && *name; ++*choice) {
        size_t length = strcspn(name, "|");
        if (strlen(text) == length && !strncmp(text, name, length))
            return true;
        name += length + (name[length] == '|');
    }
    return !text || outcome_fail(outcome, HTTP_BAD_REQUEST, "'%s' is one of %s; not '%.80s'.", key,
                                 names, text);
}

static bool take_exact_filter(struct query *query, const char *measure, struct outcome *outcome)
{
    const struct option_strings *conditions = &query->exact.conditions;
    for (size_t i = 0; i < conditions->count; i++)
        if (!exact_condition_is_valid(conditions->items[i]))
            return outcome_fail(outcome, HTTP_BAD_REQUEST,
                                "'exact' is such as process:java or tid:42; not '%.80s'.",
                                conditions->items[i]);
    int choice;
    if (!take_choice("measure", measure, "all|cpu|waiting", &choice, outcome))
        return false;
    query->exact.measure = (enum wanted_measure)choice;
    query->is_filtered |= choice != WANTS_ALL;
    return true;
}

static bool take_snapshot(struct snapshot *snapshot, const char *text, struct outcome *outcome)
{
    char rest;
    return !text ||
           sscanf(text, "%18" SCNu64 ".%18" SCNu64 ".%18" SCNu64 ".%18" SCNu64 "%c",
                  &snapshot->end_ms, &snapshot->samples, &snapshot->spans, &snapshot->recorded_ms,
                  &rest) == 4 ||
           outcome_fail(outcome, HTTP_BAD_REQUEST,
                        "'snapshot' is the header Symtool-Snapshot of an earlier answer.");
}

static bool take_view(struct query *query, const struct texts *texts, struct outcome *outcome)
{
    int grouping, basis;
    if (!take_choice("by", texts->by, GROUPING_NAMES, &grouping, outcome) ||
        !take_choice("compare", texts->compare, BASIS_NAMES, &basis, outcome))
        return false;
    query->grouping = (enum grouping)grouping;
    query->basis = (enum basis)basis;
    return true;
}

bool query_parse(struct query *query, bool compares, char **words, struct outcome *outcome)
{
    struct texts texts = {0};
    uint64_t now = now_ms();
    *query = (struct query){.compares = compares};
    for (; *words; words++)
        if (!take_word(query, &texts, *words, outcome))
            return false;
    query->show_internal = texts.internals && !strcmp(texts.internals, "1");
    if (texts.internals && !query->show_internal && strcmp(texts.internals, "0") != 0)
        return outcome_fail(outcome, HTTP_BAD_REQUEST, "'internals' is 0 or 1.");
    if (compares && (!texts.before_from || !texts.before_to))
        return outcome_fail(outcome, HTTP_BAD_REQUEST,
                            "A comparison needs 'before_from' and 'before_to'.");
    return take_exact_filter(query, texts.measure, outcome) && take_view(query, &texts, outcome) &&
           take_snapshot(&query->snapshot, texts.snapshot, outcome) &&
           time_range_parse(&query->range, texts.from, texts.to, now, outcome) &&
           time_range_parse(&query->before, texts.before_from, texts.before_to, now, outcome) &&
           choose_format(query, texts.format ? texts.format : "page", outcome);
}
