/* Seeded random streams of events, beside a model; and the same with each allocation failing. */
#include "faults/failing.h"
#include "model.h"
#include "unit.h"

#include <string.h>

#define SEEDS 300
#define SCRIPT_SIZE 2400

static struct verdict play_seed(struct play play, uint64_t seed, size_t length)
{
    uint8_t bytes[SCRIPT_SIZE];
    for (size_t i = 0, state = seed; i < length; i++)
        bytes[i] = (uint8_t)next_random(&state);
    struct sym_context_options options = {sizeof options, SYM_CONTEXT_NO_PLUGINS};
    assert_int_equal(sym_context_create(&options, &play.context), 0);
    struct verdict verdict = model_play(&play, bytes, length);
    sym_context_destroy(play.context);
    if (*verdict.problem) {
        failing_print_callers();
        fail_msg("seed %llu: %s", (unsigned long long)seed, verdict.problem);
    }
    return verdict;
}

/* The sums show that the streams held what they are meant to. */
static struct verdict play_seeds(unsigned mishaps)
{
    struct verdict sum = {0};
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct verdict verdict = play_seed((struct play){.mishaps = mishaps}, seed, SCRIPT_SIZE);
        sum.stacks += verdict.stacks;
        sum.named += verdict.named;
        sum.lost += verdict.lost;
        sum.reuses += verdict.reuses;
    }
    print_message("# %zu stacks, %zu with a module, %zu lost; %zu reused PIDs\n", sum.stacks,
                  sum.named, sum.lost, sum.reuses);
    assert_true(sum.named > 5 * SEEDS && sum.reuses > SEEDS / 10);
    return sum;
}

TEST(events_in_order_give_the_truth)
{
    assert_int_equal(play_seeds(0).lost, 0);
}

TEST(so_do_shuffled_and_duplicated_ones)
{
    assert_int_equal(play_seeds(MISHAP_SHUFFLED | MISHAP_DUPLICATED).lost, 0);
}

TEST(a_late_sample_is_lost_if_its_program_has_gone)
{
    assert_true(play_seeds(MISHAP_LATE_SAMPLES).lost > 0);
}

TEST(late_lost_and_duplicated_events_follow_the_model)
{
    play_seeds(MISHAP_LATE);
    play_seeds(MISHAP_LOST);
    play_seeds(MISHAPS_ALL);
}

TEST(each_allocation_may_fail)
{
    const struct play play = {.mishaps = MISHAP_SHUFFLED, failing_enter, failing_leave};
    for (uint64_t seed = 1; seed <= 3; seed++) {
        failing_plan(0, false);
        assert_int_equal(play_seed(play, seed, SCRIPT_SIZE / 2).lost, 0);
        size_t allocations = failing_count(), errors = 0;
        for (size_t number = 1; number <= 2 * allocations; number++) {
            failing_plan((number + 1) / 2, number % 2);
            errors += play_seed(play, seed, SCRIPT_SIZE / 2).errors > 0;
        }
        print_message("# %zu allocations, %zu errors\n", allocations, errors);
        assert_true(errors > allocations);
    }
    failing_plan(0, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_in_order_give_the_truth),
        cmocka_unit_test(so_do_shuffled_and_duplicated_ones),
        cmocka_unit_test(a_late_sample_is_lost_if_its_program_has_gone),
        cmocka_unit_test(late_lost_and_duplicated_events_follow_the_model),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
