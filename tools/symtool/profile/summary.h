/* How far a profile can be trusted. */
#ifndef SYMTOOL_PROFILE_SUMMARY_H
#define SYMTOOL_PROFILE_SUMMARY_H

#include "profile/marks.h"
#include "profile/tables.h"

#include <libsym/kit/text.h>

#define LOST_REMEDY "lower -F, or record fewer processes"
#define THROTTLED_REMEDY "lower -F, or raise kernel.perf_event_max_sample_rate"
#define LATE_REMEDY "--sampler ptrace stops the thread, and so has none."

struct shortfall {
    uint64_t samples;
    uint32_t reason;    /* the commonest */
    const char *module; /* where that is commonest, or NULL */
};

struct summary {
    uint64_t samples;
    struct losses lost;
    struct shortfall incomplete; /* the stack holds a gap */
    struct shortfall unnamed;    /* the innermost frame that views show has no name */
    struct marked marked;        /* some frame has the mark */
};

/* What is said of the samples that have a mark. */
extern const struct mark_wording {
    const char *share;      /* after a percentage */
    const char *of_samples; /* after their number */
    const char *of_profile; /* on its own */
} summary_marks[MARK_COUNT];

struct summary summary_of(const struct tables *tables);

/* Of tables that have been emptied since. All zeros is empty. */
struct running_summary {
    struct summary sum;
    uint64_t most[2];      /* samples that were incomplete and unnamed, in any one of the tables */
    char modules[2][1024]; /* that were to blame there */
};

void summary_add(struct running_summary *running, const struct tables *tables);

/* "1200 samples: 0% lost, 0.2% incomplete, 3.1% unnamed" */
void summary_describe(const struct summary *summary, struct sym_text *text);

/* That line on standard error, and a remedy for each share that is not zero. */
void summary_print(const struct summary *summary);

#endif
