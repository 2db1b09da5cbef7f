#include "formats/write/weighing.h"

#include "profile/event_names.h"

#include <libsym/kit/text.h>
#include <math.h>

/* The weights that a measure's samples have. */
struct weights {
    uint64_t first_weight, first_count;
    bool differ;
    uint64_t weight[2], count[2]; /* of waits, and of samples on a CPU */
};

/* A sum that wrapped would give a small, plausible share. */
static uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

static enum measure_kind kind_of(const struct entry *entry)
{
    return entry->weight_ns ? MEASURE_TIME : entry->weight ? MEASURE_UNIT : MEASURE_SAMPLES;
}

static uint64_t own_weight(const struct entry *entry)
{
    return entry->weight_ns ? entry->weight_ns : entry->weight;
}

static struct measure measure_for(const struct weighing *weighing, const struct entry *entry)
{
    const char *const *labels = tables_origin(weighing->tables, entry->origin)->labels;
    enum measure_kind kind = kind_of(entry);
    return (struct measure){weighing->by_event ? labels[LABEL_EVENT] : NULL,
                            kind == MEASURE_UNIT ? labels[LABEL_UNIT] : NULL, kind};
}

/* A sample with no weight goes with the first measure of its event. Returns the count of measures
 * if none fits. */
static size_t find_measure(const struct weighing *weighing, const struct measure *wanted)
{
    size_t i = 0;
    for (; i < weighing->measure_count; i++) {
        const struct measure *measure = &weighing->measures[i];
        if (measure->event == wanted->event &&
            (wanted->kind == MEASURE_SAMPLES ||
             (measure->kind == wanted->kind && measure->unit == wanted->unit)))
            break;
    }
    return i;
}

static uint32_t measure_of(const struct weighing *weighing, const struct entry *entry)
{
    if (weighing->measure_count == 1)
        return 0;
    struct measure wanted = measure_for(weighing, entry);
    size_t found = find_measure(weighing, &wanted);
    return (uint32_t)SYM_MIN(found, weighing->measure_count - 1);
}

/* Those with weights come first, so that samples with none find them. */
static void list_measures(struct weighing *weighing)
{
    const struct tables *tables = weighing->tables;
    for (int weighted = 1; weighted >= 0; weighted--) {
        for (size_t i = 0; i < tables->totals.count; i++) {
            const struct entry *total = &tables->totals.items[i];
            if ((kind_of(total) != MEASURE_SAMPLES) != weighted)
                continue;
            struct measure wanted = measure_for(weighing, total);
            if (find_measure(weighing, &wanted) < weighing->measure_count)
                continue;
            if (weighing->measure_count < MOST_MEASURES)
                weighing->measures[weighing->measure_count++] = wanted;
            else
                weighing->measures[MOST_MEASURES - 1] = (struct measure){0};
        }
    }
    weighing->measure_count = SYM_MAX(weighing->measure_count, 1);
    for (size_t i = 0; i < weighing->measure_count; i++)
        for (size_t j = 0; j < weighing->measure_count; j++)
            weighing->measures[i].shares_event |=
                i != j && weighing->measures[i].event == weighing->measures[j].event;
}

static void find_categories(struct weighing *weighing)
{
    const struct tables *tables = weighing->tables;
    const char *first_event = NULL;
    struct measure first_weighted = {0};
    bool any_without_event = false, differ = false;
    for (size_t i = 0; i < tables->totals.count; i++) {
        const struct entry *total = &tables->totals.items[i];
        const char *const *labels = tables_origin(tables, total->origin)->labels;
        first_event = first_event ? first_event : labels[LABEL_EVENT];
        any_without_event |= !labels[LABEL_EVENT];
        differ |= labels[LABEL_EVENT] && labels[LABEL_EVENT] != first_event;
        weighing->by_state |= labels[LABEL_STATE] != NULL;
        struct measure own = measure_for(weighing, total);
        if (first_weighted.kind == MEASURE_SAMPLES)
            first_weighted = own;
        differ |= own.kind != MEASURE_SAMPLES &&
                  (own.kind != first_weighted.kind || own.unit != first_weighted.unit);
    }
    /* A sample with no event is one of CPU time. */
    weighing->by_event =
        differ || (any_without_event && first_event && !event_is_cpu_time(first_event));
}

static void note_weight(struct weights *weights, const struct entry *total, bool on_cpu)
{
    uint64_t weight = own_weight(total);
    if (!weights->first_weight) {
        weights->first_weight = weight;
        weights->first_count = total->count;
    }
    weights->differ |= (__uint128_t)weight * weights->first_count !=
                       (__uint128_t)weights->first_weight * total->count;
    weights->weight[on_cpu] = add_saturating(weights->weight[on_cpu], weight);
    weights->count[on_cpu] = add_saturating(weights->count[on_cpu], total->count);
}

static void choose_values(struct weighing *weighing)
{
    const struct tables *tables = weighing->tables;
    struct weights weights[MOST_MEASURES] = {0};
    for (size_t i = 0; i < tables->totals.count; i++) {
        const struct entry *total = &tables->totals.items[i];
        if (kind_of(total) != MEASURE_SAMPLES)
            note_weight(&weights[measure_of(weighing, total)], total,
                        origin_is_on_cpu(tables_origin(tables, total->origin)));
    }
    weighing->by_time = true;
    for (size_t i = 0; i < weighing->measure_count; i++) {
        struct measure *measure = &weighing->measures[i];
        bool on_cpu = weights[i].count[true] != 0;
        /* A wait may be of any length, so waits are shown as times even if they are all equal. */
        measure->by_weight =
            measure->kind != MEASURE_SAMPLES &&
            (weights[i].differ || (weighing->by_state && measure->kind == MEASURE_TIME));
        measure->mean_weight =
            SYM_MAX(weights[i].weight[on_cpu] / SYM_MAX(weights[i].count[on_cpu], 1), 1);
        weighing->by_time &= measure_is_time(measure);
    }
}

struct weighing weighing_of(const struct tables *tables)
{
    struct weighing weighing = {tables};
    find_categories(&weighing);
    list_measures(&weighing);
    choose_values(&weighing);
    for (size_t i = 0; i < tables->totals.count; i++) {
        struct amount amount = weighing_amount(&weighing, &tables->totals.items[i]);
        struct measure *measure = &weighing.measures[amount.measure];
        measure->sum = add_saturating(measure->sum, amount.value);
        measure->samples = add_saturating(measure->samples, tables->totals.items[i].count);
    }
    return weighing;
}

uint64_t weighing_sum(const struct weighing *weighing)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < weighing->measure_count; i++)
        sum = add_saturating(sum, weighing->measures[i].sum);
    return sum;
}

uint64_t measure_weight(const struct measure *measure, const struct entry *entry)
{
    uint64_t weight = own_weight(entry);
    if (!weight && __builtin_mul_overflow(entry->count, measure->mean_weight, &weight))
        return UINT64_MAX;
    return weight;
}

struct amount weighing_amount(const struct weighing *weighing, const struct entry *entry)
{
    struct amount amount = {entry->count, measure_of(weighing, entry),
                            tables_origin(weighing->tables, entry->origin)->flags &
                                ORIGIN_ESTIMATED};
    const struct measure *measure = &weighing->measures[amount.measure];
    if (measure->by_weight) {
        amount.value = measure_weight(measure, entry);
        amount.estimated |= !own_weight(entry);
    }
    return amount;
}

const char *weighing_category(const struct weighing *weighing, const struct entry *entry,
                              char buffer[static CATEGORY_SIZE])
{
    if (!weighing->by_state && !weighing->by_event)
        return NULL;
    const struct origin *origin = tables_origin(weighing->tables, entry->origin);
    const struct measure *measure = &weighing->measures[measure_of(weighing, entry)];
    const char *event = weighing->by_event ? origin->labels[LABEL_EVENT] : NULL;
    const char *state = origin_shown_state(origin), *unit = NULL;
    if (weighing->by_state && !state)
        state = "running";
    if (weighing->by_event && (event ? measure->shares_event : measure->kind == MEASURE_UNIT))
        unit = measure_weight_unit(measure);
    else if (!event && !state)
        event = "cpu";
    snprintf(buffer, CATEGORY_SIZE, "[%.80s%s%.30s%s%.40s]", event ? event : "",
             event && unit ? ", " : "", unit ? unit : "", (event || unit) && state ? ", " : "",
             state ? state : "");
    return buffer;
}

const char *measure_weight_unit(const struct measure *measure)
{
    if (measure->kind == MEASURE_UNIT)
        return measure->unit ? measure->unit : "events";
    return measure->kind == MEASURE_TIME ? "seconds" : "samples";
}

/* Writes `value` as a number with so many decimals. Views write thousands, and printf is slow. */
static char *write_fixed(char *at, uint64_t value, int decimals, bool estimated)
{
    char digits[24], *digit = digits + sizeof digits;
    for (int place = 0; value || place <= decimals; place++, value /= 10) {
        if (place && place == decimals)
            *--digit = '.';
        *--digit = (char)('0' + value % 10);
    }
    if (estimated)
        *at++ = '~';
    at = mempcpy(at, digit, (size_t)(digits + sizeof digits - digit));
    *at = '\0';
    return at;
}

const char *measure_number(const struct measure *measure, uint64_t value, bool estimated,
                           char buffer[static AMOUNT_SIZE])
{
    if (measure_is_time(measure))
        write_fixed(buffer, value / 1000000 + (value % 1000000 >= 500000), 3, estimated);
    else
        write_fixed(buffer, value, 0, estimated);
    return buffer;
}

const char *measure_describe(const struct measure *measure, uint64_t value, bool estimated,
                             char buffer[static AMOUNT_SIZE])
{
    struct sym_text text = {buffer, strlen(measure_number(measure, value, estimated, buffer)),
                            AMOUNT_SIZE};
    sym_text_add_char(&text, ' ');
    sym_text_add(&text, measure_is_time(measure)            ? "s"
                        : value == 1 && !measure->by_weight ? "sample"
                                                            : measure_unit(measure));
    return buffer;
}

const char *percent_describe(uint64_t part, uint64_t whole, bool estimated,
                             char buffer[static AMOUNT_SIZE])
{
    double tenths = whole ? 1000.0 * (double)SYM_MIN(part, whole) / (double)whole : 0;
    write_fixed(buffer, (uint64_t)lrint(tenths), 1, estimated);
    return buffer;
}
