/* What a comparison compares, and which of its changes are more than sampling noise. The page does
 * the same in web/src/model/comparison.js. */
#ifndef SYMTOOL_FORMATS_WRITE_COMPARISON_H
#define SYMTOOL_FORMATS_WRITE_COMPARISON_H

#include "formats/write/format.h"
#include "formats/write/weighing.h"

#include <libsym/kit/text.h>

enum diff_side { BEFORE, AFTER, SIDE_COUNT };

/* It borrows the merged tables, and needs no freeing. */
struct comparison {
    enum basis basis;
    bool has_total, has_rate; /* whether the sides allow those bases */
    bool has_waits;
    struct measure measure; /* what weights are of, if `has_total` */
    struct {
        double weight;     /* of one of its values: in seconds, the measure's unit or samples */
        double grain;      /* the value of a typical sample on a CPU */
        double seconds;    /* recorded, or 0 */
        uint64_t sum, cpu; /* of all its values, and of those on a CPU */
    } sides[SIDE_COUNT];
};

/* A part of both profiles, on one basis. */
struct change {
    double before, after;
    bool is_clear; /* sampling noise does not explain it */
};

/* Takes the view's basis if the sides allow it, and otherwise shares. */
struct comparison comparison_of(const struct view *view);

/* `value` is a sum over both profiles, of which `before` is the first's. */
struct change comparison_change(const struct comparison *comparison, enum basis basis,
                                uint64_t value, uint64_t before);

/* Whether figures are given in percent: of the profile, or of one CPU or thread. */
bool comparison_is_in_percent(const struct comparison *comparison);

/* A figure of the comparison's basis, with no unit: "12.5", or with `is_signed` "+12.5". */
const char *comparison_number(const struct comparison *comparison, double figure, bool is_signed,
                              bool estimated, char buffer[static AMOUNT_SIZE]);
/* What follows such a number, as "% of a CPU" or " s". Not yet escaped. */
const char *comparison_unit(const struct comparison *comparison, char buffer[static AMOUNT_SIZE]);

/* Such as "Figures are in seconds." */
void comparison_write_caption(struct writer *out, const struct comparison *comparison,
                              enum escape style);

/* The change of the whole, such as "CPU: 88.6% → 25.4% of a CPU (-71.3%)". Nothing if the sides
 * have no unit in common. Not yet escaped. */
void comparison_describe_whole(const struct comparison *comparison, struct sym_text *text);

#endif
