/* The profile, on made-up samples in this program's own address space. */
#include "profile/profile.h"
#include "profile/sink.h"
#include "unit.h"

#include <libsym/kit/clock.h>
#include <semaphore.h>
#include <unistd.h>

struct fixture {
    struct sink sink;
    sym_context *context;
    struct profile *profile;
    sym_process *process;
    sym_stack *stack;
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

static void open_fixture(struct fixture *fixture, enum profile_kind kind)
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
    struct sym_process_options self = {sizeof self, getpid()};
    assert_int_equal(sym_process_create(fixture->context, &self, &fixture->process), 0);
    assert_int_equal(sym_stack_create(&fixture->stack), 0);
}

static void close_fixture(struct fixture *fixture)
{
    sym_stack_destroy(fixture->stack);
    sym_process_destroy(fixture->process);
    profile_discard(fixture->profile);
    sym_context_destroy(fixture->context);
}

static void add_sample(struct fixture *fixture)
{
    struct sym_address address = {sizeof address, (uintptr_t)discard};
    size_t count;
    assert_int_equal(sym_locate(fixture->context, fixture->process, &address, fixture->stack), 0);
    const struct sym_location *locations = sym_stack_locations(fixture->stack, &count);
    assert_int_equal(profile_add(fixture->profile, &(struct sample){0}, locations, count), 0);
}

static void expect_sample(struct fixture *fixture)
{
    add_sample(fixture);
    const struct tables *tables = profile_tables(fixture->profile);
    const struct entry *last = &tables->timeline.items[tables->timeline.count - 1];
    assert_string_equal(tables_frame(tables, tables_stack(tables, last->stack).ids[0])->function,
                        "discard");
}

static bool trim(struct fixture *fixture)
{
    if (profile_before_trim(fixture->profile))
        return false;
    sym_context_trim(fixture->context, 0);
    profile_after_trim(fixture->profile);
    return true;
}

TEST(totals_follow_distinct_stacks_across_trims)
{
    struct fixture fixture;
    open_fixture(&fixture, PROFILE_RECORDED);
    for (int i = 0; i < 7000; i++) {
        expect_sample(&fixture);
        assert_true(i % 2000 || trim(&fixture));
    }
    profile_add_lost(fixture.profile, 3);
    const struct tables *tables = profile_tables(fixture.profile);
    assert_int_equal(tables->totals.count, 1);
    assert_int_equal(tables->totals.items[0].count, 7000);
    assert_int_equal(tables->lost.samples, 3);
    close_fixture(&fixture);
}

TEST(a_wait_is_clipped_to_a_period)
{
    struct sample wait = {
        {.labels[LABEL_STATE] = "sleep"}, .time_ns = 10, .count = 2, .weight_ns = 60};
    assert_false(sample_clip(&wait, 40, 50));
    assert_false(sample_clip(&wait, 0, 10));
    assert_true(sample_clip(&wait, 15, 20));
    assert_int_equal(wait.time_ns, 15);
    assert_int_equal(wait.weight_ns, 10);
}

TEST(a_live_profile_takes_samples_while_a_debug_file_is_on_its_way)
{
    struct fixture fixture;
    open_fixture(&fixture, PROFILE_LIVE);
    struct sym_object_options stripped = {.size = sizeof stripped, .path = "/bin/cat"};
    struct sym_location location = {.value = 0x3000};
    assert_int_equal(sym_object_open(fixture.context, &stripped, &location.object), 0);
    assert_int_equal(profile_add(fixture.profile, &(struct sample){0}, &location, 1), 0);
    struct timespec deadline = sym_timespec(sym_clock_ns(CLOCK_REALTIME) + 120 * SYM_SECOND_NS);
    assert_int_equal(sem_timedwait(&fixture.asked, &deadline), 0);

    for (int i = 0; i < 5000; i++)
        add_sample(&fixture);
    assert_false(trim(&fixture));
    sem_post(&fixture.may_answer);
    expect_sample(&fixture);
    assert_int_equal(profile_tables(fixture.profile)->samples, 5002);
    /* After a refusal, the profile puts off trims for a moment. */
    uint64_t give_up_ns = sym_now_ns() + 120 * SYM_SECOND_NS;
    while (!trim(&fixture)) {
        assert_true(sym_now_ns() < give_up_ns);
        sym_sleep_until(sym_now_ns() + SYM_MILLISECOND_NS);
    }
    close_fixture(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_is_clipped_to_a_period),
        cmocka_unit_test(totals_follow_distinct_stacks_across_trims),
        cmocka_unit_test(a_live_profile_takes_samples_while_a_debug_file_is_on_its_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
