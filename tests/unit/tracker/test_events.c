/* Scripted events in this program's own address space. */
#include "records.h"
#include "unit.h"

#include <libsym/kit/clock.h>
#include <stdio.h>

static struct fixture {
    sym_context *context;
    sym_tracker *tracker;
    sym_stack *stack;
    uint64_t time_ns, trims, order;
    char found[128]; /* "process/thread/function", with ? for what has no name */
} fixture;

static int describe(void *user, const struct sym_stack_trace *trace)
{
    (void)user;
    assert_int_equal(sym_resolve(fixture.context, trace->locations, 1, fixture.stack), 0);
    snprintf(fixture.found, sizeof fixture.found, "%s/%s/%s", trace->process ?: "?",
             trace->thread ?: "?", sym_stack_frame(fixture.stack, 0)->function ?: "?");
    fixture.order = fixture.order * 10 + (uintptr_t)trace->cookie;
    return 0;
}

static void count_trim(void *user)
{
    (void)user;
    fixture.trims++;
}

static int set_up(void **state)
{
    (void)state;
    fixture = (struct fixture){0};
    struct sym_context_options options = {.size = sizeof options, .flags = SYM_CONTEXT_NO_PLUGINS};
    struct sym_tracker_options tracking = {.size = sizeof tracking,
                                           .flags = SYM_TRACKER_OFFLINE,
                                           .memory_budget = 1,
                                           .on_stack = describe,
                                           .after_trim = count_trim};
    return sym_context_create(&options, &fixture.context) || sym_stack_create(&fixture.stack) ||
           sym_tracker_create(fixture.context, &tracking, &fixture.tracker);
}

static int tear_down(void **state)
{
    (void)state;
    sym_tracker_destroy(fixture.tracker);
    sym_stack_destroy(fixture.stack);
    sym_context_destroy(fixture.context);
    return 0;
}

static void push(struct sym_event event)
{
    event.size = sizeof event;
    event.time_ns = fixture.time_ns += SYM_MILLISECOND_NS;
    assert_int_equal(sym_tracker_event(fixture.tracker, &event, SYM_FEED_NOW), 0);
}

static struct sym_tracker_stats stats(void)
{
    struct sym_tracker_stats found = {.size = sizeof found};
    assert_int_equal(sym_tracker_stats(fixture.tracker, &found), 0);
    return found;
}

static uint32_t state_of(int32_t pid)
{
    return sym_tracker_find(fixture.tracker, pid, NULL);
}

static void start_as_this_program(int32_t pid, const char *name)
{
    static char maps[1 << 20];
    FILE *file = fopen("/proc/self/maps", "r");
    size_t length = fread(maps, 1, sizeof maps, file);
    fclose(file);
    sym_process *process;
    push((struct sym_event){.type = SYM_EVENT_EXEC, pid, .name = name});
    sym_tracker_find(fixture.tracker, pid, &process);
    assert_int_equal(sym_process_map_text(process, maps, length), 0);
}

static const struct sym_sample *a_sample(void)
{
    static uint64_t address;
    static const struct sym_sample sample = {sizeof sample, .user_chain = &address,
                                             .user_count = 1};
    address = (uintptr_t)describe;
    return &sample;
}

static void expect_sample(int32_t pid, int32_t tid, const char *expected)
{
    *fixture.found = '\0';
    push((struct sym_event){.type = SYM_EVENT_SAMPLE, pid, tid, .sample = a_sample()});
    assert_string_equal(fixture.found, expected);
}

TEST(fork_inherits_and_exec_starts_afresh)
{
    start_as_this_program(10, "shell");
    push((struct sym_event){.type = SYM_EVENT_FORK, 11, 11, 10});
    expect_sample(11, 11, "shell/shell/describe");
    push((struct sym_event){.type = SYM_EVENT_EXEC, 11, 11, .name = "other"});
    expect_sample(11, 11, "other/other/?");
    expect_sample(10, 10, "shell/shell/describe");
}

TEST(a_reused_pid_has_nothing_of_its_last_owner)
{
    start_as_this_program(10, "first");
    push((struct sym_event){.type = SYM_EVENT_EXEC, 20, 20, .name = "second"});
    push((struct sym_event){.type = SYM_EVENT_EXIT, 10, 10});
    assert_int_equal(state_of(10), SYM_TRACKED_EXITED);
    expect_sample(10, 10, "first/first/describe"); /* on its way out */
    push((struct sym_event){.type = SYM_EVENT_FORK, 10, 10, 20});
    expect_sample(10, 10, "second/second/?");
}

TEST(workers_outlive_their_main_thread_and_the_dead_are_forgotten)
{
    start_as_this_program(10, "app");
    push((struct sym_event){.type = SYM_EVENT_FORK, 10, 11, 10});
    push((struct sym_event){.type = SYM_EVENT_NAME, 10, 12, .name = "worker"});
    push((struct sym_event){.type = SYM_EVENT_EXIT, 10, 10});
    push((struct sym_event){.type = SYM_EVENT_EXIT, 10, 11});
    for (int32_t pid = 100; pid < 3100; pid++) {
        push((struct sym_event){.type = SYM_EVENT_FORK, pid, pid, 10});
        push((struct sym_event){.type = SYM_EVENT_EXIT, pid, pid});
    }
    assert_int_equal(state_of(10), SYM_TRACKED_RUNNING);
    expect_sample(10, 12, "app/worker/describe");
    for (int32_t pid = 100; pid < 3000; pid++)
        assert_int_equal(state_of(pid), SYM_TRACKED_UNKNOWN);
}

TEST(names_hold_across_trims)
{
    start_as_this_program(10, "app");
    for (int i = 0; i < 7000; i++) {
        expect_sample(10, 10, "app/app/describe");
        assert_int_equal(sym_tracker_flush(fixture.tracker, 0), 0);
    }
    assert_true(fixture.trims > 0);
}

static int feed_sample(uint64_t time_ns, uintptr_t cookie)
{
    struct record record;
    record_of_event(
        &record, &(struct sym_event){
                     .type = SYM_EVENT_SAMPLE, 10, 10, .time_ns = time_ns, .sample = a_sample()});
    return sym_tracker_perf(fixture.tracker, &record_attributes, &record, sizeof record, 0,
                            (void *)cookie);
}

TEST(a_flush_gives_the_records_up_to_its_time_in_order)
{
    start_as_this_program(10, "app");
    for (const uintptr_t *order = (const uintptr_t[]){3, 1, 5, 2, 0}; *order; order++)
        assert_int_equal(feed_sample(*order * SYM_SECOND_NS, *order), 0);
    assert_int_equal(sym_tracker_flush(fixture.tracker, 3 * SYM_SECOND_NS), 0);
    assert_int_equal(fixture.order, 123);
    assert_int_equal(feed_sample(SYM_SECOND_NS, 9), 0);
    assert_int_equal(stats().waiting, 2);
    assert_int_equal(stats().late, 1);
    assert_int_equal(sym_tracker_flush(fixture.tracker, UINT64_MAX), 0);
    assert_int_equal(fixture.order, 12395);
}

static void throttle(uint32_t type, uint64_t timer, uint64_t microseconds)
{
    struct perf_event_attr attributes = record_attributes;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.freq = 0;
    attributes.sample_period = 100000;
    struct record record;
    record_of_throttle(&record, type, 10, timer, SYM_SECOND_NS + microseconds * 1000);
    assert_int_equal(
        sym_tracker_perf(fixture.tracker, &attributes, &record, sizeof record, SYM_FEED_NOW, NULL),
        0);
}

TEST(throttled_timers_are_apart_and_fractions_add_up)
{
    throttle(PERF_RECORD_UNTHROTTLE, 1, 0); /* whose start was lost */
    throttle(PERF_RECORD_THROTTLE, 1, 0);
    throttle(PERF_RECORD_THROTTLE, 2, 100);
    throttle(PERF_RECORD_UNTHROTTLE, 1, 150);
    throttle(PERF_RECORD_UNTHROTTLE, 2, 150);
    push((struct sym_event){.type = SYM_EVENT_LOST, .count = 3});
    assert_int_equal(stats().throttled, 2);
    assert_int_equal(stats().lost, 5);
}

#define SCRIPT(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPT(fork_inherits_and_exec_starts_afresh),
        SCRIPT(a_reused_pid_has_nothing_of_its_last_owner),
        SCRIPT(workers_outlive_their_main_thread_and_the_dead_are_forgotten),
        SCRIPT(names_hold_across_trims),
        SCRIPT(a_flush_gives_the_records_up_to_its_time_in_order),
        SCRIPT(throttled_timers_are_apart_and_fractions_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
