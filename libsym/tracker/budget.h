/* When to trim a context, so that its memory levels off without tables being built over and over.
 */
#ifndef TRACKER_BUDGET_H
#define TRACKER_BUDGET_H

#include <libsym/sym.h>
#include <stdbool.h>

/* Zero but for the first two fields is a new one. */
struct budget {
    uint64_t total;
    bool limits_functions; /* for a recording that may be left running */

    /* What the process holds outside the context: the least in this period, and in the last. */
    uint64_t other_bytes[2], period_ns;
    uint64_t needed_bytes, trimmed_ns;
    uint64_t needed_functions, forgot_ns;
};

enum budget_advice { BUDGET_KEEP, BUDGET_TRIM, BUDGET_TRIM_FUNCTIONS };

/* For a budget of the whole process, of which `resident` bytes are in memory now. */
void budget_note_resident(struct budget *budget, uint64_t resident, const struct sym_stats *stats,
                          uint64_t now_ns);
/* The context's share. */
uint64_t budget_bytes(const struct budget *budget);

/* Ask every few seconds. */
enum budget_advice budget_advise(struct budget *budget, const struct sym_stats *stats,
                                 uint64_t now_ns);
/* Tells it that the advice was followed, and what that left. */
void budget_followed(struct budget *budget, enum budget_advice advice,
                     const struct sym_stats *stats, uint64_t now_ns);

#endif
