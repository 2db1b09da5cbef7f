#include "tracker/budget.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>

#define REGROWTH_NS (60 * SYM_SECOND_NS)
#define RELEARNING_NS (5 * SYM_SECOND_NS)
#define PERIOD_NS SYM_SECOND_NS
#define FEWEST_FUNCTIONS 8192
#define FUNCTIONS_PER_NEEDED 4

/* The least of some readings leaves out tables that are being built, and so not counted yet. */
void budget_note_resident(struct budget *budget, uint64_t resident, const struct sym_stats *stats,
                          uint64_t now_ns)
{
    uint64_t other = resident - SYM_MIN(resident, stats->bytes);
    if (now_ns >= budget->period_ns + PERIOD_NS) {
        budget->other_bytes[1] = budget->other_bytes[0];
        budget->other_bytes[0] = other;
        budget->period_ns = now_ns;
    }
    budget->other_bytes[0] = SYM_MIN(budget->other_bytes[0], other);
}

/* Memory swings a little between two readings, so some is held back. */
uint64_t budget_bytes(const struct budget *budget)
{
    uint64_t other = SYM_MIN(budget->other_bytes[0], budget->other_bytes[1]);
    return budget->total - SYM_MIN(other ? other + budget->total / 16 : 0, budget->total / 4 * 3);
}

/* What comes back soon after a trim is in use, even if it is more than the budget. */
static bool is_over(struct budget *budget, uint64_t bytes, uint64_t now_ns)
{
    uint64_t share = budget_bytes(budget);
    if (bytes <= SYM_MAX(share, budget->needed_bytes + share / 4))
        return false;
    if (!budget->trimmed_ns || now_ns > budget->trimmed_ns + REGROWTH_NS)
        return true;
    budget->needed_bytes = bytes;
    return false;
}

/* Likewise for functions. The rest are mostly of code that has gone. */
static bool has_too_many(struct budget *budget, uint64_t functions, uint64_t now_ns)
{
    if (!budget->forgot_ns)
        budget->forgot_ns = now_ns;
    if (now_ns <= budget->forgot_ns + RELEARNING_NS)
        budget->needed_functions = functions;
    return functions > SYM_MAX(FEWEST_FUNCTIONS, FUNCTIONS_PER_NEEDED * budget->needed_functions);
}

enum budget_advice budget_advise(struct budget *budget, const struct sym_stats *stats,
                                 uint64_t now_ns)
{
    if (budget->limits_functions && has_too_many(budget, stats->functions, now_ns))
        return BUDGET_TRIM_FUNCTIONS;
    return is_over(budget, stats->bytes, now_ns) ? BUDGET_TRIM : BUDGET_KEEP;
}

void budget_followed(struct budget *budget, enum budget_advice advice,
                     const struct sym_stats *stats, uint64_t now_ns)
{
    if (advice == BUDGET_TRIM)
        budget->trimmed_ns = now_ns;
    if (advice == BUDGET_TRIM || stats->bytes < budget->needed_bytes)
        budget->needed_bytes = stats->bytes;
    if (!stats->functions)
        budget->forgot_ns = now_ns;
}
