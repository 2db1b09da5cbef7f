/* The tracker and the profile, on made-up events in this program's own address space. */
#include "cli/clock.h"
#include "profile/profile.h"
#include "profile/sink.h"
#include "profile/tracker.h"
#include "unit.h"

#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

struct fixture {
    struct sink sink;
    sym_context *context;
    struct profile *profile;
    struct tracker *tracker;
    uint64_t time_ns;
    sem_t asked, may_answer;
};

static void discard(struct sink *sink)
{
    (void)sink;
}

/* Stands for a download that takes as long as the test likes. */
static int find_file_slowly(void *user, const struct sym_file_request *request)
{
    struct fixture *fixture = user;
    (void)request;
    if (gettid() != getpid()) {
        sem_post(&fixture->asked);
        sem_wait(&fixture->may_answer);
        sem_post(&fixture->may_answer);
    }
    return -1;
}

static void open_fixture(struct fixture *fixture, enum profile_kind kind, uint64_t budget)
{
    *fixture = (struct fixture){.sink = {.wants_timeline = true, .discard = discard}};
    sem_init(&fixture->asked, 0, 0);
    sem_init(&fixture->may_answer, 0, 0);
    struct sym_context_options options = {.size = sizeof options,
                                          .flags = SYM_CONTEXT_NO_PLUGINS,
                                          .find_file = find_file_slowly,
                                          .user = fixture};
    assert_int_equal(sym_context_create(&options, &fixture->context), 0);
    fixture->profile =
        profile_create(fixture->context, &(struct profile_options){.kind = kind}, &fixture->sink);
    fixture->tracker = tracker_create(
        fixture->context, fixture->profile,
        &(struct tracker_options){.process_flags = SYM_PROCESS_OFFLINE, .memory_budget = budget});
    assert_non_null(fixture->tracker);
}

static void close_fixture(struct fixture *fixture)
{
    tracker_destroy(fixture->tracker);
    profile_discard(fixture->profile);
    sym_context_destroy(fixture->context);
}

static void push(struct fixture *fixture, struct event event)
{
    event.time_ns = fixture->time_ns += MILLISECOND_NS;
    assert_int_equal(tracker_push(fixture->tracker, &event), 0);
}

static void start_as_this_program(struct fixture *fixture, int32_t pid, const char *name)
{
    static char maps[1 << 20];
    FILE *file = fopen("/proc/self/maps", "r");
    size_t length = fread(maps, 1, sizeof maps, file);
    fclose(file);
    push(fixture, (struct event){EVENT_PROCESS, pid, pid, .name = name});
    assert_int_equal(sym_process_map_text(tracker_process(fixture->tracker, pid), maps, length), 0);
}

static void push_sample(struct fixture *fixture, int32_t pid, int32_t tid)
{
    uint64_t address = (uintptr_t)discard;
    struct sym_sample sample = {
        .size = sizeof sample, .tid = tid, .user_chain = &address, .user_count = 1};
    push(fixture, (struct event){EVENT_SAMPLE, pid, tid, .sample = &sample});
}

/* `expected` is "process/thread/function", with ? for what has no name. */
static void expect_sample(struct fixture *fixture, int32_t pid, int32_t tid, const char *expected)
{
    push_sample(fixture, pid, tid);
    const struct tables *tables = profile_tables(fixture->profile);
    const struct entry *last = &tables->timeline.items[tables->timeline.count - 1];
    const char *const *labels = tables_origin(tables, last->origin)->labels;
    const char *function = tables_frame(tables, tables_stack(tables, last->stack).ids[0])->function;
    char found[128];
    snprintf(found, sizeof found, "%s/%s/%s", labels[LABEL_PROCESS] ? labels[LABEL_PROCESS] : "?",
             labels[LABEL_THREAD] ? labels[LABEL_THREAD] : "?", function ? function : "?");
    assert_string_equal(found, expected);
    assert_int_equal(last->time_ns, fixture->time_ns);
}

TEST(fork_inherits_and_exec_starts_afresh)
{
    struct fixture fixture;
    open_fixture(&fixture, PROFILE_RECORDED, 0);
    start_as_this_program(&fixture, 10, "shell");
    push(&fixture, (struct event){EVENT_FORK, 11, 11, 10});
    expect_sample(&fixture, 11, 11, "shell/shell/discard");
    push(&fixture, (struct event){EVENT_EXEC, 11, 11, .name = "other"});
    expect_sample(&fixture, 11, 11, "other/other/?");
    expect_sample(&fixture, 10, 10, "shell/shell/discard");
    close_fixture(&fixture);
}

TEST(a_reused_pid_has_nothing_of_its_last_owner)
{
    struct fixture fixture;
    open_fixture(&fixture, PROFILE_RECORDED, 0);
    start_as_this_program(&fixture, 10, "first");
    push(&fixture, (struct event){EVENT_PROCESS, 20, 20, .name = "second"});
    push(&fixture, (struct event){EVENT_EXIT, 10, 10});
    assert_false(tracker_process_lives(fixture.tracker, 10));
    expect_sample(&fixture, 10, 10, "first/first/discard"); /* on its way out */
    push(&fixture, (struct event){EVENT_FORK, 10, 10, 20});
    expect_sample(&fixture, 10, 10, "second/second/?");
    close_fixture(&fixture);
}

TEST(workers_outlive_their_main_thread_and_the_dead_are_forgotten)
{
    struct fixture fixture;
    open_fixture(&fixture, PROFILE_RECORDED, 0);
    start_as_this_program(&fixture, 10, "app");
    push(&fixture, (struct event){EVENT_FORK, 10, 11, 10});
    push(&fixture, (struct event){EVENT_NAME, 10, 12, .name = "worker"});
    push(&fixture, (struct event){EVENT_EXIT, 10, 10});
    push(&fixture, (struct event){EVENT_EXIT, 10, 11});
    for (int32_t pid = 100; pid < 3100; pid++) {
        push(&fixture, (struct event){EVENT_FORK, pid, pid, 10});
        push(&fixture, (struct event){EVENT_EXIT, pid, pid});
    }
    assert_true(tracker_process_lives(fixture.tracker, 10));
    expect_sample(&fixture, 10, 12, "app/worker/discard");
    for (int32_t pid = 100; pid < 3000; pid++)
        assert_null(tracker_process(fixture.tracker, pid));
    close_fixture(&fixture);
}

TEST(totals_follow_distinct_stacks_across_trims)
{
    struct fixture fixture;
    open_fixture(&fixture, PROFILE_RECORDED, 1);
    start_as_this_program(&fixture, 10, "app");
    for (int i = 0; i < 7000; i++)
        expect_sample(&fixture, 10, 10, "app/app/discard");
    push(&fixture, (struct event){EVENT_LOST, .count = 3});
    const struct tables *tables = profile_tables(fixture.profile);
    assert_int_equal(tables->totals.count, 1);
    assert_int_equal(tables->totals.items[0].count, 7000);
    assert_int_equal(tables->lost.samples, 3);
    close_fixture(&fixture);
}

TEST(a_live_profile_takes_samples_while_a_debug_file_is_on_its_way)
{
    struct fixture fixture;
    open_fixture(&fixture, PROFILE_LIVE, 0);
    struct sym_object_options stripped = {.size = sizeof stripped, .path = "/bin/cat"};
    struct sym_location location = {.value = 0x3000};
    assert_int_equal(sym_object_open(fixture.context, &stripped, &location.object), 0);
    assert_int_equal(profile_add(fixture.profile, &(struct sample){0}, &location, 1), 0);
    struct timespec deadline = timespec_of(clock_ns(CLOCK_REALTIME) + 120 * SECOND_NS);
    assert_int_equal(sem_timedwait(&fixture.asked, &deadline), 0);

    start_as_this_program(&fixture, 10, "app");
    for (int i = 0; i < 5000; i++)
        push_sample(&fixture, 10, 10);
    assert_false(profile_trim(fixture.profile, 0));
    sem_post(&fixture.may_answer);
    expect_sample(&fixture, 10, 10, "app/app/discard");
    assert_int_equal(profile_tables(fixture.profile)->samples, 5002);
    assert_true(profile_trim(fixture.profile, 0));
    close_fixture(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fork_inherits_and_exec_starts_afresh),
        cmocka_unit_test(a_reused_pid_has_nothing_of_its_last_owner),
        cmocka_unit_test(workers_outlive_their_main_thread_and_the_dead_are_forgotten),
        cmocka_unit_test(totals_follow_distinct_stacks_across_trims),
        cmocka_unit_test(a_live_profile_takes_samples_while_a_debug_file_is_on_its_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
