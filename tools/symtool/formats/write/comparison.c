#include "formats/write/comparison.h"

#include "formats/write/diff.h"

#include <libsym/kit/clock.h>
#include <math.h>

/* A profile has hundreds of functions, so at two deviations chance alone would colour many. */
#define CLEAR_DEVIATIONS 3
#define LIKE_LENGTHS 1.25 /* two runs that differ by more than this may each be a whole job */

static bool have_one_unit(const struct weighing *a, const struct weighing *b)
{
    const struct measure *x = a->measures, *y = b->measures;
    return a->measure_count == 1 && b->measure_count == 1 &&
           (!x->samples || !y->samples || (x->kind == y->kind && x->unit == y->unit));
}

static void measure_side(struct comparison *comparison, enum diff_side which,
                         const struct weighing *weighing)
{
    struct tables tables = diff_side(weighing->tables, which == BEFORE);
    const struct measure *measure = weighing->measures;
    __auto_type side = &comparison->sides[which];
    double squares = 0;
    for (size_t i = 0; i < tables.totals.count; i++) {
        const struct entry *total = &tables.totals.items[i];
        uint64_t value = weighing_value(weighing, total);
        if (origin_is_on_cpu(tables_origin(&tables, total->origin))) {
            side->cpu += value;
            squares += (double)value * (double)value / (double)total->count;
        }
    }
    side->sum = weighing_sum(weighing);
    side->grain = side->cpu ? squares / (double)side->cpu : 0;
    side->weight = (measure->by_weight ? 1 : (double)measure->mean_weight) /
                   (comparison->measure.kind == MEASURE_TIME ? SYM_SECOND_NS : 1);
    side->seconds = (double)diff_recorded_ns(&tables, which == BEFORE) / SYM_SECOND_NS;
}

struct comparison comparison_of(const struct view *view)
{
    struct weighing before = diff_weighing(view->tables, true);
    struct weighing after = diff_weighing(view->tables, false);
    struct comparison made = {
        .has_total = have_one_unit(&before, &after),
        .has_waits = before.by_state || after.by_state,
        .measure = after.measures->samples ? *after.measures : *before.measures,
    };
    measure_side(&made, BEFORE, &before);
    measure_side(&made, AFTER, &after);
    /* A side with no samples was idle. If it was not recorded either, its total is unknown. */
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        made.has_total &= made.sides[i].sum || made.sides[i].seconds > 0;
        if (!made.sides[i].sum)
            made.sides[i].weight = made.sides[!i].weight;
    }
    made.has_rate = made.has_total && made.measure.kind != MEASURE_SAMPLES &&
                    made.sides[BEFORE].seconds > 0 && made.sides[AFTER].seconds > 0;
    made.basis = view->basis == BASIS_TOTAL && made.has_total ? BASIS_TOTAL
                 : view->basis == BASIS_RATE && made.has_rate ? BASIS_RATE
                                                              : BASIS_SHARE;
    return made;
}

/* What one of the side's values is divided by. */
static double divisor(const struct comparison *comparison, enum basis basis, enum diff_side which)
{
    __auto_type side = &comparison->sides[which];
    if (basis == BASIS_SHARE)
        return (double)SYM_MAX(side->sum, 1);
    return (basis == BASIS_RATE ? side->seconds : 1) / side->weight;
}

/* What one sample adds to a figure. A side that was never on a CPU is taken to have been sampled as
 * often as the other. */
static double step(const struct comparison *comparison, enum basis basis, enum diff_side which)
{
    __auto_type own = &comparison->sides[which];
    __auto_type other = &comparison->sides[!which];
    double grain = own->cpu || !comparison->has_total ? own->grain
                                                      : other->grain * other->weight / own->weight;
    return grain / divisor(comparison, basis, which);
}

/* If nothing changed, both figures are counts of samples around one mean: Poisson's, or for shares
 * binomial. */
struct change comparison_change(const struct comparison *comparison, enum basis basis,
                                uint64_t value, uint64_t before)
{
    struct change change = {(double)before / divisor(comparison, basis, BEFORE),
                            (double)(value - before) / divisor(comparison, basis, AFTER)};
    double first = step(comparison, basis, BEFORE), second = step(comparison, basis, AFTER);
    double variance = change.before * second + change.after * first;
    if (basis == BASIS_SHARE && variance > 0)
        variance *= 1 - variance / (first + second);
    double size = fabs(change.after - change.before);
    bool is_defined =
        basis != BASIS_SHARE || (comparison->sides[BEFORE].sum && comparison->sides[AFTER].sum);
    change.is_clear = is_defined && size > 1e-9 * change.before &&
                      size > CLEAR_DEVIATIONS * sqrt(SYM_MAX(variance, 0));
    return change;
}

bool comparison_is_in_percent(const struct comparison *comparison)
{
    return comparison->basis == BASIS_SHARE ||
           (comparison->basis == BASIS_RATE && comparison->measure.kind == MEASURE_TIME);
}

const char *comparison_number(const struct comparison *comparison, double figure, bool is_signed,
                              bool estimated, char buffer[static AMOUNT_SIZE])
{
    bool is_percent = comparison_is_in_percent(comparison);
    int decimals = comparison->basis != BASIS_TOTAL           ? 1
                   : comparison->measure.kind == MEASURE_TIME ? 3
                                                              : 0;
    snprintf(buffer, AMOUNT_SIZE, is_signed ? "%s%+.*f" : "%s%.*f", estimated ? "~" : "", decimals,
             is_percent ? 100 * figure : figure);
    return buffer;
}

const char *comparison_unit(const struct comparison *comparison, char buffer[static AMOUNT_SIZE])
{
    if (comparison->basis == BASIS_SHARE)
        return "%";
    if (comparison->measure.kind != MEASURE_TIME) {
        snprintf(buffer, AMOUNT_SIZE, " %.80s%s", measure_weight_unit(&comparison->measure),
                 comparison->basis == BASIS_RATE ? "/s" : "");
        return buffer;
    }
    if (comparison->basis == BASIS_TOTAL)
        return " s";
    return comparison->has_waits ? "% of a thread" : "% of a CPU";
}

void comparison_write_caption(struct writer *out, const struct comparison *comparison,
                              enum escape style)
{
    char buffer[AMOUNT_SIZE];
    const char *unit = comparison_unit(comparison, buffer);
    write_string(out, "Figures are in ");
    write_escaped(out, !strcmp(unit, " s") ? "seconds" : unit + (*unit == ' '), style);
    write_string(out, comparison->basis == BASIS_SHARE ? " of each profile." : ".");
    double first = comparison->sides[BEFORE].seconds, second = comparison->sides[AFTER].seconds;
    if (comparison->basis == BASIS_RATE &&
        SYM_MAX(first, second) > LIKE_LENGTHS * SYM_MIN(first, second))
        write_string(out, " If each run is one whole job, give --compare total.");
}

static void describe_part(const struct comparison *comparison, const char *name, uint64_t before,
                          uint64_t after, struct sym_text *text)
{
    struct change change = comparison_change(comparison, comparison->basis, before + after, before);
    char first[AMOUNT_SIZE], second[AMOUNT_SIZE], unit[AMOUNT_SIZE];
    sym_text_printf(text, "%s: %s%s \u2192 %s%s", name,
                    comparison_number(comparison, change.before, false, false, first),
                    comparison_is_in_percent(comparison) ? "%" : "",
                    comparison_number(comparison, change.after, false, false, second),
                    comparison_unit(comparison, unit));
    if (!change.is_clear)
        sym_text_add(text, " (no clear change)");
    else if (before)
        sym_text_printf(text, " (%+.1f%%)", 100 * (change.after / change.before - 1));
}

void comparison_describe_whole(const struct comparison *comparison, struct sym_text *text)
{
    if (!comparison->has_total)
        return;
    struct comparison whole = *comparison;
    if (whole.basis == BASIS_SHARE)
        whole.basis = whole.has_rate ? BASIS_RATE : BASIS_TOTAL;
    __auto_type before = &whole.sides[BEFORE];
    __auto_type after = &whole.sides[AFTER];
    whole.has_waits = false;
    describe_part(&whole, whole.measure.kind == MEASURE_TIME ? "CPU" : "Total", before->cpu,
                  after->cpu, text);
    whole.has_waits = comparison->has_waits;
    if (whole.has_waits)
        describe_part(&whole, "; waiting", before->sum - before->cpu, after->sum - after->cpu,
                      text);
    if (whole.has_rate)
        sym_text_printf(text, ", recorded for %.2f s and %.2f s", before->seconds, after->seconds);
}
