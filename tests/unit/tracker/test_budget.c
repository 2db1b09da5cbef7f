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

static uint64_t share_after(struct budget *budget, uint64_t other, unsigned readings)
{
    static uint64_t now;
    for (unsigned i = 0; i < readings; i++)
        budget_note_resident(budget, other + 10 * MB, &(struct sym_stats){.bytes = 10 * MB},
                             now += SYM_SECOND_NS / 4);
    return budget_bytes(budget) / MB;
}

TEST(the_context_gets_what_the_rest_of_the_process_leaves)
{
    struct budget budget = {64 * MB};
    assert_int_equal(budget_bytes(&budget), 64 * MB);
    assert_int_equal(share_after(&budget, 20 * MB, 12), 40);
    assert_int_equal(share_after(&budget, 50 * MB, 3), 40); /* a table is being built */
    assert_int_equal(share_after(&budget, 30 * MB, 12), 30);
    assert_int_equal(share_after(&budget, 500 * MB, 12), 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_that_comes_and_goes_levels_off),
        cmocka_unit_test(files_that_come_and_go_level_off),
        cmocka_unit_test(what_is_in_use_is_not_built_over_and_over),
        cmocka_unit_test(the_context_gets_what_the_rest_of_the_process_leaves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
