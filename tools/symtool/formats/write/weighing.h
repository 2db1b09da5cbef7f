/* How a view adds samples up. A sample weighs what it stands for, and samples of unlike units are
 * never added together. */
#ifndef SYMTOOL_FORMATS_WRITE_WEIGHING_H
#define SYMTOOL_FORMATS_WRITE_WEIGHING_H

#include "profile/tables.h"

#define CATEGORY_SIZE 160
#define AMOUNT_SIZE 96
#define MOST_MEASURES 32
/* What a view that has only stacks puts above those whose value is an estimate. */
#define ESTIMATED_LABEL "[estimated]"

enum measure_kind {
    MEASURE_SAMPLES, /* no sample has a weight */
    MEASURE_TIME,    /* weight_ns */
    MEASURE_UNIT,    /* weight */
};

/* The samples that can be added together: those of one event and one unit. */
struct measure {
    const char *event; /* NULL unless the weighing is by event */
    const char *unit;  /* of MEASURE_UNIT; NULL if the input names none */
    enum measure_kind kind;
    bool by_weight;       /* values are weights. They are counts if all samples weigh the same. */
    bool shares_event;    /* another measure has this event, so the category names the unit */
    uint64_t mean_weight; /* what a sample with no weight is taken to stand for */
    uint64_t samples, sum;
};

/* It borrows the tables, and needs no freeing. */
struct weighing {
    const struct tables *tables;
    bool by_state; /* some sample has a state */
    bool by_event; /* there are several events or units */
    bool by_time;  /* every value is in nanoseconds */
    /* At least one. If there would be more, the last counts the samples of all the rest. */
    struct measure measures[MOST_MEASURES];
    size_t measure_count;
};

/* What an entry adds to a total. */
struct amount {
    uint64_t value;
    uint32_t measure; /* an index in the weighing's */
    bool estimated;
};

struct weighing weighing_of(const struct tables *tables);

/* Of a total or a sample of the weighing's tables. */
struct amount weighing_amount(const struct weighing *weighing, const struct entry *entry);
/* The sum of all values. It has a meaning only if the measures share a unit. */
uint64_t weighing_sum(const struct weighing *weighing);
/* Its weight, even where the measure's values are counts. */
uint64_t measure_weight(const struct measure *measure, const struct entry *entry);

static inline uint64_t weighing_value(const struct weighing *weighing, const struct entry *entry)
{
    return weighing_amount(weighing, entry).value;
}

/* What a view must show above the entry's stack, such as "[sleep]" or "[page-faults]", or NULL if
 * all samples are alike. Not yet escaped. */
const char *weighing_category(const struct weighing *weighing, const struct entry *entry,
                              char buffer[static CATEGORY_SIZE]);

static inline bool measure_is_time(const struct measure *measure)
{
    return measure->by_weight && measure->kind == MEASURE_TIME;
}

/* What its weights are of: "seconds", "page-faults" or, with none, "samples". Not yet escaped. */
const char *measure_weight_unit(const struct measure *measure);

/* The same of its values. */
static inline const char *measure_unit(const struct measure *measure)
{
    return measure->by_weight ? measure_weight_unit(measure) : "samples";
}

/* "12", or "~1.250" for an estimate of seconds. */
const char *measure_number(const struct measure *measure, uint64_t value, bool estimated,
                           char buffer[static AMOUNT_SIZE]);
/* "12 samples", "~1.250 s" or "9000 page-faults". Not yet escaped. */
const char *measure_describe(const struct measure *measure, uint64_t value, bool estimated,
                             char buffer[static AMOUNT_SIZE]);

/* "12.5", or "~12.5" for an estimate. */
const char *percent_describe(uint64_t part, uint64_t whole, bool estimated,
                             char buffer[static AMOUNT_SIZE]);

#endif
