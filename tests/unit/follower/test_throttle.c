/* The count of throttled samples. `tools/dev release-check throttling` has a real kernel throttle.
 */
#include "samplers/throttle.h"
#include "unit.h"

#include <unistd.h>

#define MICROSECOND_NS UINT64_C(1000)
#define PERIOD_NS (100 * MICROSECOND_NS)

static uint64_t counted;

void __wrap_recording_push(struct recording *recording, const struct event *event);
void __wrap_recording_push(struct recording *recording, const struct event *event)
{
    (void)recording;
    assert_int_equal(event->type, EVENT_THROTTLED);
    counted += event->count;
}

static struct throttle create(bool follows_threads)
{
    struct throttle throttle;
    throttle_init(&throttle, PERIOD_NS, follows_threads);
    assert_in_range(throttle.tick_ns, MILLISECOND_NS, 10 * MILLISECOND_NS);
    throttle.tick_ns = 4 * MILLISECOND_NS;
    counted = 0;
    return throttle;
}

static void take(struct throttle *throttle, uint32_t type, uint64_t timer, uint64_t microseconds,
                 bool is_target)
{
    struct throttle_record record = {{type}, SECOND_NS + microseconds * MICROSECOND_NS, 0, timer};
    throttle_take(throttle, NULL, &record, is_target);
}

static void stop_for(struct throttle *throttle, uint64_t microseconds, bool at_start, bool at_end)
{
    take(throttle, PERF_RECORD_THROTTLE, 1, 0, at_start);
    take(throttle, PERF_RECORD_UNTHROTTLE, 1, microseconds, at_end);
}

TEST(only_a_targets_time_counts)
{
    struct throttle throttle = create(false);
    stop_for(&throttle, 3000, false, false);
    assert_int_equal(counted, 0);
    stop_for(&throttle, 3000, true, true);
    assert_int_equal(counted, 30);
    stop_for(&throttle, 3000, true, false);
    assert_int_equal(counted, 45);
    stop_for(&throttle, 900000, true, false); /* the CPU fell idle, and had no tick */
    assert_int_equal(counted, 65);
    throttle_deinit(&throttle);
}

TEST(timers_are_apart_and_fractions_add_up)
{
    struct throttle throttle = create(false);
    take(&throttle, PERF_RECORD_UNTHROTTLE, 1, 0, true); /* whose start was lost */
    take(&throttle, PERF_RECORD_THROTTLE, 1, 0, true);
    take(&throttle, PERF_RECORD_THROTTLE, 2, 100, true);
    take(&throttle, PERF_RECORD_UNTHROTTLE, 1, 150, true);
    take(&throttle, PERF_RECORD_UNTHROTTLE, 2, 150, true);
    assert_int_equal(counted, 2);
    throttle_deinit(&throttle);
}

TEST(a_thread_misses_no_more_than_its_cpu_time)
{
    struct throttle throttle = create(true);
    stop_for(&throttle, 3000, true, true);
    int ends[2];
    const uint64_t counts[] = {0, 14 * PERIOD_NS, 0}; /* as a read of its event gives them */
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], counts, sizeof counts), sizeof counts);
    const struct rings rings = {.events = {.items = ends, .count = 1}};
    throttle_settle(&throttle, &(struct recording){.ending = ENDING_DEADLINE}, &rings, 4);
    assert_int_equal(counted, 10);
    close(ends[0]);
    close(ends[1]);
    throttle_deinit(&throttle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_targets_time_counts),
        cmocka_unit_test(timers_are_apart_and_fractions_add_up),
        cmocka_unit_test(a_thread_misses_no_more_than_its_cpu_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
