#include "tracker/budget.h"
#include "unit.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>

#define MB (UINT64_C(1) << 20)
#define HOUR_NS (3600 * SYM_SECOND_NS)

struct workload {
    uint64_t bytes, functions;         /* in use, and so back at once after a trim */
    uint64_t new_bytes, new_functions; /* between two sweeps, and never used again */
};

struct outcome {
    struct sym_stats most;
    unsigned trims;
};

static struct outcome run_for_an_hour(struct workload workload)
{
    struct budget budget = {64 * MB, true};
    struct sym_stats stats = {0};
    struct outcome outcome = {0};
    for (uint64_t now = SYM_SECOND_NS; now < HOUR_NS; now += 2 * SYM_SECOND_NS) {
        stats.bytes = SYM_MAX(stats.bytes, workload.bytes) + workload.new_bytes;
        stats.functions = SYM_MAX(stats.functions, workload.functions) + workload.new_functions;
        outcome.most.bytes = SYM_MAX(outcome.most.bytes, stats.bytes);
        outcome.most.functions = SYM_MAX(outcome.most.functions, stats.functions);
        enum budget_advice advice = budget_advise(&budget, &stats, now);
        if (advice == BUDGET_KEEP)
            continue;
        if (advice == BUDGET_TRIM)
            stats.bytes = 48 * MB;
        else
            stats.functions = 0;
        budget_followed(&budget, advice, &stats, now);
        outcome.trims++;
    }
    return outcome;
}

TEST(code_that_comes_and_goes_levels_off)
{
    struct outcome outcome = run_for_an_hour((struct workload){20 * MB, 500, 0, 200});
    assert_in_range(outcome.most.functions, 8192, 8192 + 200);
}

TEST(files_that_come_and_go_level_off)
{
    struct outcome outcome = run_for_an_hour((struct workload){20 * MB, 0, MB / 4});
    assert_in_range(outcome.most.bytes, 64 * MB, 65 * MB);
    outcome = run_for_an_hour((struct workload){20 * MB, 0, 2 * MB});
    assert_in_range(outcome.most.bytes, 64 * MB, 128 * MB);
}

TEST(what_is_in_use_is_not_built_over_and_over)
{
    assert_in_range(run_for_an_hour((struct workload){400 * MB, 50000}).trims, 0, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_that_comes_and_goes_levels_off),
        cmocka_unit_test(files_that_come_and_go_level_off),
        cmocka_unit_test(what_is_in_use_is_not_built_over_and_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
