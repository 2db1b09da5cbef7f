/* The count of throttled samples. `tools/dev release-check throttling` has a real kernel throttle.
 */
#include "sampler/perf/throttle.h"
#include "unit.h"

#include <unistd.h>

#define MICROSECOND_NS UINT64_C(1000)
#define PERIOD_NS (100 * MICROSECOND_NS)

static struct sampler sampler;

static struct throttle create(bool follows_threads)
{
    struct throttle throttle;
    sampler = (struct sampler){.period_ns = PERIOD_NS};
    throttle_init(&throttle, &sampler, follows_threads);
    assert_in_range(throttle.tick_ns, SYM_MILLISECOND_NS, 10 * SYM_MILLISECOND_NS);
    throttle.tick_ns = 4 * SYM_MILLISECOND_NS;
    return throttle;
}

TEST(only_a_targets_time_counts)
{
    struct throttle throttle = create(false);
    throttle_take(&throttle, 3000 * MICROSECOND_NS, 0);
    assert_int_equal(sampler.throttled, 0);
    throttle_take(&throttle, 3000 * MICROSECOND_NS, 2);
    assert_int_equal(sampler.throttled, 30);
    throttle_take(&throttle, 3000 * MICROSECOND_NS, 1);
    assert_int_equal(sampler.throttled, 45);
    throttle_take(&throttle, 900000 * MICROSECOND_NS, 1); /* the CPU fell idle, and had no tick */
    assert_int_equal(sampler.throttled, 65);
    assert_int_equal(sampler.lost, 65);
}

TEST(fractions_add_up)
{
    struct throttle throttle = create(false);
    throttle_take(&throttle, 150 * MICROSECOND_NS, 2);
    throttle_take(&throttle, 50 * MICROSECOND_NS, 2);
    assert_int_equal(sampler.throttled, 2);
}

TEST(a_thread_misses_no_more_than_its_cpu_time)
{
    struct throttle throttle = create(true);
    throttle_take(&throttle, 3000 * MICROSECOND_NS, 2);
    int ends[2];
    const uint64_t counts[] = {0, 14 * PERIOD_NS, 0}; /* as a read of its event gives them */
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], counts, sizeof counts), sizeof counts);
    const struct rings rings = {.events = {.items = ends, .count = 1}};
    sampler.paused = true;
    throttle_settle(&throttle, &rings, 4);
    assert_int_equal(sampler.throttled, 10);
    close(ends[0]);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_targets_time_counts),
        cmocka_unit_test(fractions_add_up),
        cmocka_unit_test(a_thread_misses_no_more_than_its_cpu_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
