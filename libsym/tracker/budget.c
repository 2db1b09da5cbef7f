#include "tracker/budget.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>

#define REGROWTH_NS (60 * SYM_SECOND_NS)
#define RELEARNING_NS (5 * SYM_SECOND_NS)
#define FEWEST_FUNCTIONS 8192
#define FUNCTIONS_PER_NEEDED 4

/* What comes back soon after a trim is in use, even if it is more than the budget. */
static bool is_over(struct budget *budget, uint64_t bytes, uint64_t now_ns)
{
    if (bytes <= SYM_MAX(budget->bytes, budget->needed_bytes + budget->bytes / 4))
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
